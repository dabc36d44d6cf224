"""Training in this process alone, for a short comparison."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.core.arrays import Array
from adr.policy.network import PolicyNetwork
from adr.rl.collector import RolloutCollector, WorkerLimits
from adr.rl.environments import ROBOTS_PER_WORKER
from adr.rl.learner import Learner
from adr.rl.learner_config import LearnerConfig
from adr.rl.recipes import learner_config_for
from adr.rl.sampler import ROLLOUT_STEPS

STEPS_PER_UPDATE = ROLLOUT_STEPS * ROBOTS_PER_WORKER


def learning(
    config: Config, endpoint: Endpoint, checkpoint: Mapping[str, Array], recipe: LearnerConfig
) -> Iterator[Learner]:
    """Yield the learner as the checkpoint has it, and then after each update."""
    with closing(
        RolloutCollector(config, endpoint, (config.seed, 0, 0), WorkerLimits(1, 1), None)
    ) as workers:
        learner = Learner(workers.shapes, recipe, checkpoint)
        while True:
            yield learner
            learner.update(*workers.experience(learner.players()))


def policies(
    config: Config, endpoint: Endpoint, checkpoint: Mapping[str, Array]
) -> Iterator[PolicyNetwork]:
    for learner in learning(config, endpoint, checkpoint, learner_config_for(config, checkpoint)):
        yield learner.players().policy

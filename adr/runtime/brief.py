"""Training in this process alone, for a short comparison."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from adr.arrays import Array
from adr.config import Config
from adr.endpoint import Endpoint
from adr.learn.learner import Learner
from adr.learn.recipe import Recipe
from adr.learn.sampler import ROLLOUT_STEPS
from adr.policy import Policy
from adr.runtime.recipes import recipe_for
from adr.runtime.sampling import ROBOTS_PER_WORKER
from adr.runtime.workers import Headcount, Workers

STEPS_PER_UPDATE = ROLLOUT_STEPS * ROBOTS_PER_WORKER


def learning(
    config: Config, endpoint: Endpoint, checkpoint: Mapping[str, Array], recipe: Recipe
) -> Iterator[Learner]:
    """Yield the learner as the checkpoint has it, and then after each update."""
    with closing(Workers(config, endpoint, (config.seed, 0, 0), Headcount(1, 1), None)) as workers:
        learner = Learner(workers.shapes, recipe, checkpoint)
        while True:
            yield learner
            learner.update(*workers.experience(learner.players()))


def policies(
    config: Config, endpoint: Endpoint, checkpoint: Mapping[str, Array]
) -> Iterator[Policy]:
    for learner in learning(config, endpoint, checkpoint, recipe_for(config, checkpoint)):
        yield learner.players().policy

"""Training in this process alone, for a short comparison."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from adr.arrays import Array
from adr.config import Config
from adr.endpoint import Endpoint
from adr.learn.ppo import Learner
from adr.learn.sampler import ROLLOUT_STEPS
from adr.policy import Policy
from adr.runtime.sampling import ROBOTS_PER_WORKER
from adr.runtime.workers import Headcount, Workers

STEPS_PER_UPDATE = ROLLOUT_STEPS * ROBOTS_PER_WORKER


def policies(
    config: Config, endpoint: Endpoint, checkpoint: Mapping[str, Array]
) -> Iterator[Policy]:
    """Yield the checkpoint's policy, and then that after each update."""
    period = config.require_task("training")[1].model.rig.control_period
    with closing(Workers(config, endpoint, (config.seed, 0, 0), Headcount(1, 1), None)) as workers:
        learner = Learner(workers.shapes, period, config.seed, checkpoint)
        while True:
            yield learner.policy()
            [harvest] = workers.collect(learner.policy())
            endpoint.report(results := harvest.results)
            learner.update(harvest.rollout, sum(r.success for r in results) / max(len(results), 1))

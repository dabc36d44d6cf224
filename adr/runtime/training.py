"""The built-in training loop: workers roll out, the controller adapts, PPO learns."""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import Future

from adr.errors import DiskFullError
from adr.learn.host import HostedLearner
from adr.learn.rollout import Rollout
from adr.runtime.pool import Hire, Pool
from adr.runtime.service import Service
from adr.runtime.workers import Headcount, Workers

_CHECKPOINT_SECONDS = 1.0


def train(
    service: Service, headcount: Headcount, cluster: Future[Hire] | None, go_on: Callable[[], bool]
) -> None:
    """Train from the directory's checkpoint for as long as `go_on` says, then save."""
    config, controller, directory = service.config, service.controller, service.directory
    _, simulation = config.require_task("training")
    seed = (config.seed, controller.status().episodes)
    with contextlib.closing(HostedLearner(service.metrics.deaths.labels("learner").inc)) as learner:
        pool = Pool(cluster, headcount.most, controller, seed, service.metrics) if cluster else None
        workers = Workers(config, controller, (*seed, 0), headcount, pool)
        period = simulation.model.rig.control_period
        learner.start(workers.shapes, period, config.seed, directory.load_checkpoint())
        saved = time.monotonic()
        try:
            while go_on():
                harvests = workers.collect(learner.policy())
                results = [result for harvest in harvests for result in harvest.results]
                controller.report(results)
                success_rate = sum(result.success for result in results) / max(len(results), 1)
                learner.update(Rollout.join([each.rollout for each in harvests]), success_rate)
                if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                    with contextlib.suppress(DiskFullError):  # The last one stays.
                        directory.save_checkpoint(learner.checkpoint)
                    saved = time.monotonic()
        finally:
            directory.save_checkpoint(learner.checkpoint)

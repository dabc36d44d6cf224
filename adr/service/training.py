"""The built-in training loop: workers roll out, the controller adapts, the learner learns."""

import contextlib
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future

from adr.core.errors import DiskFullError
from adr.rl.collector import RolloutCollector, WorkerLimits
from adr.rl.learner_config import LearnerConfig
from adr.rl.learner_process import LearnerProcess
from adr.rl.worker_pool import WorkerFactory, WorkerPool
from adr.service.service import Service

_CHECKPOINT_SECONDS = 1.0

_log = logging.getLogger(__name__)


def train(
    service: Service,
    recipe: LearnerConfig,
    headcount: WorkerLimits,
    cluster: Future[WorkerFactory] | None,
    go_on: Callable[[], bool],
) -> None:
    """Train from the directory's checkpoint for as long as `go_on` says, then save."""
    directory = service.directory
    with contextlib.closing(
        LearnerProcess(service.metrics.deaths.labels("learner").inc)
    ) as learner:
        corrected, workers = directory.learned_at(), _workers(service, headcount, cluster)
        learner.start(workers.shapes, recipe, directory.load_checkpoint())
        saved = time.monotonic()
        try:
            while go_on():
                if directory.learned_at() != corrected:
                    _log.info("The workers start anew, since the learned actuator has changed.")
                    workers.dismiss()
                    corrected = directory.learned_at()
                    workers = _workers(service, headcount, cluster)
                learner.update(*workers.experience(learner.players()))
                if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                    with contextlib.suppress(DiskFullError):  # The last one stays.
                        directory.save_checkpoint(learner.checkpoint)
                    saved = time.monotonic()
        finally:
            directory.save_checkpoint(learner.checkpoint)


def _workers(
    service: Service, headcount: WorkerLimits, cluster: Future[WorkerFactory] | None
) -> RolloutCollector:
    config, controller = service.directory.config_with_actuator(service.config), service.controller
    seed = (config.seed, controller.status().episodes)
    pool = None
    if cluster is not None:
        pool = WorkerPool(cluster, config, headcount.most, controller, seed, service.metrics)
    return RolloutCollector(config, controller, (*seed, 0), headcount, pool)

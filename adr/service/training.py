"""Training within a service, which saves checkpoints and follows the run's learned actuator."""

import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from adr.core.errors import DiskFullError
from adr.rl.hooks import TrainingHooks
from adr.rl.training import Trainer, TrainingOptions
from adr.service.service import Service

_CHECKPOINT_SECONDS = 1.0

_log = logging.getLogger(__name__)


def train(service: Service, options: TrainingOptions, keep_going: Callable[[], bool]) -> None:
    """Train from the directory's checkpoint for as long as `keep_going` says, then save."""
    directory = service.directory
    actuator_stamp = directory.learned_at()
    hooks = TrainingHooks(service.metrics.count_death, service.metrics.workers.set)
    trainer = Trainer(
        directory.config_with_actuator(service.config),
        service.controller,
        directory.load_checkpoint(),
        replace(options, hooks=hooks),
    )
    saved_at = time.monotonic()

    def before_update() -> bool:
        nonlocal saved_at, actuator_stamp
        if time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
            with contextlib.suppress(DiskFullError):  # The last checkpoint stays.
                directory.save_checkpoint(trainer.learner.checkpoint)
            saved_at = time.monotonic()
        if not keep_going():
            return False
        if directory.learned_at() != actuator_stamp:
            _log.info("The workers start anew, since the learned actuator has changed.")
            actuator_stamp = directory.learned_at()
            trainer.restart_workers(directory.config_with_actuator(service.config))
        return True

    with contextlib.closing(trainer):
        try:
            trainer.run(before_update)
        finally:
            directory.save_checkpoint(trainer.learner.checkpoint)

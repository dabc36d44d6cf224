"""The built-in training loop: workers roll out, the controller adapts, PPO learns."""

import time
from collections.abc import Callable

from adr.learn.ppo import Learner
from adr.learn.rollout import Rollout
from adr.runtime.service import Service
from adr.runtime.workers import Workers

_CHECKPOINT_SECONDS = 1.0


def train(service: Service, workers: Workers, go_on: Callable[[], bool]) -> None:
    """Train from the directory's checkpoint for as long as `go_on` says, then save."""
    config, controller, directory = service.config, service.controller, service.directory
    _, simulation = config.require_task("training")
    learner = Learner(
        workers.shapes,
        simulation.model.rig.control_period,
        config.seed,
        directory.load_checkpoint(),
    )
    saved = time.monotonic()
    try:
        while go_on():
            harvests = workers.collect(learner.policy())
            results = [result for harvest in harvests for result in harvest.results]
            controller.report(results)
            success_rate = sum(result.success for result in results) / max(len(results), 1)
            learner.update(Rollout.join([harvest.rollout for harvest in harvests]), success_rate)
            if time.monotonic() - saved >= _CHECKPOINT_SECONDS:
                directory.save_checkpoint(learner.checkpoint())
                saved = time.monotonic()
    finally:
        directory.save_checkpoint(learner.checkpoint())

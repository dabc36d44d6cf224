"""Training within a service, from scratch or as fine-tuning on real rollouts."""

import contextlib
import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from adr.config import load_config
from adr.controller import Controller
from adr.core.errors import DiskFullError, InputError
from adr.policy.network import PolicyNetwork
from adr.rl.collector import WorkerLimits
from adr.rl.hooks import TrainingHooks
from adr.rl.learner_config import LearnerConfig, learner_config_for
from adr.rl.training import Trainer, TrainingOptions
from adr.service.grpc.authorization import AccessPolicy
from adr.service.jobs.actuator import ActuatorJob
from adr.service.jobs.forecast import ForecastJob
from adr.service.ray.cluster import Cluster
from adr.service.service import Display, Service, ServiceSetup, open_service
from adr.store import RunDirectory

_CHECKPOINT_SECONDS = 1.0
_MAX_DEFAULT_WORKERS = 4  # More would make each update larger, not the learning sooner.

_log = logging.getLogger(__name__)


def worker_limits(
    workers: int | None, cores: int, elastic: bool = False, ray_address: str | None = None
) -> WorkerLimits:
    """Return how many Ray workers the options ask for."""
    if workers == 0 and ray_address is not None:
        raise InputError("--workers 0 runs without Ray, so it cannot go with --ray-address.")
    if elastic and (ray_address is None or workers is None):
        raise InputError("--elastic goes with --ray-address, and --workers N for the most to take.")
    count = min(cores, _MAX_DEFAULT_WORKERS) if workers is None else workers
    if ray_address is None:
        # XLA sizes its thread pool by this. Leave it the cores that the workers leave.
        os.environ.setdefault("NPROC", str(max(cores - count, 1)))
    return WorkerLimits(minimum=0 if elastic else count, maximum=count)


def serve_and_train(
    setup: ServiceSetup,
    learner: LearnerConfig,
    workers: WorkerLimits,
    total_steps: int | None,
    ray_address: str | None = None,
    prepare: Callable[[Controller], None] = lambda _: None,
) -> None:
    """Run a service, and after `prepare` train until `total_steps` or a request to stop."""
    config, display = setup.config, setup.display
    cluster = Cluster(ray_address)
    # Ray has a stack of its own, since it must outlast the service's fits.
    with (
        contextlib.ExitStack() as ray_stack,
        open_service(setup, cluster if ray_address else None) as service,
    ):
        controller = service.controller

        def keep_going() -> bool:
            done = total_steps is not None and controller.status().steps >= total_steps
            return not (display.stop_requested or done)

        prepare(controller)
        service.announce_start()
        with display.live_status(controller.status, total_steps):
            if keep_going():
                joined = (
                    cluster.join(config, workers) if workers.maximum else contextlib.nullcontext()
                )
                worker_factory = ray_stack.enter_context(joined)
                train(service, TrainingOptions(learner, workers, worker_factory), keep_going)
            if not display.stop_requested:
                ForecastJob(config, setup.directory, controller).run_now()


def train(service: Service, options: TrainingOptions, keep_going: Callable[[], bool]) -> None:
    """Train from the directory's checkpoint for as long as `keep_going` says, then save."""
    config, directory = service.setup.config, service.setup.directory
    actuator_stamp = directory.actuator_stamp()
    hooks = TrainingHooks(service.metrics.count_death, service.metrics.workers.set)
    trainer = Trainer(
        directory.config_with_actuator(config),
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
        if directory.actuator_stamp() != actuator_stamp:
            _log.info("The workers start anew, since the learned actuator has changed.")
            actuator_stamp = directory.actuator_stamp()
            trainer.restart_workers(directory.config_with_actuator(config))
        return True

    with contextlib.closing(trainer):
        try:
            trainer.run(before_update)
        finally:
            directory.save_checkpoint(trainer.learner.checkpoint)


def finetune_policy(
    path: Path,
    logs: list[Path],
    columns: dict[str, str],
    robot: str,
    steps: int,
    workers: WorkerLimits,
    display: Display,
) -> None:
    """Correct the simulator by real rollouts, and train on close to the policy."""
    directory = RunDirectory(path)
    total_steps = directory.read_status().steps + steps
    checkpoint = directory.trained_checkpoint()
    config = load_config(directory.config)
    learner = learner_config_for(config, checkpoint)
    learner = replace(learner, reference_policy=PolicyNetwork.from_checkpoint(checkpoint))

    def correct_simulator(controller: Controller) -> None:
        if logs:
            controller.submit_logs(logs, columns=columns, robot=robot)
        _require_applied_logs(controller)
        with display.progress_bar("Learning") as progress:
            display.announce(str(ActuatorJob(config, directory, controller).run_now(progress)))
        number = directory.archive_policy()
        display.announce(f"The policy is kept. To go back to it: adr restore {path} {number}")
        display.catch_stop_signals()  # Until now there was no training to save.

    setup = ServiceSetup(config, directory, display, AccessPolicy.read(None, None, None, None))
    serve_and_train(setup, learner, workers, total_steps, prepare=correct_simulator)


def restore_policy(path: Path, number: int | None) -> tuple[int, int]:
    """Go back to a kept policy, or the last. Return its number, and that of the replaced one."""
    directory = RunDirectory(path)
    directory.read_status()  # Refuses what is no run.
    config = load_config(directory.config)
    with Controller(config, directory=path) as controller:
        numbers = directory.restore_policy(number)
        ForecastJob(config, directory, controller).run_now(force=True)
    return numbers


def _require_applied_logs(controller: Controller) -> None:
    """Wait for the fits, and refuse a run in which none was applied."""
    logs = [entry for entry in controller.measurements() if entry.kind == "logs"]
    receipts = [controller.wait(entry.id) for entry in logs]
    if not any(receipt.state == "applied" for receipt in receipts):
        held = (f" {log.id} is held: {log.reason}" for log in receipts if log.state == "held")
        raise InputError(
            "fine-tuning needs logs of the real robot, and the run has applied none. "
            f"Give some, as in adr finetune DIR rollout.csv.{''.join(held)}"
        )

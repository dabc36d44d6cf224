"""Training within a service, from scratch or as fine-tuning on real rollouts."""

import contextlib
import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from adr.config import load_config
from adr.controller import Controller
from adr.core.errors import DiskFullError, InputError
from adr.core.process import cores
from adr.policy.network import PolicyNetwork
from adr.rl.learner_config import LearnerConfig, learner_config_for
from adr.rl.training import Trainer, TrainingOptions
from adr.service.grpc.authorization import AccessPolicy
from adr.service.jobs.actuator import ActuatorJob
from adr.service.jobs.fit import ProcessFitExecutor
from adr.service.jobs.forecast import ForecastJob
from adr.service.ray.cluster import Cluster
from adr.service.ray.job import ClusterOptions
from adr.service.ray.trainer import ClusterTrainer
from adr.service.service import Display, Service, ServiceSetup, open_service
from adr.store import RunDirectory

_CHECKPOINT_SECONDS = 1.0
_MAX_DEFAULT_WORKERS = 4  # More would make each update larger, not the learning sooner.

_log = logging.getLogger(__name__)


def cluster_options(
    workers: int | None,
    ray_address: str | None = None,
    elastic: bool = False,
    learner_gpu: bool = False,
) -> ClusterOptions:
    """Check a command's options for Ray, and fill in the number of workers."""
    if workers == 0 and (ray_address is not None or learner_gpu):
        option = "--learner-gpu" if ray_address is None else "--ray-address"
        raise InputError(f"--workers 0 runs without Ray, so it cannot go with {option}.")
    if elastic and (ray_address is None or workers is None):
        raise InputError("--elastic goes with --ray-address, and --workers N for the most to take.")
    count = min(cores(), _MAX_DEFAULT_WORKERS) if workers is None else workers
    if ray_address is None:
        # XLA sizes its thread pool by this. Leave it the cores that the workers leave.
        os.environ.setdefault("NPROC", str(max(cores() - count, 1)))
    # Or this process's learner would take most of a GPU's memory from Ray's.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return ClusterOptions(count, ray_address, elastic, learner_gpu)


def serve_and_train(
    setup: ServiceSetup,
    learner: LearnerConfig,
    options: ClusterOptions,
    total_steps: int | None,
    prepare: Callable[[Controller], None] = lambda _: None,
) -> None:
    """Run a service, and after `prepare` train until `total_steps` or a request to stop."""
    config, display = setup.config, setup.display
    cluster = Cluster(options, tuple(config.local_modules))
    # A Ray of the run's own has only this machine, which fits can use without it.
    fits = ProcessFitExecutor(lambda: cluster.session if options.address else None)
    with contextlib.closing(cluster), open_service(setup, fits) as service:
        controller = service.controller

        def keep_going() -> bool:
            done = total_steps is not None and controller.status().steps >= total_steps
            return not (display.stop_requested or done)

        prepare(controller)
        service.announce_start()
        with display.live_status(controller.status, total_steps):
            if keep_going():
                train(service, learner, cluster if options.workers else None, keep_going)
            if not display.stop_requested:
                ForecastJob(config, setup.directory, controller).run_now()


def train(
    service: Service,
    learner: LearnerConfig | None,
    cluster: Cluster | None,
    keep_going: Callable[[], bool],
) -> None:
    """Train from the directory's checkpoint for as long as `keep_going` says, then save."""
    config, directory = service.setup.config, service.setup.directory
    controller, metrics = service.controller, service.metrics
    if cluster is not None:
        cluster.open()
    actuator_stamp = directory.actuator_stamp()
    simulated = directory.config_with_actuator(config)
    options = TrainingOptions(learner, partial(metrics.count_death, "learner"))
    local = Trainer(simulated, controller, directory.load_checkpoint(), options)
    with contextlib.closing(local), contextlib.ExitStack() as at_end:
        at_end.callback(lambda: directory.save_checkpoint(local.learner.checkpoint))
        trainer: Trainer | ClusterTrainer = local
        if cluster is not None:
            trainer = ClusterTrainer(simulated, controller, local, cluster, metrics)
            at_end.callback(trainer.stand_by)
        saved_at = time.monotonic()
        while keep_going():
            if directory.actuator_stamp() != actuator_stamp:
                _log.info("The workers start anew, since the learned actuator has changed.")
                actuator_stamp = directory.actuator_stamp()
                trainer.change_simulation(directory.config_with_actuator(config))
            trainer.step()
            if time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
                with contextlib.suppress(DiskFullError):  # The last checkpoint stays.
                    directory.save_checkpoint(local.learner.checkpoint)
                saved_at = time.monotonic()


def finetune_policy(
    path: Path,
    logs: list[Path],
    columns: dict[str, str],
    robot: str,
    steps: int,
    options: ClusterOptions,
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
    serve_and_train(setup, learner, options, total_steps, prepare=correct_simulator)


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

"""Assembles a service: the controller, with its gRPC server, MLflow mirror, monitor and jobs."""

import contextlib
import gc
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from adr.config import Config
from adr.controller import Controller
from adr.controller.fit_queue import FitExecutor
from adr.controller.resume import config_changes
from adr.core.errors import InputError
from adr.core.files import write_atomically
from adr.core.status import Status
from adr.service.addresses import check_address, check_exposure
from adr.service.grpc.authorization import AccessPolicy
from adr.service.grpc.limits import DEFAULT_RATE, CallLimits
from adr.service.grpc.server import serve_grpc
from adr.service.jobs.actuator import ActuatorJob
from adr.service.jobs.diagnosis import DiagnosisJob
from adr.service.jobs.fit import ProcessFitExecutor
from adr.service.jobs.forecast import ForecastJob
from adr.service.jobs.periodic import Job, periodic
from adr.service.mlflow.mirror import mirroring, redacted
from adr.service.monitoring import Metrics, Monitor
from adr.store import RunDirectory

_FIT_POLL_SECONDS = 1.0


class Display(Protocol):
    """The terminal that a service reports to, and from which the user stops it."""

    stop_requested: bool

    def catch_stop_signals(self) -> None: ...
    def announce(self, text: str, **fields: object) -> None: ...
    def progress_bar(self, title: str) -> AbstractContextManager[Callable[[float], None]]: ...
    def live_status(
        self, fetch: Callable[[], Status], total_steps: int | None
    ) -> AbstractContextManager[None]: ...


@dataclass(frozen=True)
class ServiceSetup:
    """What a service is started with. By default it listens on a free port of loopback."""

    config: Config
    directory: RunDirectory
    display: Display
    access: AccessPolicy = field(default_factory=AccessPolicy)
    listen: str = "127.0.0.1:0"
    insecure: bool = False
    rate_limit: int = DEFAULT_RATE
    monitor_listen: str | None = None
    learn_actuator: bool = False

    def mlflow_server(self) -> str:
        """Return the URI, which may hold a password, or "" to mirror into the run directory."""
        return self.config.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI", "")


@dataclass(frozen=True)
class Service:
    """A running service, with the addresses that it has bound."""

    setup: ServiceSetup
    controller: Controller
    metrics: Metrics
    address: str
    monitor_address: str | None

    def announce_start(self) -> None:
        announce = self.setup.display.announce
        path = self.setup.directory.path
        status = self.controller.status()
        verb = "Resuming" if status.episodes or status.measurements else "Starting"
        hint = "Ctrl-C stops it; the same command resumes it."
        announce(f"{verb} {status.experiment} in {path}. {hint}")
        announce(f"Listening on {self.address}", address=self.address)
        if self.monitor_address:
            announce(f"Metrics: http://{self.monitor_address}/metrics")
        server = self.setup.mlflow_server()
        announce(f"Charts: {redacted(server, server) or f'adr ui {path}'}")


def serve_until_stopped(setup: ServiceSetup) -> None:
    """Run a service for the user's own trainer."""
    with open_service(setup) as service:
        service.announce_start()
        with setup.display.live_status(service.controller.status, total_steps=None):
            while not setup.display.stop_requested:
                time.sleep(0.1)


def find_service(setup: ServiceSetup) -> str | None:
    """Return the address of the service that holds the run directory, if one does."""
    directory = setup.directory
    if not (directory.is_held() and directory.address.exists()):
        return None
    with directory.open_store() as store:
        changes = config_changes(store.document("settings"), setup.config, directory)
    if changes.keys:
        raise InputError(
            f"{directory.path}: its service runs with another {', '.join(changes.keys)}. "
            "Stop it, so that the run resumes with this config."
        )
    return directory.address.read_text()


@contextlib.contextmanager
def open_service(setup: ServiceSetup, fit_executor: FitExecutor | None = None) -> Iterator[Service]:
    config, directory = setup.config, setup.directory
    # All is checked before anything is written, and the directory first: a command that is
    # started twice clashes on it and on the port, and another port would not help.
    directory.check_free()
    jobs: list[type[Job]] = [ForecastJob]
    if config.simulation is not None:
        jobs.append(DiagnosisJob)
    if setup.learn_actuator:
        config.require_simulation("--learn-actuator")
        jobs.append(ActuatorJob)
    check_exposure(setup.listen, setup.access.missing_protection, setup.insecure)
    check_address(setup.listen)

    metrics = Metrics()
    monitor = Monitor(metrics)
    with contextlib.ExitStack() as stack:
        monitor_address = None
        if setup.monitor_listen:
            monitor_address = stack.enter_context(monitor.listen(setup.monitor_listen))
        controller = Controller(
            config,
            directory=directory.path,
            fit_executor=fit_executor or ProcessFitExecutor(),
            on_fit_death=lambda: metrics.count_death("fit"),
        )
        stack.enter_context(controller)
        metrics.export_status(controller.status)
        metrics.free_bytes.set_function(lambda: shutil.disk_usage(directory.path).free)
        monitor.is_responsive = controller.is_responsive
        stack.enter_context(mirroring(directory, setup.mlflow_server(), metrics))
        stack.callback(controller.close)  # Before the mirror ends, which gets its last sample.
        for job in jobs:
            stack.enter_context(periodic(job.PERIOD, job(config, directory, controller).poll))
        stack.enter_context(periodic(_FIT_POLL_SECONDS, lambda _: controller.start_fits()))
        limits = CallLimits(setup.rate_limit)
        server = serve_grpc(controller, setup.listen, setup.access, limits, metrics)
        address = stack.enter_context(server)
        write_atomically(directory.address, address.encode())
        stack.callback(directory.address.unlink, missing_ok=True)
        gc.freeze()  # Under load, going through the imports again and again took a tenth of a core.
        monitor.ready = True
        stack.callback(setattr, monitor, "ready", False)
        yield Service(setup, controller, metrics, address, monitor_address)

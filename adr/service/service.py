"""A running service: the controller, its gRPC server, its MLflow mirror and its monitor."""

import contextlib
import gc
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from adr.config import Config
from adr.controller import Controller
from adr.controller.fit_queue import FitExecutor
from adr.service.addresses import check_address, check_exposure
from adr.service.grpc.authorization import AccessPolicy
from adr.service.grpc.limits import CallLimits
from adr.service.grpc.server import serving
from adr.service.jobs.actuator import ActuatorJob
from adr.service.jobs.diagnosis import DiagnosisJob
from adr.service.jobs.fit import ProcessFitExecutor
from adr.service.jobs.forecast import ForecastJob
from adr.service.jobs.periodic import periodic
from adr.service.mlflow.mirror import mirroring, redacted
from adr.service.monitoring.http_server import Monitor
from adr.service.monitoring.metrics import Metrics
from adr.store import RunDirectory


@dataclass(frozen=True)
class ServerOptions:
    listen: str
    access: AccessPolicy
    insecure: bool
    rate_limit: int
    metrics: str | None


@dataclass(frozen=True)
class Service:
    config: Config
    directory: RunDirectory
    controller: Controller
    metrics: Metrics
    address: str
    monitor_address: str | None
    mlflow_server: str | None
    """Without its password."""


@contextlib.contextmanager
def open_service(
    config: Config,
    directory: RunDirectory,
    ports: ServerOptions,
    fitter: FitExecutor | None = None,
    learn_actuator: bool = False,
) -> Iterator[Service]:
    # All is checked before anything is written, and the directory first: a command that is
    # started twice clashes on it and on the port, and another port would not help.
    directory.check_free()
    if learn_actuator:
        config.require_simulation("--learn-actuator")
    check_exposure(ports.listen, ports.access.lacks, ports.insecure)
    check_address(ports.listen)
    metrics, server = (
        Metrics(),
        config.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or None,
    )
    monitor = Monitor(metrics)
    with contextlib.ExitStack() as stack:
        watched_at = stack.enter_context(monitor.serving(ports.metrics)) if ports.metrics else None
        controller = Controller(
            config,
            directory=directory.path,
            fit_executor=fitter or ProcessFitExecutor(),
            on_fit_death=lambda: metrics.count_death("fit"),
        )
        stack.enter_context(controller)
        metrics.follow(controller.status)
        metrics.free_bytes.set_function(lambda: shutil.disk_usage(directory.path).free)
        monitor.answers = controller.is_responsive
        stack.enter_context(mirroring(directory, server, metrics))
        stack.callback(controller.close)  # Before the mirror ends, which gets its last sample.
        jobs: list[type[ForecastJob | DiagnosisJob | ActuatorJob]] = [ForecastJob]
        if config.simulation is not None:
            jobs.append(DiagnosisJob)
        if learn_actuator:
            jobs.append(ActuatorJob)
        for job in jobs:
            stack.enter_context(periodic(job.PERIOD, job(config, directory, controller)))
        limits = CallLimits(ports.rate_limit)
        address = stack.enter_context(
            serving(controller, ports.listen, ports.access, limits, metrics)
        )
        gc.freeze()  # Under load, going through the imports again and again took a tenth of a core.
        monitor.ready = True
        stack.callback(setattr, monitor, "ready", False)
        shown = server and redacted(server, server)
        yield Service(config, directory, controller, metrics, address, watched_at, shown)

"""A running service: the controller, its gRPC server, its MLflow mirror and its monitor."""

import contextlib
import gc
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from adr.config import Config
from adr.controller import Controller
from adr.controller.fits import Fitter
from adr.runtime.access import Access, check_exposure
from adr.runtime.correcting import correcting
from adr.runtime.diagnosing import diagnosing
from adr.runtime.fitting import InProcesses
from adr.runtime.forecasting import forecasting
from adr.runtime.limits import Limits
from adr.runtime.metrics import Metrics
from adr.runtime.mirror import mirroring, redacted
from adr.runtime.monitor import Monitor
from adr.runtime.server import check_address, serving
from adr.store import RunDirectory


@dataclass(frozen=True)
class Ports:
    listen: str
    access: Access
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
    ports: Ports,
    fitter: Fitter | None = None,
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
        fitter = fitter or InProcesses()
        controller = stack.enter_context(
            Controller(config, directory=directory.path, _fitter=fitter)
        )
        controller._fits.on_death = metrics.deaths.labels("fit").inc
        metrics.follow(controller.status)
        metrics.free_bytes.set_function(lambda: shutil.disk_usage(directory.path).free)
        monitor.answers = controller._answers_within
        stack.enter_context(mirroring(directory, server, metrics))
        stack.callback(controller.close)  # Before the mirror ends, which gets its last sample.
        stack.enter_context(forecasting(config, directory, controller))
        stack.enter_context(diagnosing(config, directory, controller))
        if learn_actuator:
            stack.enter_context(correcting(config, directory, controller))
        limits = Limits(ports.rate_limit)
        address = stack.enter_context(
            serving(controller, ports.listen, ports.access, limits, metrics)
        )
        gc.freeze()  # Under load, going through the imports again and again took a tenth of a core.
        monitor.ready = True
        stack.callback(setattr, monitor, "ready", False)
        shown = server and redacted(server, server)
        yield Service(config, directory, controller, metrics, address, watched_at, shown)

"""A running service: the controller, its gRPC server and its MLflow mirror."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from adr import twin
from adr.config import Config
from adr.controller.controller import Controller, Fitter
from adr.runtime.mirror import mirroring
from adr.runtime.server import check_address, serving
from adr.store import RunDirectory


@dataclass(frozen=True)
class Service:
    config: Config
    directory: RunDirectory
    controller: Controller
    address: str


@contextlib.contextmanager
def open_service(
    config: Config, directory: RunDirectory, listen: str, fitter: Fitter = twin.calibrate
) -> Iterator[Service]:
    # Both are checked before anything is written, and the directory first: a command that is
    # started twice clashes on both, and another port would not help.
    directory.check_free()
    check_address(listen)
    with (
        Controller(config, directory=directory.path, _fitter=fitter) as controller,
        mirroring(directory),
    ):
        try:
            with serving(controller, listen) as address:
                yield Service(config, directory, controller, address)
        finally:
            controller.close()  # Before the mirror ends, so that MLflow gets the last sample.

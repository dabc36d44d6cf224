"""`adr attach`, which `adr.serve` runs: a service that lasts as long as its input stays open.

It prints one line of JSON: where the service listens, or why there is none.
"""

import json
import logging
import os
import sys
import threading
import time
from typing import TYPE_CHECKING

from adr.cli import service_options
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Listen
from adr.core.errors import AdrError, InputError, UnavailableError
from adr.core.retry import backoff, retry

if TYPE_CHECKING:
    from adr.service.service import ServiceSetup

_PATIENCE = 60.0  # seconds, for a service that another trainer is just starting or stopping


def attach(
    source: ConfigSource, path: service_options.Directory = None, listen: Listen = DEFAULT_ADDRESS
) -> None:
    """Find or start a service for adr.serve."""
    try:
        setup = service_options.make_setup(source, path, listen, learn_actuator=False)
        logging.getLogger("adr").setLevel(logging.WARNING)  # The terminal is the trainer's.
        pauses = backoff(0.2, 1.0, time.monotonic() + _PATIENCE)
        retry(
            lambda: _find_or_serve(setup),
            UnavailableError,
            pauses,
            when=lambda _: setup.directory.is_held(),
        )
    except AdrError as error:
        kind = InputError if isinstance(error, InputError) else UnavailableError
        _answer(error=str(error), kind=kind.__name__)


def _find_or_serve(setup: "ServiceSetup") -> None:
    from adr.service.service import find_service, open_service

    if address := find_service(setup):
        _answer(address=address, experiment=setup.config.name)
        return
    with open_service(setup) as service:
        _answer(address=service.address, experiment=setup.config.name)
        reader = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
        reader.start()
        while reader.is_alive() and not setup.display.stop_requested:
            reader.join(0.1)


def _answer(**fields: str) -> None:
    print(json.dumps(fields), flush=True)

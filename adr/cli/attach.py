"""`adr attach`, which `adr.serve` runs: a service that lasts as long as any trainer uses it.

It prints a line of JSON: where the service listens, or why there is none. Its trainer has left
when its input ends or has a line. If it goes on for other trainers then, it prints another line.
"""

import contextlib
import fcntl
import json
import logging
import os
import sys
import threading
import time
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Annotated

import typer

from adr.cli import service_options
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource
from adr.core.errors import AdrError, InputError, UnavailableError
from adr.core.retry import backoff, retry

if TYPE_CHECKING:
    from adr.service.service import ServiceSetup

_PATIENCE = 60.0  # seconds, for a service that another trainer is just starting or stopping
_POLL_SECONDS = 0.1


def attach(
    source: ConfigSource,
    path: service_options.Directory = None,
    listen: Annotated[str | None, typer.Option()] = None,
) -> None:
    """Find or start a service for adr.serve."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The user's own modules may print.
    try:
        setup = service_options.make_setup(source, path, listen or "", learn_actuator=False)
        logging.getLogger("adr").setLevel(logging.WARNING)  # The terminal is the trainer's.
        retry(
            lambda: _find_or_serve(replace(setup, listen=listen or _free_address()), answers),
            UnavailableError,
            backoff(0.2, 1.0, time.monotonic() + _PATIENCE),
            when=lambda _: setup.directory.is_held(),
        )
    except AdrError as error:
        kind = InputError if isinstance(error, InputError) else UnavailableError
        print(json.dumps({"error": str(error), "kind": kind.__name__}), file=answers)


def _free_address() -> str:
    """The usual one is where the other commands look, unless another experiment has it."""
    from adr.service.addresses import check_address

    try:
        check_address(DEFAULT_ADDRESS)
    except UnavailableError:
        return "127.0.0.1:0"
    return DEFAULT_ADDRESS


def _find_or_serve(setup: "ServiceSetup", answers: IO[str]) -> None:
    from adr.service.service import find_service, open_service

    def serve_trainer(address: str) -> None:
        print(json.dumps({"address": address, "experiment": setup.config.name}), file=answers)
        reader = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
        reader.start()
        while reader.is_alive() and not setup.display.stop_requested:
            reader.join(_POLL_SECONDS)

    if find_service(setup):
        with setup.directory.trainers_lock.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            if address := find_service(setup):  # It may have stopped meanwhile.
                serve_trainer(address)
                return
    with contextlib.ExitStack() as last, open_service(setup) as service:
        serve_trainer(service.address)
        lock = last.enter_context(setup.directory.trainers_lock.open("a"))
        if not _is_alone(lock):
            with contextlib.suppress(BrokenPipeError):
                os.write(answers.fileno(), b"\n")
        while not (_is_alone(lock) or setup.display.stop_requested):
            time.sleep(_POLL_SECONDS)


def _is_alone(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

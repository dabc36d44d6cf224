"""Runs a job at intervals, in a background thread."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from adr.config import Config
    from adr.controller import Controller
    from adr.store import RunDirectory

CheckCancelled = Callable[[], None]
"""Raises once the job should stop. A job calls it while it waits for long work."""


@dataclass
class Job:
    """A service's background work on its run, which is polled every `PERIOD` seconds."""

    PERIOD: ClassVar[float]
    config: "Config"
    directory: "RunDirectory"
    controller: "Controller"

    def poll(self, check_cancelled: CheckCancelled) -> None:
        raise NotImplementedError


class _Cancelled(BaseException):
    """The signal that ends a job. It is no `Exception`, so the job's own handlers let it pass."""


@contextlib.contextmanager
def periodic(seconds: float, job: Callable[[CheckCancelled], None]) -> Iterator[None]:
    """Run `job` after every pause of so many seconds, until the context ends."""
    cancelled = threading.Event()

    def check_cancelled() -> None:
        if cancelled.is_set():
            raise _Cancelled

    def run() -> None:
        with contextlib.suppress(_Cancelled):
            while not cancelled.wait(seconds):
                job(check_cancelled)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        cancelled.set()
        thread.join()

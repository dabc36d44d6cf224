"""Runs a job again and again in a background thread."""

import contextlib
import threading
from collections.abc import Callable, Iterator

CheckCancelled = Callable[[], None]
"""Raises once the job should stop. A job calls it while it waits for long work."""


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

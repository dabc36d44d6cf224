"""Work that goes on in a thread for as long as a context lasts."""

import contextlib
import threading
from collections.abc import Callable, Iterator


class _Ended(BaseException):
    """No `Exception`, so that the work's own handlers let it pass."""


class Ending(threading.Event):
    def check(self) -> None:
        """Abandon the work if the context has ended."""
        if self.is_set():
            raise _Ended


@contextlib.contextmanager
def in_background(work: Callable[..., None], *arguments: object) -> Iterator[None]:
    """The last argument of `work` is an `Ending`, which it must wait on or check."""
    ending = Ending()

    def run() -> None:
        with contextlib.suppress(_Ended):
            work(*arguments, ending)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()

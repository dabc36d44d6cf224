"""Work that goes on in a thread for as long as a context lasts."""

import contextlib
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def in_background(work: Callable[..., None], *arguments: object) -> Iterator[None]:
    """The last argument of `work` is an event, on which it must return."""
    ending = threading.Event()
    thread = threading.Thread(target=work, args=(*arguments, ending))
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()

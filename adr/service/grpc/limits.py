"""The limits on what clients may take of a service. docs/reference/service.md states them."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from adr.core.errors import BusyError
from adr.core.rate_limiter import RateLimiter

DEFAULT_RATE = 1000  # calls a second, for each client
MESSAGE_BYTES = 4 * 2**20
QUEUED_FITS = 100
OPEN_CALLS = 512
THREADS = 128
_OPEN_CALLS_PER_CLIENT = 64  # So that no one client can hold all the threads.
# Each stream holds a thread, and they must leave enough for the other calls.
_STREAMS = {"WatchRanges": 16, "SubmitLogs": 8, "ServerReflectionInfo": 4, "Check": 8, "Watch": 4}
_MAX_UPLOAD_SECONDS = 3600.0
_BURST_SECONDS = 2
_MAX_CLIENTS = 10_000


class CallLimits:
    """The limits on a client's calls a second, on open calls, and on their seconds of silence."""

    def __init__(self, rate: int = 10**9, silence: float = 30.0) -> None:
        self._rate = rate
        self._silence = silence
        self._lock = threading.Lock()
        self._rate_limiters: dict[object, RateLimiter] = {}
        self._open_calls = Counter[object]()  # By client, and by method.
        self._deadlines: dict[Callable[[], None], float] = {}

    @contextlib.contextmanager
    def open_call(self, method: str, client: tuple[str, str]) -> Iterator[None]:
        """Count a call for as long as it is open, or refuse it. A client is a host and a token."""
        call = Counter[object]([method, client])
        with self._lock:
            if client not in self._rate_limiters:
                if len(self._rate_limiters) >= _MAX_CLIENTS:
                    self._rate_limiters.clear()
                self._rate_limiters[client] = RateLimiter(self._rate, _BURST_SECONDS * self._rate)
            if not self._rate_limiters[client].try_acquire(time.monotonic()):
                raise BusyError(f"a client may make {self._rate} calls a second.", 1 / self._rate)
            if self._open_calls[client] >= _OPEN_CALLS_PER_CLIENT:
                raise BusyError(f"a client may have {_OPEN_CALLS_PER_CLIENT} calls open.", 0.1)
            if method in _STREAMS and self._open_calls[method] >= _STREAMS[method]:
                raise BusyError(f"{_STREAMS[method]} calls of {method} are open already.", 1)
            self._open_calls.update(call)
        try:
            yield
        finally:
            with self._lock:
                self._open_calls -= call  # Which forgets those that have none.

    def with_deadline(self, stream: Iterator[bytes], cancel: Callable[[], None]) -> Iterator[bytes]:
        """Yield a call's messages. `cancel_overdue` ends the call if one does not come."""
        end = time.monotonic() + _MAX_UPLOAD_SECONDS
        while True:
            self._deadlines[cancel] = min(time.monotonic() + self._silence, end)
            try:
                message = next(stream, None)
            finally:
                del self._deadlines[cancel]
            if message is None:
                return
            yield message

    def cancel_overdue(self) -> None:
        for cancel, deadline in self._deadlines.copy().items():
            if time.monotonic() > deadline:
                cancel()

"""The limits on what clients may take of a service. docs/reference/service.md states them."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from adr.core.errors import BusyError
from adr.core.rate_limiter import RateLimiter

MESSAGE_BYTES = 4 * 2**20
QUEUED_FITS = 100
OPEN_CALLS = 512
THREADS = 128
_OPEN_CALLS_OF_ONE = 64
"""So that no one client can hold all the threads."""
OPEN_STREAMS = {
    "WatchRanges": 16,
    "SubmitLogs": 8,
    "ServerReflectionInfo": 4,
    "Check": 8,
    "Watch": 4,
}
"""Each holds a thread, and they must leave enough for the other calls."""
SILENT_SECONDS = 30.0
_LONGEST_UPLOAD = 3600.0
_BURST_SECONDS = 2
_MAX_CLIENTS = 10_000


class CallLimits:
    def __init__(self, rate: int = 10**9, silence: float = SILENT_SECONDS) -> None:
        """`rate` is in calls a second, for each client."""
        self._rate, self._silence = rate, silence
        self._lock = threading.Lock()
        self._allowances: dict[object, RateLimiter] = {}
        self._open = Counter[object]()
        self._places = {name: threading.Semaphore(most) for name, most in OPEN_STREAMS.items()}
        self._awaited: dict[Callable[[], None], float] = {}

    @contextlib.contextmanager
    def counted(self, client: object) -> Iterator[None]:
        with self._lock:
            if client not in self._allowances:
                if len(self._allowances) >= _MAX_CLIENTS:
                    self._allowances.clear()
                self._allowances[client] = RateLimiter(self._rate, _BURST_SECONDS * self._rate)
            if not self._allowances[client].try_acquire(time.monotonic()):
                raise BusyError(f"a client may make {self._rate} calls a second.", 1 / self._rate)
            if self._open[client] >= _OPEN_CALLS_OF_ONE:
                raise BusyError(f"a client may have {_OPEN_CALLS_OF_ONE} calls open.", 0.1)
            self._open[client] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open -= Counter([client])  # Which forgets those that have none.

    @contextlib.contextmanager
    def place(self, method: str) -> Iterator[None]:
        places = self._places.get(method) or threading.Semaphore()
        if not places.acquire(blocking=False):
            raise BusyError(f"{OPEN_STREAMS[method]} calls of {method} are open already.", 1)
        try:
            yield
        finally:
            places.release()

    def timed(self, messages: Iterator[bytes], cancel: Callable[[], None]) -> Iterator[bytes]:
        """Yield a call's messages. `cancel_overdue` ends the call if one does not come."""
        end = time.monotonic() + _LONGEST_UPLOAD
        while True:
            self._awaited[cancel] = min(time.monotonic() + self._silence, end)
            try:
                message = next(messages, None)
            finally:
                del self._awaited[cancel]
            if message is None:
                return
            yield message

    def cancel_overdue(self) -> None:
        for cancel, due in self._awaited.copy().items():
            if time.monotonic() > due:
                cancel()

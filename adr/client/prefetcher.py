"""Keeps a trainer supplied with assignments, so that it seldom waits for the service."""

import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable

import numpy as np

from adr.client.endpoint import Endpoint
from adr.core.episodes import AssignmentArrays, EpisodeResult, RefusedResults
from adr.core.errors import InputError, UnavailableError
from adr.core.parameters import Ranges, Space

NO_ID = 0  # Of a draw that the service has not assigned, and that counts for nothing

_STOCK_SECONDS = 0.5  # The stock is what the trainer has lately taken in this time.
_MAX_AGE = 1.0  # seconds. An older assignment may have missed a measurement, and is given up.
_SEND_SECONDS, _RETRY_SECONDS = 0.5, 1.0
_FIRST_TIMEOUT, _TIMEOUT, _TIMEOUT_PER_DRAW = 30.0, 10.0, 0.001
_MAX_UNSENT = 100_000

_log = logging.getLogger(__name__)
_open: "weakref.WeakSet[Prefetcher]" = weakref.WeakSet()


def close_prefetchers() -> None:
    """Send all that this process has yet to send."""
    for prefetcher in list(_open):
        prefetcher.close()


class Prefetcher:
    """A thread that fetches assignments and sends results. Make it in the process that uses it."""

    def __init__(self, endpoint: Endpoint, space: Space) -> None:
        self._endpoint = endpoint.without_retries()
        self._space = space
        self._changed = threading.Condition()
        self._stock: deque[tuple[float, AssignmentArrays]] = deque()  # With the time of arrival
        self._takes: deque[tuple[float, int]] = deque()  # The recent ones: time and count
        self._awaited = 0
        self._results: deque[EpisodeResult] = deque(maxlen=_MAX_UNSENT)
        self._abandoned: deque[int] = deque(maxlen=_MAX_UNSENT)
        self._ranges: Ranges | None = None
        self._offline = self._closing = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="adr prefetcher", daemon=True)
        self._thread.start()
        _open.add(self)

    def take(self, count: int, rng: np.random.Generator) -> AssignmentArrays:
        """Return assignments or, while the service is away, draws from the last ranges."""
        with self._changed:
            is_first = self._ranges is None
            self._expire()
            if self._in_stock() < count:
                self._wait_for(count, is_first)
            if self._error is not None and (self._has_failed() or self._ranges is None):
                raise self._error
            if self._ranges is None:
                raise UnavailableError(f"no assignment came within {_FIRST_TIMEOUT:g} s.")
            if not is_first:  # That one fills all environments at once.
                self._takes.append((time.monotonic(), count))
            if self._in_stock() < count:
                if not self._offline:
                    _log.warning("The service is slow, so %d draws count for nothing.", count)
                self._offline = True  # Do not wait for it again until it has answered.
                return _uniform_draws(self._space, self._ranges, count, rng)
            taken = self._pop(count)
            if self._is_due():
                self._changed.notify_all()
            return taken

    def report(self, results: Iterable[EpisodeResult]) -> None:
        self._results.extend(results)

    def abandon(self, ids: Iterable[int]) -> None:
        self._abandoned.extend(ids)

    def close(self) -> None:
        """Send the remaining results, and abandon the unused assignments."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(_FIRST_TIMEOUT)

    def _wait_for(self, count: int, is_first: bool) -> None:
        self._awaited = count
        self._changed.notify_all()
        self._changed.wait_for(
            lambda: (
                self._in_stock() >= count or self._has_failed() or (self._offline and not is_first)
            ),
            (_FIRST_TIMEOUT if is_first else _TIMEOUT) + _TIMEOUT_PER_DRAW * count,
        )
        self._awaited = 0

    def _pop(self, count: int) -> AssignmentArrays:
        parts = []
        while count:
            arrival, batch = self._stock.popleft()
            parts.append(batch[:count])
            if len(batch) > count:
                self._stock.appendleft((arrival, batch[count:]))
            count -= len(parts[-1])
        return AssignmentArrays.concatenate(parts)

    def _expire(self) -> None:
        now = time.monotonic()
        while self._stock and (self._closing or self._stock[0][0] < now - _MAX_AGE):
            self.abandon(self._stock.popleft()[1].ids.tolist())
        while self._takes and self._takes[0][0] < now - _STOCK_SECONDS:
            self._takes.popleft()

    def _in_stock(self) -> int:
        return sum(len(batch) for _, batch in self._stock)

    def _missing(self) -> int:
        """Return how many to fetch: none until half of the stock is used up."""
        in_stock, wanted = self._in_stock(), sum(count for _, count in self._takes)
        if self._closing or (in_stock >= self._awaited and 2 * in_stock >= wanted):
            return 0
        return max(wanted, self._awaited) - in_stock

    def _is_due(self) -> bool:
        return self._closing or (self._error is None and self._missing() > 0)

    def _has_failed(self) -> bool:
        return self._error is not None and not isinstance(self._error, UnavailableError)

    def _run(self) -> None:
        closing = False
        while not closing and not self._has_failed():
            with self._changed:
                self._changed.wait_for(
                    self._is_due, _RETRY_SECONDS if self._error else _SEND_SECONDS
                )
                self._expire()
                closing, missing = self._closing, self._missing()
            fetched, error = None, None
            try:
                self._send()
                # After an outage, the call also shows whether the service is back.
                fetched = self._fetch(missing) if missing or self._offline else None
            except Exception as failure:  # The trainer's thread raises what it must.
                error = failure
            with self._changed:
                if error is not None and self._error is None and self._ranges and not closing:
                    _log.warning("Going on with the last ranges: %s", error)
                if fetched:
                    self._stock.append((time.monotonic(), fetched))
                self._error, self._offline = error, error is not None
                self._changed.notify_all()

    def _send(self) -> None:
        # These are taken first and sent last, so that no draw is given up before its results.
        ids = [self._abandoned.popleft() for _ in range(len(self._abandoned))]
        results = [self._results.popleft() for _ in range(len(self._results))]
        try:
            self._report(results)
            if ids:
                self._endpoint.abandon(ids)
        except UnavailableError:  # Sending them again is safe.
            self._results.extendleft(reversed(results))
            self._abandoned.extend(ids)
            raise

    def _report(self, results: list[EpisodeResult]) -> None:
        try:
            if results:
                self._endpoint.report(results)
        except RefusedResults as error:
            _log.warning("%s", error)

    def _fetch(self, count: int) -> AssignmentArrays:
        fetched = self._endpoint.assign_arrays(count)
        if fetched.names != self._space.names:
            raise InputError("the service now has other parameters. Restart the trainer.")
        if self._ranges is None or (fetched.versions != self._ranges.version).any():
            self._ranges = self._endpoint.ranges()
        return fetched


def _uniform_draws(
    space: Space, ranges: Ranges, count: int, rng: np.random.Generator
) -> AssignmentArrays:
    edges = np.reshape([(ends.low, ends.high) for ends in ranges.values()], (-1, 2)).T
    low, high = space.to_unit(edges)
    points = low + (high - low) * rng.random((count, len(space)))
    return AssignmentArrays(
        space.names,
        ids=np.full(count, NO_ID),
        values=np.clip(space.from_unit(points), *edges),
        seeds=rng.integers(2**32, size=count),
        versions=np.full(count, ranges.version),
        evaluation=np.zeros(count, bool),
    )

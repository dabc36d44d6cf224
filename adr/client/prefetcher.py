"""Keeps one environment supplied with assignments, so that it never waits for the service."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping

import numpy as np

from adr.client.endpoint import Endpoint
from adr.core.episodes import MISSING_SUCCESS, Assignment, EpisodeResult, RefusedResults
from adr.core.errors import UnavailableError
from adr.core.parameters import Ranges, Space

_MIN_BUFFER, _MAX_BUFFER = 2, 512  # assignments
_SYNC_SECONDS = 1.0  # The buffer lasts about this long: any larger and its ranges would be stale.
_FIRST_TIMEOUT = 30.0  # seconds
_TIMEOUT = 0.5
_MAX_UNSENT = 2000

_log = logging.getLogger(__name__)


class Prefetcher:
    """A thread that fetches assignments and sends results. Make it in the process that uses it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint.without_retries()
        self._changed = threading.Condition()
        self._buffer: deque[Assignment] = deque()
        self._buffer_size = _MIN_BUFFER
        self._results: deque[EpisodeResult] = deque(maxlen=_MAX_UNSENT)
        self._abandoned: deque[int] = deque(maxlen=_MAX_UNSENT)
        self._last_known: tuple[Space, Ranges] | None = None
        self._offline = self._closing = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="adr prefetcher", daemon=True)
        self._thread.start()

    def take(self, rng: np.random.Generator) -> Assignment | Mapping[str, float]:
        """Return an assignment or, while the service is away, values from the last ranges."""
        with self._changed:
            first = self._last_known is None
            self._changed.wait_for(
                lambda: self._buffer or self._has_failed() or (self._offline and not first),
                _FIRST_TIMEOUT if first else _TIMEOUT,
            )
            if self._error is not None and (self._has_failed() or self._last_known is None):
                raise self._error
            if self._buffer:
                self._changed.notify_all()
                return self._buffer.popleft()
            self._offline = True  # It is slow, at least. Do not wait for it again.
            if self._last_known is None:
                raise UnavailableError(f"no assignment came within {_FIRST_TIMEOUT:g} s.")
            space, ranges = self._last_known
        low = np.array([ends.low for ends in ranges.values()])
        high = np.array([ends.high for ends in ranges.values()])
        unit_low, unit_high = space.to_unit([low, high])
        values = space.from_unit(unit_low + (unit_high - unit_low) * rng.random(len(space)))
        return space.named(np.clip(values, low, high))

    def report(self, result: EpisodeResult) -> None:
        self._results.append(result)

    def abandon(self, id: int) -> None:
        self._abandoned.append(id)

    def close(self) -> None:
        """Send the remaining results, and abandon the unused assignments."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(_FIRST_TIMEOUT)

    def _has_failed(self) -> bool:
        return self._error is not None and not isinstance(self._error, UnavailableError)

    def _run(self) -> None:
        closing = False
        while not closing and not self._has_failed():
            started = time.monotonic()
            closing = self._closing
            if closing:
                self._abandoned.extend(assignment.id for assignment in self._buffer)
            fetched, error = [], None
            try:
                self._send()
                fetched = [] if closing else self._fetch()
            except Exception as failure:  # The environment's thread raises what it must.
                error = failure
            with self._changed:
                if error is not None and self._error is None and self._last_known and not closing:
                    _log.warning("Going on with the last ranges: %s", error)
                self._buffer.extend(fetched)
                self._error = error
                self._offline = error is not None
                self._changed.notify_all()
                self._changed.wait_for(self._is_sync_due, 2 * _SYNC_SECONDS)
            elapsed = time.monotonic() - started
            if error is None and elapsed < _SYNC_SECONDS / 2:
                self._buffer_size = min(2 * self._buffer_size, _MAX_BUFFER)
            elif elapsed > 2 * _SYNC_SECONDS:
                self._buffer_size = max(self._buffer_size // 2, _MIN_BUFFER)

    def _is_sync_due(self) -> bool:
        return self._closing or (self._error is None and 2 * len(self._buffer) < self._buffer_size)

    def _send(self) -> None:
        try:
            if results := [self._results.popleft() for _ in range(len(self._results))]:
                self._endpoint.report(results)
        except RefusedResults as error:
            if MISSING_SUCCESS in str(error):  # No later result would count either.
                raise
            _log.warning("%s", error)
        except UnavailableError:
            self._results.extend(results)  # Sending one again is safe.
            raise
        if ids := [self._abandoned.popleft() for _ in range(len(self._abandoned))]:
            self._endpoint.abandon(ids)

    def _fetch(self) -> list[Assignment]:
        fetched = self._endpoint.assign(max(self._buffer_size - len(self._buffer), 0))
        space, ranges = self._last_known or (None, None)
        if ranges is None or (fetched and fetched[-1].version != ranges.version):
            ranges = self._endpoint.ranges()
            if space is None or space.names != tuple(ranges):
                space = self._endpoint.status().space()
            self._last_known = space, ranges
        return fetched

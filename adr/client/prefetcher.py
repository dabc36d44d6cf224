"""Keeps one environment supplied with assignments, so that it never waits for the service."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping

import numpy as np

from adr.client.endpoint import Endpoint
from adr.core.episodes import Assignment, EpisodeResult, RefusedResults
from adr.core.errors import UnavailableError
from adr.core.parameters import Ranges, Space

_MIN_STOCK, _MAX_STOCK = 2, 512
_EXCHANGE_SECONDS = 1.0
"""The stock is sized to last about this long: any larger and its ranges would be stale."""
_FIRST_PATIENCE = 30.0
_PATIENCE = 0.5
_MAX_UNSENT = 2000

_log = logging.getLogger(__name__)


class Prefetcher:
    """A thread fetches ahead and sends results, in batches. Make it in the process that uses it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint.without_retries()
        self._changed = threading.Condition()
        self._stock: deque[Assignment] = deque()
        self._stock_size = _MIN_STOCK
        self._results: deque[EpisodeResult] = deque(maxlen=_MAX_UNSENT)
        self._abandoned: deque[int] = deque(maxlen=_MAX_UNSENT)
        self._last_known: tuple[Space, Ranges] | None = None
        self._away = self._closing = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._keep_exchanging, name="adr feed", daemon=True)
        self._thread.start()

    def take(self, rng: np.random.Generator) -> Assignment | Mapping[str, float]:
        """Return an assignment or, while the service is away, values from the last ranges."""
        with self._changed:
            first = self._last_known is None
            self._changed.wait_for(
                lambda: self._stock or self._is_broken() or (self._away and not first),
                _FIRST_PATIENCE if first else _PATIENCE,
            )
            if self._error is not None and (self._is_broken() or self._last_known is None):
                raise self._error
            if self._stock:
                self._changed.notify_all()
                return self._stock.popleft()
            self._away = True  # It is slow, at least. Do not wait for it again.
            if self._last_known is None:
                raise UnavailableError(f"no assignment came within {_FIRST_PATIENCE:g} s.")
            space, ranges = self._last_known
        low, high = np.array([(each.low, each.high) for each in ranges.values()]).reshape(-1, 2).T
        unit_low, unit_high = space.to_unit([low, high])
        values = space.from_unit(unit_low + (unit_high - unit_low) * rng.random(len(space)))
        return space.named(np.clip(values, low, high))

    def report(self, result: EpisodeResult) -> None:
        self._results.append(result)

    def abandon(self, id: int) -> None:
        self._abandoned.append(id)

    def close(self) -> None:
        """Send what is left, and give back the stock."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(_FIRST_PATIENCE)

    def _is_broken(self) -> bool:
        return self._error is not None and not isinstance(self._error, UnavailableError)

    def _keep_exchanging(self) -> None:
        last = False
        while not last and not self._is_broken():
            started, error = time.monotonic(), None
            last = self._closing
            try:
                self._send(giving_back=last)
                fresh = [] if last else self._fetch()
            except Exception as failure:  # The environment's thread raises what it must.
                fresh, error = [], failure
            with self._changed:
                if error is not None and self._error is None and self._last_known and not last:
                    _log.warning("Going on with the last ranges: %s", error)
                self._stock.extend(fresh)
                self._error, self._away = error, error is not None
                self._changed.notify_all()
                self._changed.wait_for(self._is_due, 2 * _EXCHANGE_SECONDS)
            if error is None and time.monotonic() - started < _EXCHANGE_SECONDS / 2:
                self._stock_size = min(2 * self._stock_size, _MAX_STOCK)
            elif time.monotonic() - started > 2 * _EXCHANGE_SECONDS:
                self._stock_size = max(self._stock_size // 2, _MIN_STOCK)

    def _is_due(self) -> bool:
        return self._closing or (
            self._error is None and 2 * len(self._stock) <= self._stock_size - 1
        )

    def _send(self, giving_back: bool) -> None:
        if giving_back:
            self._abandoned.extend(each.id for each in self._stock)
        results = [self._results.popleft() for _ in range(len(self._results))]
        try:
            if results:
                self._endpoint.report(results)
        except RefusedResults as error:
            _log.warning("%s", error)
        except UnavailableError:
            self._results.extend(results)  # Sending one again is safe.
            raise
        if ids := [self._abandoned.popleft() for _ in range(len(self._abandoned))]:
            self._endpoint.abandon(ids)

    def _fetch(self) -> list[Assignment]:
        fresh = self._endpoint.assign(max(self._stock_size - len(self._stock), 0))
        known = self._last_known
        if known is None or (fresh and fresh[-1].version != known[1].version):
            ranges = self._endpoint.ranges()
            space = (
                known[0]
                if known and known[0].names == tuple(ranges)
                else self._endpoint.status().space()
            )
            self._last_known = space, ranges
        return fresh

"""Identifies a log by what was read from it, however its file was saved."""

import hashlib
from collections.abc import Iterable

import numpy as np

from adr.core.arrays import Array
from adr.logs.log import Log

# Values are rounded to this share of their range, so that the last digits do not matter. It is
# irrational, so that no round number lies on the border between two levels.
_LEVELS = 1000 * np.pi


def recording_digest(log: Log) -> str:
    """Identify the event that was recorded: by its positions, or else by all that there is."""
    names = [name for name in log.signals if name.endswith(".position")] or list(log.signals)
    return _digest(sorted(_rounded(log.signals[name].values) for name in names))


def reading_digest(logs: Iterable[Log]) -> str:
    """Identify all that a fit would get from these logs: every channel, and its timing."""
    return _digest(sorted({_log_digest(log).encode() for log in logs}))


def _log_digest(log: Log) -> str:
    start = min((signal.time[0] for signal in log.signals.values() if len(signal.time)), default=0)
    parts = []
    for name, signal in sorted(log.signals.items()):
        ends = np.r_[signal.time[:1], signal.time[-1:]] - start
        parts += [name.encode(), _rounded(signal.values), _levels(ends)]
    return _digest(parts)


def _rounded(values: Array) -> bytes:
    size = (np.ptp(values) or abs(values[0]) or 1) if len(values) else 1
    return f"{np.pi * size:.4g}".encode() + _levels(values / size)


def _levels(values: Array) -> bytes:
    return bytes((np.rint(_LEVELS * values) + 0.0).tobytes())  # Adding zero turns −0.0 into 0.0.


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()

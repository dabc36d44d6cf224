"""Identifies a log by what was read from it, however its file was saved."""

import hashlib
from collections.abc import Iterable

import numpy as np

from adr.core.arrays import Array, Indices
from adr.logs.log import Log

# Values are rounded to this share of their range, so that the last digits do not matter. It is
# irrational, so that no round number lies on the border between two levels.
_LEVELS = 1000 * np.pi
_PARTS, _PART_SAMPLES = 4, 48
_ROUNDING = 1e-5 * np.pi  # A share of the range, below which a bend is no noise


def recording_digests(log: Log) -> list[str]:
    """Identify the event that was recorded, by the position or the sensor that moved most.

    Each digest is of a few samples and of the noise around them. Saved with fewer digits, a log
    keeps most of its digests, and another run of the same motion has other noise.
    """
    sampled = {name: each.values for name, each in log.signals.items() if len(each.time) > _PARTS}
    positions = [values for name, values in sampled.items() if name.endswith(".position")]
    values = max(positions or sampled.values(), key=np.ptp)
    count, noise = len(values), np.diff(values, 2)
    noise_signs = np.sign(np.rint(noise / (_ROUNDING * np.ptp(values) or 1)))
    digests = []
    for part in range(_PARTS):
        rows = np.unique(
            ((np.arange(_PART_SAMPLES) + part / _PARTS) * len(noise) / _PART_SAMPLES).astype(int)
        )
        parts = [f"{count} {part}".encode(), _rounded(values, rows), _levels(noise_signs[rows])]
        digests.append(_digest(parts)[:20])
    return digests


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


def _rounded(values: Array, rows: Indices | slice = slice(None)) -> bytes:
    size = (np.ptp(values) or abs(values[0]) or 1) if len(values) else 1
    return f"{np.pi * size:.4g}".encode() + _levels(values[rows] / size)


def _levels(values: Array) -> bytes:
    return bytes((np.rint(_LEVELS * values) + 0.0).tobytes())  # Adding zero turns −0.0 into 0.0.


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()

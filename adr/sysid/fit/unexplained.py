"""How much of the logged motion a replay leaves unexplained."""

from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array
from adr.sysid.smoothing import sample_noise
from adr.sysid.windows import Window

MAX_UNEXPLAINED = 0.35  # Real logs leave 0.02 to 0.2 together, and slow ones more.
_NOISE_GAIN = 1.7  # Replay error per unit of noise, which also spoils a window's start.

Replays = Sequence[tuple[Window, Array]]  # Windows, each with its errors.


def unexplained_share(replays: Replays, min_motion: float = 0.0) -> float:
    """Return the error as a share of the motion: the median over the half that moves most."""
    median_motion = usual_motion(replays, percentile=50)
    shares = []
    for window, error in replays:
        motion = float(np.linalg.norm(window.position_std))
        if window.moves.any() and motion >= median_motion:
            shares.append(_rms_beyond_noise(error) / max(motion, min_motion))
    return float(np.median(shares)) if shares else 0.0


def is_noise(errors: Sequence[Array]) -> bool:
    """Tell whether the errors of most windows are hardly more than the sensors' noise."""
    ratios = [np.sqrt(np.mean(e**2) / (np.mean(sample_noise(e) ** 2) + 1e-30)) for e in errors]
    return bool(np.median(ratios) < _NOISE_GAIN)


def _rms_beyond_noise(error: Array) -> float:
    """Return an error's size without the sensor's own noise, which excuses at most half of it."""
    mean_square = np.mean(error**2, axis=0)
    noise_variance = (_NOISE_GAIN * sample_noise(error)) ** 2
    return float(np.sqrt(np.maximum(mean_square - noise_variance, mean_square / 4).sum()))


def usual_motion(replays: Replays, percentile: float) -> float:
    """Return a percentile of how far the joints move, among the windows in which they do."""
    motions = [np.linalg.norm(window.position_std) for window, _ in replays if window.moves.any()]
    return float(np.percentile(motions, percentile)) if motions else 0.0


def by_log(replays: Replays) -> dict[str, Replays]:
    names = dict.fromkeys(window.log.name for window, _ in replays)
    return {name: [pair for pair in replays if pair[0].log.name == name] for name in names}


def worst_log(replays: Replays) -> tuple[float, str]:
    """Return the largest unexplained share in any log, and that log's name."""
    # A slow log is all stiction, and is judged against the motion of the others.
    motion = usual_motion(replays, percentile=75)
    return max((unexplained_share(part, motion), name) for name, part in by_log(replays).items())

"""Steadies very noisy positions by a logged velocity, in a complementary filter."""

from dataclasses import replace

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d

from adr.logs.log import Log, LoggedJoint
from adr.sysid.smoothing import sample_noise

_LEAST_NOISE = 0.02  # rad or m. Below this, a velocity's own lag would do more harm than the noise.
_CROSSOVER = 0.7  # s. Slower motion comes from the positions.
_MAX_MISMATCH = 1.1  # The positions' scatter about the result, over their noise


def with_fused_velocities(log: Log, joints: list[LoggedJoint]) -> tuple[Log, list[str]]:
    """Return the log, and the names of the joints whose positions were replaced."""
    position, fused = log.position.copy(), []
    width = _CROSSOVER / np.median(np.diff(log.time))
    for column, (joint, noise) in enumerate(zip(joints, sample_noise(position), strict=True)):
        velocity = log.channel_at(f"{joint.name}.velocity", log.time)
        if velocity is None or noise < _LEAST_NOISE:
            continue
        travel = cumulative_trapezoid(velocity, log.time, initial=0)
        smooth = travel + gaussian_filter1d(position[:, column] - travel, width)
        if np.std(position[:, column] - smooth) < _MAX_MISMATCH * noise:
            position[:, column] = smooth
            fused.append(joint.name)
    return (replace(log, position=position) if fused else log), fused

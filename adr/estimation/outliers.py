"""Finds the robots that lie so far from the rest of their fleet that one is likely mismeasured."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from adr.core.parameters import Space
from adr.estimation.likelihood import Likelihood

_MIN_ROBOTS = 4
_MAX_SHARE = 0.25  # More than this are a kind of robot of their own.
_MAD_TO_STD = 1.4826
_FALSE_ALARM_RATE, _MIN_Z_SCORE, _MAX_Z_SCORE = 1e-4, 6, 20
# However alike the others are, a robot may differ by half of their value, within these shares of
# the limits.
_RELATIVE_TOLERANCE, _TOLERANCE_BOUNDS = 0.5, (0.02, 0.15)


def find_outliers(space: Space, robots: Mapping[str, Likelihood]) -> dict[str, dict[str, str]]:
    """Return what is odd about each such robot, by parameter.

    The median and its absolute deviation are used, which no single robot can move.
    """
    outliers: dict[str, dict[str, str]] = {}
    if len(robots) < _MIN_ROBOTS:
        return outliers
    names = np.array(list(robots))
    known = np.array([robot.identified for robot in robots.values()])
    means = np.array([robot.posterior_mean for robot in robots.values()])
    stderrs = np.sqrt([robot.posterior_variance for robot in robots.values()])
    for axis in np.flatnonzero(known.sum(axis=0) >= _MIN_ROBOTS):
        rows, span = known[:, axis], space.span[axis]
        values = means[rows, axis]
        median = np.median(values)
        distances = np.abs(values - median)
        spread = _MAD_TO_STD * np.median(distances)
        # The deviation of a median is worth about half as many degrees of freedom.
        z_score = np.clip(-stdtrit(len(values) / 2, _FALSE_ALARM_RATE), _MIN_Z_SCORE, _MAX_Z_SCORE)
        tolerance = np.clip(_RELATIVE_TOLERANCE * abs(median), *_TOLERANCE_BOUNDS)
        allowed = np.hypot(z_score * spread, _MIN_Z_SCORE * stderrs[rows, axis])
        is_far = distances > np.maximum(allowed, tolerance)
        if is_far.mean() > _MAX_SHARE:
            continue
        others = f"{values[~is_far].min() * span:.4g} to {values[~is_far].max() * span:.4g}"
        for name, value in zip(names[rows][is_far].tolist(), values[is_far], strict=True):
            outliers.setdefault(name, {})[space.names[axis]] = (
                f"its {space.names[axis]} is {value * span:.4g}, and that of "
                f"{(~is_far).sum()} other robots {others}"
            )
    return outliers

"""Fits the tosses of a free object, by scanning one parameter after another."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import Z_95
from adr.core.progress import Progress
from adr.sysid.fit.least_squares import levenberg_marquardt
from adr.sysid.fit.solution import Solution
from adr.sysid.floating.objective import FloatingObjective
from adr.sysid.floating.profile import Profile

# In unit coordinates. A toss is chaotic, so only wide steps show the loss's trend.
_WIDE = np.linspace(0, 1, 6)
_AROUND = np.array([-1, -0.25, -0.08, -0.025, 0.025, 0.08, 0.25, 1])
_OVERSHOOT = 0.15  # What a limit is taken to cut off
_RISE = 0.1  # Of the loss, at the ends of an interval. Another parameter could make up for less.


def fit_tosses(
    objective: FloatingObjective, point: Array, progress: Progress
) -> tuple[FloatingObjective, Solution]:
    count, profiles = len(point), []
    for is_fine in (False, True):
        point = levenberg_marquardt(objective, point, max_jacobians=1)
        objective = objective.rescaled(point)
        for axis in range(count):
            progress((1 + is_fine * count + axis) / (2 * count + 2))
            places = point[axis] + _AROUND if is_fine else _WIDE
            profiles.append(Profile.of(objective, point, axis, places))
            point[axis] = profiles[-1].best
    return objective, _solution(objective, point, profiles[count:])


def _solution(objective: FloatingObjective, point: Array, profiles: list[Profile]) -> Solution:
    """An interval reaches as far as the farther edge of its profile."""
    parameters = objective.free_parameters
    edges = [[profile.edge(side, _RISE) for side in (-1, 1)] for profile in profiles]
    low, high = np.array(edges, float).T  # NaN where there is none
    half_width = np.maximum(point - np.nan_to_num(low), high - point)
    precision = np.diag(np.nan_to_num((Z_95 / half_width) ** 2))
    evidence = parameters.evidence(point, precision, 0 * point, {})
    bounds = parameters.space.named(parameters.values(np.nan_to_num(low)))
    only_low = np.compress(np.isfinite(low) & np.isnan(high), parameters.names).tolist()
    evidence = replace(evidence, at_least={name: bounds[name] for name in only_low})
    solution = Solution.within_limits(parameters, point, evidence)
    solution.overshoot[parameters.free] = -_OVERSHOOT * (point == 0) * np.isfinite(high)
    return solution

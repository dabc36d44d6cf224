"""Training draws on the measured robots, with as much margin as the policy has earned there."""

import numpy as np

from adr.core.arrays import Array
from adr.core.estimate import OVERSAMPLING
from adr.ranges.bounds import RangeBounds
from adr.ranges.episodes import ROBOT, Outcomes

_SCATTER_PER_EPISODE = 0.001  # In unit coordinates
_MAX_EPISODES_PER_STEP = 64  # A larger batch would overshoot, since it was all drawn at once.


class RobotDraws:
    """Plausible robots, scattered further for as long as `target` of their episodes succeed.

    The estimate knows nothing of what the model lacks. The scatter is the margin against that.
    """

    def __init__(self, bounds: RangeBounds, target: float) -> None:
        self._bounds = bounds
        self._target = target
        self.scatter = 0.0  # A standard deviation, in unit coordinates

    def draw(self, brink: Array, rng: np.random.Generator) -> Array:
        """Take the unmeasured values from any share of the way from the center to `brink`.

        Those are points at which the policy may fail, which is seldom where the hardware is.
        """
        bounds, estimate = self._bounds, self._bounds.estimate
        space, box = bounds.space, bounds.box
        points = box.center + (brink - box.center) * rng.random((len(brink), 1))
        candidates = space.from_unit(np.tile(points, (OVERSAMPLING, 1)))
        robots = estimate.mean + estimate.draw_deviations(len(candidates), rng)
        values = estimate.as_robots(candidates, robots, space.from_unit(box.outer), rng)
        margin = self.scatter * estimate.has_center * rng.normal(size=values.shape)
        return np.clip(space.to_unit(values) + margin, *box.outer)

    def learn(self, outcomes: Outcomes) -> None:
        if len(success := outcomes.success[outcomes.roles == ROBOT]):
            weight = _SCATTER_PER_EPISODE * min(len(success), _MAX_EPISODES_PER_STEP)
            scatter = self.scatter + weight * (success.mean() - self._target)
            self.scatter = float(np.clip(scatter, 0, self._bounds.max_margin))

"""The terms of locomotion's reward. Speeds and lengths are in the robot's own units.

The unit of length is the height at which it stands, and that of speed is √(g · height), so that
the same weights suit robots of any size.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array

_LIFT = 0.2  # How high a swinging foot should be
_CONTACT_HEIGHT = 0.03
_FAST_TURN = 0.15
_SLOW = 0.25  # An error counts as a share of the commanded speed, or of this if that is less.


@dataclass(frozen=True)
class Motion:
    """What the terms look at, with a row for each robot."""

    commanded_speed: Array
    velocity_error: Array  # Its size, along the ground
    turn_error: Array
    vertical_velocity: Array
    spin: Array  # About the base's own axes
    up: Array  # The vertical, in the base's frame
    height: Array
    foot_height: Array  # Shaped (robots, feet), as is the speed
    foot_speed: Array  # Along the ground
    deflection: Array  # The joints' distance from the stance, in rad
    action_change: Array


def _velocity(motion: Motion) -> Array:
    """Standing still earns next to nothing, and every bit of progress the same."""
    return 1 - motion.velocity_error / np.maximum(motion.commanded_speed, _SLOW)


def _slip(motion: Motion) -> Array:
    return np.asarray(((motion.foot_height < _CONTACT_HEIGHT) * motion.foot_speed).mean(axis=1))


def _clearance(motion: Motion) -> Array:
    lacking_height = np.maximum(1 - motion.foot_height / _LIFT, 0)
    return np.asarray((lacking_height * motion.foot_speed).mean(axis=1))


Term = Callable[[Motion], Array]
TERMS: dict[str, tuple[float, Term]] = {  # Each with its default weight
    "alive": (0.4, lambda motion: np.ones_like(motion.height)),
    "velocity": (0.7, _velocity),
    "turning": (0.5, lambda motion: 1 - np.abs(motion.turn_error) / _FAST_TURN),
    "tilt": (-1.0, lambda motion: (motion.up[:, :2] ** 2).sum(axis=1)),
    "height": (-1.0, lambda motion: (motion.height - 1) ** 2),
    "bounce": (-0.3, lambda motion: motion.vertical_velocity**2),
    "wobble": (-0.1, lambda motion: (motion.spin[:, :2] ** 2).sum(axis=1)),
    "slip": (-0.05, _slip),
    "clearance": (-0.1, _clearance),
    "pose": (-0.2, lambda motion: (motion.deflection**2).mean(axis=1)),
    "action_rate": (-0.1, lambda motion: (motion.action_change**2).mean(axis=1)),
}

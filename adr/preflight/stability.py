"""Tests the corners of the limits for joints that diverge or chatter from step to step."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from adr.config import Config
from adr.core.arrays import Array, Mask
from adr.core.parameters import Space
from adr.preflight.probe import Probe
from adr.sim.model.robot import Joint
from adr.sim.world import RUNAWAY_SPEED

CORNERS = 24
_SECONDS = 1.5
_INERTIAL = ("mass", "inertia_scale", "payload", "armature")
_STABILIZING = (*_INERTIAL, "friction", "load_friction", "damping")
_CHATTER = 0.5  # A velocity that jumps by this in one physics step, and then back, chatters.
_MAX_CHATTER_SHARE = 0.3


@dataclass(frozen=True)
class Instability:
    """A joint that is unstable at some of the corners tried."""

    joint: str
    corners: int
    at_nominal: bool
    values: dict[str, float]  # The values of this joint's parameters at the first such corner.


def find_instabilities(config: Config) -> list[Instability]:
    joints = config.require_rig("a check").robot.movable_joints
    corners = _corners(config.space)
    velocities = []
    with closing(Probe(config, len(corners), 1, _SECONDS)) as probe:
        probe.on_physics_step = lambda: velocities.append(probe.world.joints().velocity)
        for _ in probe.run(corners, seed=0):
            pass
    unstable_by_joint = _is_unstable(np.array(velocities)).T
    return [
        Instability(
            joint=joint.name,
            corners=int(unstable.sum()),
            at_nominal=bool(unstable[0]),
            values=_values_of_joint(joint, config.space, corners[unstable.argmax()]),
        )
        for joint, unstable in zip(joints, unstable_by_joint, strict=True)
        if unstable.any()
    ]


def _corners(space: Space) -> Array:
    """Return the nominal values, both ends, the least stable corner, and random corners."""
    # The lightest robot, with the strongest motors.
    least_stable = [name.rpartition(".")[2] not in _STABILIZING for name in space.names]
    chosen = np.vstack([np.zeros(len(space)), np.ones(len(space)), least_stable])
    drawn = np.random.default_rng(0).integers(2, size=(CORNERS - 4, len(space)))
    return np.vstack([space.nominal, space.from_unit(np.vstack([chosen, drawn]))])


def _values_of_joint(joint: Joint, space: Space, values: Array) -> dict[str, float]:
    prefixes = (f"link.{joint.child}.", f"joint.{joint.name}.", f"actuator.{joint.name}.")
    return {
        parameter.name: value
        for parameter, value in zip(space.parameters, values.tolist(), strict=True)
        if any(target.startswith(prefixes) for target in parameter.targets)
    }


def _is_unstable(velocity: Array) -> Mask:
    """Judge velocities shaped (steps, robots, joints), and return a mask of (robots, joints)."""
    too_fast = ~(np.abs(velocity) < RUNAWAY_SPEED)
    # A joint that diverges takes the others with it, so only the first to do so count.
    first_step = too_fast.any(axis=2).argmax(axis=0)
    diverged = too_fast[first_step, np.arange(velocity.shape[1])]
    change = np.diff(velocity, axis=0)
    reverses = change[1:] * change[:-1] < -(_CHATTER**2)
    chatters = reverses.mean(axis=0) > _MAX_CHATTER_SHARE
    unstable: Mask = np.where(diverged.any(axis=1, keepdims=True), diverged, chatters)
    return unstable

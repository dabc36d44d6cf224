"""Tries the corners of the limits for joints that run away or shake from step to step."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from adr.config import Config
from adr.core.arrays import Array, Mask
from adr.core.parameters import Space
from adr.preflight.probe import make_probe_environment, run_probe
from adr.sim.model.robot import Joint
from adr.sim.world import RUNAWAY_SPEED, World

CORNERS = 24
_SECONDS = 1.5
_CALMING = ("mass", "inertia_scale", "payload", "armature", "friction", "load_friction", "damping")
_SHAKE, _SHAKING_SHARE = 0.5, 0.3
"""A change of velocity within one physics step, and the share of steps in which it may reverse."""


@dataclass(frozen=True)
class Instability:
    joint: str
    corners: int
    """At how many of those tried."""
    at_nominal: bool
    values: dict[str, float]
    """At the first of them, those of the parameters that bear on this joint."""


def instabilities(config: Config) -> list[Instability]:
    rig, values = config.require_simulation("a check").model.rig, _corners(config.space)
    with closing(
        make_probe_environment(config, len(values), vigor=1, seconds=_SECONDS)
    ) as environment:
        environment.watch = watch = _Watch(environment.world)
        for _ in run_probe(environment, values, seed=0, period=rig.control_period):
            pass
    return [
        Instability(
            joint.name,
            int(unstable.sum()),
            bool(unstable[0]),
            _bearing_on(joint, config.space, values[unstable.argmax()]),
        )
        for joint, unstable in zip(rig.robot.movable_joints, watch.unstable().T, strict=True)
        if unstable.any()
    ]


def _corners(space: Space) -> Array:
    """The nominal values, both ends, the lightest robot with the strongest motors, and chance."""
    lively = [name.rpartition(".")[2] not in _CALMING for name in space.names]
    ends = np.vstack([np.zeros(len(space)), np.ones(len(space)), lively])
    others = np.random.default_rng(0).integers(2, size=(CORNERS - 4, len(space)))
    return np.vstack([space.nominal, space.from_unit(np.vstack([ends, others]))])


def _bearing_on(joint: Joint, space: Space, values: Array) -> dict[str, float]:
    parts = (f"link.{joint.child}.", f"joint.{joint.name}.", f"actuator.{joint.name}.")
    return {
        parameter.name: value
        for parameter, value in zip(space.parameters, values.tolist(), strict=True)
        if any(target.startswith(parts) for target in parameter.targets)
    }


class _Watch:
    """Notes the velocities after every physics step."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._velocities: list[Array] = []

    def __call__(self) -> None:
        self._velocities.append(self._world.joints().velocity)

    def unstable(self) -> Mask:
        """Shaped (robots, joints). Once a joint has run away, it takes the others with it."""
        velocity = np.array(self._velocities)
        fast = ~(np.abs(velocity) < RUNAWAY_SPEED)
        ran_away = fast[fast.any(axis=2).argmax(axis=0), np.arange(velocity.shape[1])]
        change = np.diff(velocity, axis=0)
        shaking = (change[1:] * change[:-1] < -(_SHAKE**2)).mean(axis=0) > _SHAKING_SHARE
        unstable: Mask = np.where(ran_away.any(axis=1, keepdims=True), ran_away, shaking)
        return unstable

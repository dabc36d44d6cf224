"""The preflight check: parameters must have an effect, and no joint may diverge or chatter."""

from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from adr.config import Config
from adr.core.arrays import Array, Mask
from adr.core.errors import join_names
from adr.core.parameters import Space
from adr.preflight.effects import Effect, find_effects, find_unreached_caps
from adr.sim.model.inertias import inertia_warnings
from adr.sim.model.robot import Joint
from adr.sim.world import RUNAWAY_SPEED
from adr.tasks.locomotion import Locomotion
from adr.tasks.probe import Probe, ProbeTask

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


@dataclass(frozen=True)
class CheckReport:
    """The findings of `adr check`, named as in its JSON. A config passes if it has no problems."""

    parameters: dict[str, Effect] = field(default_factory=dict)
    unstable: list[Instability] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def check_config(config: Config) -> CheckReport:
    if config.simulation is None:
        warning = "The config is valid, and has no robot to try its parameters on."
        return CheckReport(warnings=[warning])
    rig = config.simulation.model.rig
    effects = find_effects(config)
    unstable = find_instabilities(config)

    warnings = inertia_warnings(rig.robot)
    warnings += [
        f"No effect was seen of {name} above {midpoint:.4g}. Lower its upper limit."
        for name, midpoint in find_unreached_caps(config).items()
        if effects[name].changes
    ]
    if custom := config.custom_names:
        warnings.append(f"Not tried, since your own code applies it: {join_names(custom)}.")
    if rig.robot.floating and not rig.colliders:
        warnings.append("The base floats, and nothing of the robot collides: it will fall.")

    problems = [_describe(instability) for instability in unstable]
    if no_effect := [name for name, effect in effects.items() if effect.changes is None]:
        problems.append(
            f"No effect was seen of {join_names(no_effect, 30)}. Such a range would widen to its "
            "limits and pass for robustness. Remove it, or give it limits that matter."
        )
    assumptions = list(config.simulation.file.assumptions)
    if isinstance(config.task, Locomotion):
        assumptions.append(config.task.describe_stance())
    return CheckReport(effects, unstable, assumptions, warnings, problems)


def _describe(instability: Instability) -> str:
    where = f"{instability.corners} of {CORNERS} corners"
    if instability.at_nominal:
        where = "the nominal values"
    if values := [f"{name} = {value:.4g}" for name, value in instability.values.items()]:
        where += f", with {', '.join(values)}"
    return (
        f'Joint "{instability.joint}" is unstable at {where}. '
        "Lower its gains, give it armature or damping, or shorten robot.physics_step."
    )


def find_instabilities(config: Config) -> list[Instability]:
    model = config.require_model("a check")
    task = config.task or ProbeTask(model, intensity=1, duration=_SECONDS)
    corners = _corners(config.space)
    velocities = []
    with closing(Probe(task, model, len(corners))) as probe:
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
        for joint, unstable in zip(model.rig.robot.movable_joints, unstable_by_joint, strict=True)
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

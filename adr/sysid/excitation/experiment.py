"""Designs the next experiment for a config's robot."""

import csv
import io
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError, suggest
from adr.core.estimate import Z_95, HardwareEstimate
from adr.core.parameters import Space
from adr.sim.model.kinematics import rest_pose
from adr.sysid.excitation.design import Aim, Designer
from adr.sysid.excitation.safety import SafetyLimits
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Progress
from adr.sysid.replay_simulator import ReplaySimulator

EVERY_JOINT = "*"
_SHORTEST, _LONGEST = 1.0, 600.0
_EXTREME = 0.25
"""The shape of a beta distribution that draws mostly near its ends."""


@dataclass(frozen=True)
class Limits:
    """By joint, or under `*` for all the others. The URDF's stand in for what is missing."""

    position: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    speed: Mapping[str, float] = field(default_factory=dict)
    torque: Mapping[str, float] = field(default_factory=dict)
    start: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Excitation:
    time: Array
    commands: dict[str, Array]
    """By joint."""
    reach: dict[str, tuple[float, float]]
    """Half of each parameter's 95% interval: now, and as expected afterwards."""

    def csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["time", *(f"{joint}.command" for joint in self.commands)])
        rows = np.column_stack([self.time, *self.commands.values()])
        writer.writerows([f"{number + 0.0:.9g}" for number in row] for row in rows)
        return text.getvalue().encode()


def excite(
    config: Config,
    belief: HardwareEstimate,
    weights: Array,
    limits: Limits,
    seconds: float,
    progress: Progress = lambda _: None,
) -> Excitation:
    """`weights` say how much each parameter matters."""
    if not _SHORTEST <= seconds <= _LONGEST:
        raise InputError(f"an experiment lasts {_SHORTEST:g} to {_LONGEST:g} s, not {seconds:g}.")
    model, space = config.require_simulation("an experiment").model, config.space
    envelope, rng = envelope_of(config, limits), np.random.default_rng(config.seed)
    with closing(ReplaySimulator(model)) as playback:
        if not (free := playback.affects_replay).any():
            raise InputError(f"{config.source}: no parameter changes the motion. List some.")
        slope = space.slope(belief.mean)[free]
        known = np.linalg.inv(belief.robot_covariance[np.ix_(free, free)] / np.outer(slope, slope))
        period, robots = model.rig.control_period, plausible(space, belief, rng)
        designer = Designer(playback, FreeParameters(space, free), envelope, period, robots, rng)
        commands, learned = designer.design(Aim(known, weights[free]), seconds, progress)
    now, then = (Z_95 * slope * np.diag(np.linalg.inv(p)) ** 0.5 for p in (known, known + learned))
    reaches = np.minimum([now, then], space.span[free] / 2).T.tolist()
    return Excitation(
        period * np.arange(len(commands)),
        {
            j.name: each
            for j, each in zip(envelope.joints, commands.T, strict=True)
            if not j.passive
        },
        dict(zip(np.compress(free, space.names).tolist(), map(tuple, reaches), strict=True)),
    )


def plausible(
    space: Space, belief: HardwareEstimate, rng: np.random.Generator
) -> Callable[[int], Array]:
    """What has not been measured may be anywhere within its limits."""
    reach = np.where(belief.identified | np.isfinite(space.prior), belief.reach, np.inf)
    low, high = space.to_unit([belief.mean - reach, belief.mean + reach])

    def draw(count: int) -> Array:
        shares = rng.beta(_EXTREME, _EXTREME, (count, len(space)))
        shares[:3] = rng.beta(3, 3, (3, len(space)))
        return np.vstack([belief.mean, space.from_unit(low + shares * (high - low))[1:]])

    return draw


def envelope_of(config: Config, limits: Limits) -> SafetyLimits:
    rig = config.require_simulation("an experiment").model.rig
    joints = config.require_simulation("an experiment").urdf.robot.movable_joints
    names = [joint.name for joint in joints]

    def by_joint(option: str, defaults: list[object]) -> Array:
        given = getattr(limits, option)
        for name in given.keys() - {EVERY_JOINT, *names}:
            raise InputError(f'--{option}: no joint "{name}". {suggest(name, names, "Joints")}')
        pairs = zip(names, defaults, strict=True)
        return np.array([given.get(name, given.get(EVERY_JOINT, usual)) for name, usual in pairs])

    low, high = by_joint("position", [joint.limits or (-np.inf, np.inf) for joint in joints]).T
    speed = by_joint("speed", [np.inf] * len(joints))
    passive = [name in rig.passive for name in names]
    torque = np.where(passive, 1.0, by_joint("torque", [joint.effort for joint in joints]))
    # No motor can put a passive joint in the pose that is meant for all.
    rest, loose = rest_pose(rig.robot), [name in {*rig.passive} - {*limits.start} for name in names]
    start = np.where(loose, rest, by_joint("start", rest.tolist()))
    for column, name in enumerate(names):
        for option, bound in (("speed", speed), ("torque", torque)):
            if not 0 < bound[column] < np.inf:
                raise InputError(f"{name} needs a {option} limit above 0. Give it with --{option}.")
        if not low[column] < start[column] < high[column]:
            raise InputError(
                f"{name} starts at {start[column]:g}, which is not within its position limits "
                f"{low[column]:g} to {high[column]:g}. Set --start or --position."
            )
    return SafetyLimits(logged_joints(rig), rig.control, start, low, high, speed, torque)

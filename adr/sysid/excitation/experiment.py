"""Designs the next identification experiment for a config's robot, within a user's limits."""

import csv
import io
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import starmap

import numpy as np
from scipy.special import chdtri

from adr.config import Config
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError, suggest
from adr.core.estimate import Z_95, HardwareEstimate
from adr.core.parameters import Space
from adr.core.progress import Progress
from adr.core.status import ParameterStatus, Status
from adr.sim.model.kinematics import rest_pose
from adr.sysid.excitation.design import Designer
from adr.sysid.excitation.safety import SafetyLimits
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.replay_simulator import ReplaySimulator

EVERY_JOINT = "*"
_SAFETY_ROBOTS = 128
_MIN_SECONDS = 1.0
_MAX_SECONDS = 600.0
_EXTREME_BETA = 0.25  # The shape of a beta distribution that draws mostly near its ends.
_MIN_WEIGHT = 0.05  # What has not mattered so far may yet, to a better policy.
_MIN_WIDTH = 0.05  # A range's least width, in unit coordinates.


@dataclass(frozen=True)
class RequestedLimits:
    """The limits that a user gives, by joint or under `*`. The URDF's stand in for the rest."""

    position: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    speed: Mapping[str, float] = field(default_factory=dict)
    torque: Mapping[str, float] = field(default_factory=dict)
    start: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class IntervalForecast:
    """Half of a parameter's 95% interval, now and after the experiment, and its weight."""

    reach: float
    expected_reach: float
    weight: float


@dataclass(frozen=True)
class Excitation:
    """A designed experiment: its commands by joint, and what it should tell of each parameter."""

    time: Array
    commands: dict[str, Array]
    parameters: dict[str, IntervalForecast]

    def csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["time", *(f"{joint}.command" for joint in self.commands)])
        rows = np.column_stack([self.time, *self.commands.values()]) + 0.0  # Turns -0 into 0.
        writer.writerows([f"{number:.9g}" for number in row] for row in rows)
        return text.getvalue().encode()


def design_experiment(
    config: Config,
    estimate: HardwareEstimate,
    weights: Array,
    limits: RequestedLimits,
    seconds: float,
    progress: Progress = lambda _: None,
) -> Excitation:
    """Design the commands that narrow the estimate most. `weights` say which parameters matter."""
    if not _MIN_SECONDS <= seconds <= _MAX_SECONDS:
        raise InputError(
            f"an experiment lasts {_MIN_SECONDS:g} to {_MAX_SECONDS:g} s, not {seconds:g}."
        )
    space = config.space
    model = config.require_model("an experiment")
    if not model.rig.joint_count:
        raise InputError(f"{config.source}: a free object takes no commands. Toss it instead.")
    period = model.rig.control_period
    safety = resolve_limits(config, limits)
    rng = np.random.default_rng(config.seed)
    with closing(ReplaySimulator(model)) as simulator:
        free = simulator.affects_replay
        if not free.any():
            raise InputError(f"{config.source}: no parameter changes the motion. List some.")
        free_parameters = FreeParameters(space, free)
        si_per_unit = space.slope(estimate.mean)[free]
        covariance = estimate.robot_covariance[np.ix_(free, free)]
        prior = np.linalg.inv(covariance / np.outer(si_per_unit, si_per_unit))
        robots = robot_sampler(space, estimate, rng)(_SAFETY_ROBOTS)
        designer = Designer(simulator, free_parameters, safety, period, robots, weights[free], rng)
        commands, information = designer.design(prior, seconds, progress)

    def half_widths(precision: Array) -> Array:
        half_width = Z_95 * si_per_unit * np.diag(np.linalg.inv(precision)) ** 0.5
        return np.asarray(np.minimum(half_width, space.span[free] / 2))

    before, after = half_widths(prior), half_widths(prior + information)
    rows = np.column_stack([before, after, weights[free]]).tolist()
    by_joint = zip(safety.joints, commands.T, strict=True)
    return Excitation(
        period * np.arange(len(commands)),
        {joint.name: command for joint, command in by_joint if not joint.passive},
        dict(zip(free_parameters.names, starmap(IntervalForecast, rows), strict=True)),
    )


def robot_sampler(
    space: Space, estimate: HardwareEstimate, rng: np.random.Generator
) -> Callable[[int], Array]:
    """Return a sampler of the values that the robot may have: anything, where none is measured."""
    known = estimate.identified | np.isfinite(space.prior)
    half_width = np.where(known, estimate.half_width, np.inf)
    low, high = space.to_unit([estimate.mean - half_width, estimate.mean + half_width])

    def draw(count: int) -> Array:
        shares = rng.beta(_EXTREME_BETA, _EXTREME_BETA, (count, len(space)))
        shares[:3] = rng.beta(3, 3, (3, len(space)))
        return np.vstack([estimate.mean, space.from_unit(low + shares * (high - low))[1:]])

    return draw


def resolve_limits(config: Config, limits: RequestedLimits) -> SafetyLimits:
    """Complete the user's limits from the robot's model, and check them."""
    simulation = config.require_simulation("an experiment")
    rig = simulation.model.rig
    in_file = simulation.file.robot.movable_joints  # With the limits that a task may have lifted
    joints = [joint for joint in in_file if joint.name in rig.robot.joint_names]
    names = [joint.name for joint in joints]

    def by_joint(option: str, defaults: list[object]) -> Array:
        given = getattr(limits, option)
        for name in given:
            if name != EVERY_JOINT and name not in names:
                raise InputError(f'--{option}: no joint "{name}". {suggest(name, names, "Joints")}')
        pairs = zip(names, defaults, strict=True)
        return np.array([given.get(name, given.get(EVERY_JOINT, usual)) for name, usual in pairs])

    low, high = by_joint("position", [joint.limits or (-np.inf, np.inf) for joint in joints]).T
    speed = by_joint("speed", [np.inf] * len(joints))
    passive = [name in rig.passive for name in names]
    torque = np.where(passive, 1.0, by_joint("torque", [joint.effort for joint in joints]))
    rest = rest_pose(rig.robot)
    # No motor can put a passive joint in the pose that is meant for all.
    stays_at_rest = [name in rig.passive and name not in limits.start for name in names]
    start = np.where(stays_at_rest, rest, by_joint("start", rest.tolist()))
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


def importance(status: Status, space: Space) -> Array:
    """Weigh the parameters by the squared slope of the policy's success along their ranges."""
    parameters = [status.parameters[name] for name in space.names]
    low = space.to_unit([parameter.low for parameter in parameters])
    high = space.to_unit([parameter.high for parameter in parameters])
    variances = [_variance_of_success(parameter) for parameter in parameters]
    squared_slopes = variances / np.maximum(high - low, _MIN_WIDTH) ** 2
    if not squared_slopes.any():
        return np.ones(len(space))
    return np.asarray(np.maximum(squared_slopes / squared_slopes.max(), _MIN_WEIGHT))


def _variance_of_success(parameter: ParameterStatus) -> float:
    """Return the variance between the bins, beyond what chance gives 19 times in 20."""
    bins = [(bin.success_rate, bin.episodes) for bin in parameter.bins if bin.episodes]
    if len(bins) < 2:
        return 0.0
    rates, episodes = np.array(bins, dtype=float).T
    mean = np.average(rates, weights=episodes)
    by_chance = mean * (1 - mean) * chdtri(len(bins) - 1, 0.05)
    return float(max(episodes @ (rates - mean) ** 2 - by_chance, 0) / episodes.sum())

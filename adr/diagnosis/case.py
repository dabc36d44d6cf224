"""What every check works on: the logs, the candidate faults, and the replay errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError, join_names
from adr.core.parameters import Parameter, Scale, Space
from adr.diagnosis.findings import Cause, Check, Divergence, Finding
from adr.logs.log import Log, LoggedJoint, Signal, notes_of
from adr.sim.model.dynamics import GravityCompensation
from adr.sim.model.rig import Rig
from adr.sim.model.robot import MIN_JOINTS_OF_AN_ARM
from adr.sysid.fit.validation import no_motion_fault
from adr.sysid.replay import Simulator, errors_at, rmse
from adr.sysid.smoothing import SmoothedMotion, interpolate
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

MIN_WINDOWS = 4
_MAX_WINDOWS = 192
_ALONE_PENALTY = 4.0


@dataclass(frozen=True)
class Candidate:
    """A candidate fault: a quantity that may be wrong, with limits far wider than a config's."""

    name: str
    limits: tuple[float, float]
    nominal: float
    cause: Cause
    joint: str | None
    unit: str
    probe: float  # A value that is wrong by enough to show its effect on the motion.
    penalty: float  # Higher for rarer faults, which then lose against others that fit as well.
    scale: Scale = "linear"
    follows: tuple[str, ...] = ()  # Other candidates. Without any of them, this one is far rarer.
    stands_for: Parameter | None = None  # If it sets several quantities at once

    def penalty_given(self, others: set[str]) -> float:
        is_alone = self.follows and others.isdisjoint(self.follows)
        return self.penalty * (_ALONE_PENALTY if is_alone else 1)

    def parameter(self) -> Parameter:
        own = Parameter(self.name, self.limits, self.nominal, self.scale, targets=(self.name,))
        return self.stands_for or own


@dataclass(frozen=True)
class LoggedRobot:
    """The robot under diagnosis: its logs, and what the simulation assumes of it."""

    rig: Rig
    joints: Sequence[LoggedJoint]
    logs: Sequence[Log]
    assumed: Mapping[str, float]  # Every quantity of the catalogue, by name.

    @property
    def log_names(self) -> list[str]:
        """The names of the logs' files, each once."""
        return list(dict.fromkeys(log.name for log in self.logs))

    @property
    def has_many_joints(self) -> bool:
        return len(self.joints) >= MIN_JOINTS_OF_AN_ARM

    @property
    def ground(self) -> bool:
        """Whether replays of a held base have a floor. One that could float is on a stand."""
        return self.rig.ground and not self.rig.robot.floating

    def control_law(self, log: Log, column: int, time: Array) -> Callable[[Array], Array]:
        """Return the function from a joint's commands to its torque, along the logged motion."""
        weight: Array = np.zeros(len(time))
        if self.rig.gravity_compensation:
            poses = interpolate(time, log.time, log.position)
            weight = GravityCompensation(self.rig.robot).torque(poses)[:, column]
        if self.rig.control == "torque":
            return lambda command: command + weight
        values = {**self.assumed, **log.settings}
        kp, kd = (values[f"actuator.{self.joints[column].name}.{gain}"] for gain in ("kp", "kd"))
        position, velocity = SmoothedMotion(log.time, log.position[:, [column]]).state(time)
        rest = weight - kd * velocity[:, 0]
        if self.rig.control == "velocity":
            return lambda command: kd * command + rest
        return lambda command: kp * (command - position[:, 0]) + rest

    def commanded_torque(self, log: Log, column: int, time: Array) -> Array:
        command = Signal(log.command_time, log.command[:, column]).held_at(time)
        return self.control_law(log, column, time)(command)


@dataclass(frozen=True)
class Case:
    """A robot's logs in windows, with their replay errors before and after correcting faults."""

    robot: LoggedRobot
    simulator: Simulator
    candidates: Sequence[Candidate]
    windows: Sequence[Window]
    before: Sequence[Array]  # Each window's errors at the candidates' nominal values.
    after: Sequence[Array]  # The same at their corrected values.
    corrected: Array  # The candidates' values that explain the logs best.
    causes: Mapping[Cause, Sequence[Cause]] = field(default_factory=dict)
    """The causes that were corrected, each with those that could take its place."""

    @classmethod
    def of(cls, robot: LoggedRobot, simulator: Simulator, candidates: list[Candidate]) -> "Case":
        """Cut the logs into windows and replay them. Refuses logs with too little motion."""
        windows = cut_windows(robot.logs, simulator, WINDOW)
        moving = np.array([window.moves.any() for window in windows])
        logs = join_names(robot.log_names)
        if not moving.any():
            raise InputError(
                no_motion_fault(robot.logs, robot.joints)
                or f"{logs}: the robot is at rest, and a diagnosis needs motion. Record it under a "
                "command from adr excite. To measure its sensors at rest, use adr calibrate."
            )
        if moving.sum() < MIN_WINDOWS:
            steps = sum(window.sample_steps[-1] for window in compress(windows, moving))
            raise InputError(
                f"{logs}: too short. The robot moves for {steps * simulator.time_step:.1f} s, and "
                f"a diagnosis needs {MIN_WINDOWS * WINDOW:g} s. Record 10 s or more."
            )
        kept = indices(moving, _MAX_WINDOWS)
        kept += indices(~moving, len(kept))  # At most as many at rest as in motion.
        windows = [windows[index] for index in sorted(kept)]
        nominal = np.array([candidate.nominal for candidate in candidates])
        errors = errors_at(simulator, windows, nominal)
        return cls(robot, simulator, candidates, windows, errors, errors, nominal)

    @cached_property
    def space(self) -> Space:
        return Space(map(Candidate.parameter, self.candidates))

    @cached_property
    def moving(self) -> Mask:
        return np.array([window.moves.any() for window in self.windows])

    @cached_property
    def typical_motion(self) -> float:
        """How far the joints move in the median window with motion, in rad or m."""
        motions = np.array([np.linalg.norm(window.position_std) for window in self.windows])
        median, active = np.percentile(motions[self.moving], [50, 90])
        return float(max(median, active / 3))  # A policy's log is mostly of holding a pose.

    @property
    def rmse(self) -> tuple[float, float]:
        """The replay error before and after correcting."""
        return rmse(self.before), rmse(self.after)

    @property
    def median_rmse(self) -> Array:
        """The same for the median window with motion, which pushes do not affect."""
        both = np.array([window_rmse(self.before), window_rmse(self.after)])
        return np.asarray(np.median(both[:, self.moving], axis=1))

    def uncorrected(self) -> "Case":
        return replace(self, after=self.before, corrected=self.space.nominal, causes={})

    def value(self, name: str) -> float:
        """Return any quantity of the catalogue as it is after correcting."""
        for candidate, value in zip(self.candidates, self.corrected.tolist(), strict=True):
            if candidate.name == name and value != candidate.nominal:
                return float(value)
        return self.robot.assumed[name]

    def share(self, squared_error: float) -> float:
        """Return a sum of squared errors as a fraction of the total before correcting."""
        return float(np.clip(squared_error / max(window_squares(self.before).sum(), 1e-30), 0, 1))

    def remaining_share(self, selected: Mask) -> float:
        """Return the fraction of the squared error that remains in these windows."""
        return self.share(window_squares(self.after)[selected].sum())

    def worst_joint(self, selected: Mask) -> LoggedJoint:
        """Return the joint with the most remaining error in these windows."""
        squares = sum(np.sum(error**2, axis=0) for error in compress(self.after, selected))
        return self.robot.joints[int(np.argmax(squares))]


@dataclass(frozen=True)
class Diagnosis:
    """The result of comparing logs with a simulation."""

    case: Case
    findings: list[Finding]  # The most important first.
    checks: list[Check]
    divergences: list[Divergence]
    real: Mapping[str, float]  # The quantities in which the robot differs, and all its sensors'.

    @property
    def notes(self) -> list[str]:
        """What was left out of the logs, or repaired in them."""
        return notes_of(self.case.robot.logs)


def indices(selected: Mask, limit: int) -> list[int]:
    """Return the indices of up to `limit` of the selected windows, evenly spaced."""
    return subsample(np.flatnonzero(selected).tolist(), limit)


def window_squares(errors: Sequence[Array]) -> Array:
    return np.array([np.sum(error**2) for error in errors])


def window_rmse(errors: Sequence[Array]) -> Array:
    return np.array([np.sqrt(np.mean(error**2)) for error in errors])


def owners_of(space: Space) -> dict[str, Parameter]:
    """Return the parameter that sets each quantity, by the quantity's name."""
    return {target: parameter for parameter in space.parameters for target in parameter.targets}

"""Windows of a log whose base floats, and their errors in a replay.

An error has a column for each joint, then three for the base's turn, and three for its travel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array
from adr.logs.log import Log, no_samples
from adr.logs.mapping import ACCELEROMETER
from adr.sim.model.robot import Robot
from adr.sim.state import BodyState
from adr.sysid.floating.base_motion import BaseMotion, rotation_vectors
from adr.sysid.floating.odometry import base_from_legs
from adr.sysid.replay import Simulator, at_samples, bounded
from adr.sysid.smoothing import SmoothedMotion
from adr.sysid.windows import Stepping, Window, cut_log, window_length, with_motion

_MIN_SAMPLES = 4
_WALK, _TOSS = 0.1, 1.5  # The lengths that a fit takes for a walk and for an object, in s
TURN, TRAVEL = slice(-6, -3), slice(-3, None)
JOINTS = slice(None, -6)
_RUNS_AT_ONCE = 1024
_FEW_STARTS = 8
_LAG_STEP = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatingWindow(Window):
    """A window with the motion of the base since its start, in the world's axes.

    A free object has no joints, and its own position is what is `measured`.
    """

    base: BodyState
    turn: Array = field(default_factory=no_samples)  # A rotation matrix for each sample
    travel: Array = field(default_factory=no_samples)
    """From motion capture. Else from the accelerometer, beyond what the first velocity gives."""
    travel_per_lag: Array | float = 0.0  # What each second by which the accelerometer is late adds
    is_tracked: bool = False

    @property
    def joint_count(self) -> int:
        return int(self.command.shape[1])

    def with_other_start(self, offset: Array) -> "FloatingWindow":
        """`offset`: the height, two tilts, the velocity, the spin, that lag, the joints' speeds."""
        base = self.base
        moved = BodyState(
            base.position + np.array([0, 0, offset[0]]),
            Rotation.from_rotvec([*offset[1:3], 0]).as_matrix() @ base.rotation,
            base.velocity + offset[3:6],
            base.spin + offset[6:9],
        )
        speeds, travel = self.lead_velocity + offset[10:], offset[9] * self.travel_per_lag
        return replace(self, base=moved, lead_velocity=speeds, travel=self.travel + travel)

    def without_log(self) -> Window:
        return Window(
            **{each.name: getattr(self, each.name) for each in fields(Window)}
        ).without_log()


def cut_floating_windows(
    robot: Robot, logs: Sequence[Log], simulator: Stepping, length: float
) -> list[FloatingWindow]:
    length = window_length(logs, simulator, length)
    return [window for log in logs for window in _cut(robot, log, simulator, length)]


def windows_to_fit(robot: Robot, logs: Sequence[Log], simulator: Stepping) -> list[FloatingWindow]:
    """A walk is cut short, as its starts are unsure. A toss starts in flight, and stays whole."""
    length = _WALK if robot.movable_joints else _TOSS
    return cut_floating_windows(robot, logs, simulator, length)


def usable_windows(windows: Sequence[FloatingWindow]) -> list[FloatingWindow]:
    return [window for window in with_motion(windows) if len(window.measured) >= _MIN_SAMPLES]


def floating_errors(
    simulator: Simulator, windows: Sequence[FloatingWindow], values: Array
) -> list[Array]:
    """Replay each window at its row of `values`, or all at one row."""
    values = np.broadcast_to(values, (len(windows), values.shape[-1]))
    errors: list[Array] = []
    for first in range(0, len(windows), _RUNS_AT_ONCE):
        batch = slice(first, first + _RUNS_AT_ONCE)
        paths = simulator.simulate(windows[batch], values[batch])
        runs = np.dstack([paths.position, paths.base])
        errors += (
            _error(window, run, simulator.time_step)
            for window, run in zip(windows[batch], runs, strict=True)
        )
    return errors


def _cut(robot: Robot, log: Log, simulator: Stepping, length: float) -> list[FloatingWindow]:
    base, joints = BaseMotion(log), SmoothedMotion(log.time, log.position, has_impacts=True)
    windows = list(cut_log(log, simulator, length, joints))
    starts = np.array([window.start for window in windows])
    position, velocity = base_from_legs(robot, base, joints, starts, log.time[[0, -1]])
    if base.is_tracked:
        from_legs, position, velocity = position, base.position(starts), base.velocity(starts)
        # Markers are seldom placed to the millimeter, while legs mostly stand on the floor.
        lift = np.median(from_legs - position, axis=0) * [0, 0, 1] * (len(starts) > _FEW_STARTS)
        position = position + lift * bool(robot.movable_joints)
    states = BodyState(position, base.rotation(starts), velocity, base.spin(starts))

    # For each sample, the index of its window and that window's start
    counts = [len(window.measured) for window in windows]
    own = np.repeat(np.arange(len(windows)), counts)
    turn = base.rotation(log.time) @ states.rotation[own].mT
    travel: Array = np.empty((len(own), 0))
    per_lag: Array = np.zeros((len(own), 1))
    if base.is_tracked:
        travel = base.position(log.time) - base.position(starts)[own]
    elif base.has(ACCELEROMETER):
        travel, earlier, later = (
            _beyond_first_velocity(base, log.time + lag, starts[own] + lag)
            for lag in (0, -_LAG_STEP, _LAG_STEP)
        )
        per_lag = (later - earlier) / (2 * _LAG_STEP)
    measured = log.position if robot.movable_joints else base.position(log.time)
    turns, travels, per_lags, positions = (
        np.split(each, np.cumsum(counts)[:-1]) for each in (turn, travel, per_lag, measured)
    )
    return [
        FloatingWindow(
            **vars(replace(window, base=states[index], measured=positions[index])),
            turn=turns[index],
            travel=travels[index],
            travel_per_lag=per_lags[index],
            is_tracked=base.is_tracked,
        )
        for index, window in enumerate(windows)
    ]


def _beyond_first_velocity(base: BaseMotion, time: Array, start: Array) -> Array:
    velocity, position = base.dead_reckoning(start)
    return np.asarray(base.dead_reckoning(time)[1] - position - velocity * (time - start)[:, None])


def _error(window: FloatingWindow, run: Array, time_step: float) -> Array:
    joints, position, rotation = np.split(at_samples(window, run[None])[0], [-12, -9], axis=1)
    start = window.base
    turn = rotation.reshape(-1, 3, 3) @ start.rotation.T
    travel = position - start.position
    if not window.is_tracked:
        travel -= start.velocity * time_step * window.sample_steps[:, None]
    parts = [
        joints - window.measured[:, : window.joint_count],
        rotation_vectors(turn @ window.turn.mT),
        travel - window.travel if window.travel.size else 0 * travel,
    ]
    return bounded(np.hstack(parts))

"""The stand-in's excitation: a rest, which shows its sensors, and then a sweep or a file's rows."""

from pathlib import Path

import numpy as np

from adr.config import Config
from adr.config.channels import channels_of
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.core.files import read_file
from adr.core.measurements import LogFile
from adr.logs.log import Signal
from adr.logs.reader import read_files
from adr.robot.program import LOG_PERIOD
from adr.sim.model.kinematics import rest_pose
from adr.sim.model.rig import Rig
from adr.tasks.task import Senses, Task, setup_of

_REST_SECONDS = 3.0
_MAX_SECONDS = 600.0
_ROUNDING = 1e-6  # How far off a time in a file may be, in seconds.
_MIN_HZ, _MAX_HZ = 0.5, 3.0
_PRISMATIC_CORNER_HZ = 2.2
"""Slower swings are weaker for a prismatic joint, which nothing brings back if it runs off."""
_BURST_SECONDS = 5.4  # At a steady amplitude, friction would look like delay.


def resting_pose(task: Task, rig: Rig) -> Array:
    """Return a start of the task for a servo, and otherwise the pose with all joints at zero."""
    rest = rest_pose(rig.robot)
    if rig.control != "position":
        return rest
    return np.broadcast_to(task.start(np.random.default_rng(0)).position, rest.shape).astype(float)


def sweep(config: Config, seconds: float) -> Array:
    """Return the task's commands for a chirp: actions that swing ever faster, and then slower."""
    shortest = _REST_SECONDS + 1
    if not shortest <= seconds <= _MAX_SECONDS:
        raise InputError(f"a log lasts {shortest:g} to {_MAX_SECONDS:g} s, not {seconds:g}.")
    task, simulation = config.require_task("a stand-in robot")
    rig = simulation.model.rig
    time = np.arange(0, seconds - _REST_SECONDS, LOG_PERIOD)[:, None]
    pose = np.tile(resting_pose(task, rig), (len(time), 1))
    actions = setup_of(task).actions or pose.shape[1]
    # Each action starts at another point of the sweep.
    progress = (time / time[-1] + np.arange(actions) / actions) % 1
    triangle = 1 - np.abs(1 - 2 * progress)
    frequency = _MIN_HZ * (_MAX_HZ / _MIN_HZ) ** triangle
    amplitude = np.sin(np.pi * time / _BURST_SECONDS) ** 2
    if any(joint.kind == "prismatic" for joint in rig.robot.movable_joints):
        amplitude = amplitude * np.minimum(frequency / _PRISMATIC_CORNER_HZ, 1)
    action = amplitude * np.sin(2 * np.pi * LOG_PERIOD * np.cumsum(frequency, axis=0))
    sensors = {name: np.zeros((len(time), len(axes))) for name, axes in rig.sensors.items()}
    goal = np.tile(np.ravel(task.start(np.random.default_rng(0)).goal), (len(time), 1))
    at_rest = Senses(pose, 0 * pose, sensors, np.zeros(len(time)), goal)
    return _prepend_rest(task.command(action, at_rest), task, rig)


def from_file(config: Config, path: Path) -> Array:
    """Return the commands in a file that `adr excite` wrote. Each command holds until the next."""
    task, simulation = config.require_task("a stand-in robot")
    rig = simulation.model.rig
    file = LogFile(str(path), read_file(path))
    log, *later = read_files([file], channels_of(rig, config.space), {})
    if later:
        raise InputError(f"{path}: holds several episodes, and the stand-in plays one.")
    joints = rig.robot.joint_names
    driven = {joints.index(name): f"{name}.command" for name in joints if name not in rig.passive}
    if not all(name in log.signals and len(log.signals[name].time) > 1 for name in driven.values()):
        raise InputError(
            f"{path}: needs two or more rows of numbers under time, {', '.join(driven.values())}, "
            "as from adr excite."
        )
    signals = {column: log.signals[name] for column, name in driven.items()}
    start = max(signal.time[0] for signal in signals.values())
    seconds = max(signal.time[-1] for signal in signals.values()) - start
    if seconds > _MAX_SECONDS:
        raise InputError(f"{path}: lasts {seconds:g} s, and the most is {_MAX_SECONDS:g}.")
    ticks = np.arange(0, seconds + LOG_PERIOD / 2, LOG_PERIOD)
    commands = np.zeros((len(ticks), len(joints)))
    for column, signal in signals.items():
        commands[:, column] = Signal(signal.time - start, signal.values).held_at(ticks + _ROUNDING)
    return _prepend_rest(commands, task, rig)


def _prepend_rest(commands: Array, task: Task, rig: Rig) -> Array:
    idle = resting_pose(task, rig) if rig.control == "position" else np.zeros(commands.shape[1])
    return np.vstack([np.tile(idle, (round(_REST_SECONDS / LOG_PERIOD), 1)), commands])

"""The stand-in's excitation: a rest, which shows its sensors, and then a sweep or a file's rows."""

from pathlib import Path

import numpy as np

from adr.config import Config
from adr.config.channels import channels
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.core.files import read_file
from adr.core.measurements import LogFile
from adr.logs.reader import read_log
from adr.robot.program import LOG_PERIOD
from adr.sim.model.kinematics import rest_pose
from adr.sim.model.rig import Rig
from adr.tasks.task import Senses, Setup, Task

REST_SECONDS, _LONGEST = 3.0, 600.0
_ROUNDING = 1e-6
"""In seconds: how far off a time in a file may be."""
_LOWEST, _HIGHEST = 0.5, 3.0
_SLIDES_FULLY_FROM = 2.2
"""In Hz. Nothing brings a sliding joint back, so slower swings are weaker, or it would run off."""
_BURST_SECONDS = 5.4
"""Under a steady strength, friction would look like delay."""


def resting_pose(task: Task, rig: Rig) -> Array:
    """A servo holds a start of the task. Other robots rest where their joints are at zero."""
    rest = rest_pose(rig.robot)
    if rig.control != "position":
        return rest
    return np.broadcast_to(task.start(np.random.default_rng(0)).position, rest.shape).astype(float)


def sweep(config: Config, seconds: float) -> Array:
    """Return what the task commands for actions that swing ever faster, and then slower again."""
    if not REST_SECONDS + 1 <= seconds <= _LONGEST:
        raise InputError(f"a log lasts {REST_SECONDS + 1:g} to {_LONGEST:g} s, not {seconds:g}.")
    task, simulation = config.require_task("a stand-in robot")
    rig = simulation.model.rig
    time = np.arange(0, seconds - REST_SECONDS, LOG_PERIOD)[:, None]
    pose = np.tile(resting_pose(task, rig), (len(time), 1))
    actions = getattr(task, "setup", Setup()).actions or pose.shape[1]
    height = 1 - np.abs(1 - 2 * ((time / time[-1] + np.arange(actions) / actions) % 1))
    frequency = _LOWEST * (_HIGHEST / _LOWEST) ** height
    bursts = np.sin(np.pi * time / _BURST_SECONDS) ** 2
    slides = any(joint.kind == "prismatic" for joint in rig.robot.movable_joints)
    strength = bursts * np.minimum(frequency / _SLIDES_FULLY_FROM, 1) ** slides
    action = strength * np.sin(2 * np.pi * LOG_PERIOD * np.cumsum(frequency, axis=0))
    sensors = {name: np.zeros((len(time), len(axes))) for name, axes in rig.sensors.items()}
    goal = np.tile(np.ravel(task.start(np.random.default_rng(0)).goal), (len(time), 1))
    at_rest = Senses(pose, 0 * pose, sensors, np.zeros(len(time)), goal)
    return _after_a_rest(task.command(action, at_rest), task, rig)


def from_file(config: Config, path: Path) -> Array:
    """Read what `adr excite` writes. Each command holds until the next."""
    task, simulation = config.require_task("a stand-in robot")
    rig = simulation.model.rig
    file = LogFile(str(path), read_file(path))
    log = read_log(file, channels(rig, config.space), {}, rig.control)
    joints = [joint.name for joint in rig.robot.movable_joints]
    driven = {joints.index(name): f"{name}.command" for name in joints if name not in rig.passive}
    if not all(name in log.signals and len(log.signals[name].time) > 1 for name in driven.values()):
        raise InputError(
            f"{path}: needs two or more rows of numbers under time, {', '.join(driven.values())}, "
            "as from adr excite."
        )
    signals = {column: log.signals[name] for column, name in driven.items()}
    first = max(each.time[0] for each in signals.values())
    if (seconds := max(each.time[-1] for each in signals.values()) - first) > _LONGEST:
        raise InputError(f"{path}: lasts {seconds:g} s, and the most is {_LONGEST:g}.")
    ticks = np.arange(0, seconds + LOG_PERIOD / 2, LOG_PERIOD)
    commands = np.zeros((len(ticks), len(joints)))
    for column, signal in signals.items():
        latest = np.searchsorted(signal.time - first, ticks + _ROUNDING, side="right") - 1
        commands[:, column] = signal.values[latest]
    return _after_a_rest(commands, task, rig)


def _after_a_rest(commands: Array, task: Task, rig: Rig) -> Array:
    idle = resting_pose(task, rig) * (rig.control == "position")
    return np.vstack([np.tile(idle, (round(REST_SECONDS / LOG_PERIOD), 1)), commands])

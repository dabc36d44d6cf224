"""Compares logs with a config's simulated robot: joins the log reader, PyBullet and the fit."""

from contextlib import closing

import numpy as np

from adr.calibrate.fit import Fit, Progress, fit
from adr.calibrate.replay import WINDOW, cut_windows, position_rmse
from adr.config import Config
from adr.errors import InputError
from adr.logs.log import Log
from adr.logs.reader import read_log
from adr.measurements import Logs
from adr.sim.names import quantity_of
from adr.sim.playback import Playback


def read_logs(config: Config, logs: Logs) -> list[Log]:
    """Read logs of the config's robot. A file that is given twice counts once."""
    joints = config.require_simulation("a log").urdf.robot.movable_joints
    if not logs.files:
        raise InputError("no log was given.")
    names = [joint.name for joint in joints]
    revolute = [joint.kind == "revolute" for joint in joints]
    # A channel that these logs map is no longer the config's to map.
    taken = logs.columns.values()
    kept = {header: channel for header, channel in config.columns.items() if channel not in taken}
    mapping = kept | dict(logs.columns)
    distinct = {file.digest(): file for file in logs.files}
    read = [read_log(file, names, revolute, mapping) for file in distinct.values()]
    for header, channel in logs.columns.items():
        if not any(header in log.columns for log in read):
            raise InputError(
                f'{logs}: no column "{header}" to read as {channel}. Check its spelling.'
            )
    return read


def position_unit(config: Config) -> str:
    joints = config.require_simulation("a position").urdf.robot.movable_joints
    units = {"rad" if joint.kind == "revolute" else "m" for joint in joints}
    return " or ".join(sorted(units, reverse=True))


def replay_error(config: Config, logs: Logs, window: float = WINDOW) -> float:
    """Return the position RMSE at the nominal values."""
    with closing(_playback(config, "a replay")) as playback:
        windows = cut_windows(read_logs(config, logs), playback, window)
        error = position_rmse(playback, windows, config.space.nominal)
    if not np.isfinite(error):
        raise InputError(f"{config.source}: the simulation diverged on {logs}. Try adr check.")
    return error


def fit_logs(config: Config, logs: Logs, progress: Progress) -> Fit:
    """Fit every parameter that changes the motion."""
    model = config.require_simulation("a fit").model
    free = np.array(
        [quantity_of(name, model.rig).fitted for name in config.space.names], dtype=bool
    )
    if not free.any():
        raise InputError(
            f"{config.source}: no parameter changes the motion in a way that a log can tell. "
            "List some under parameters, with limits."
        )
    with closing(_playback(config, "a fit")) as playback:
        windows = cut_windows(read_logs(config, logs), playback, WINDOW)
        return fit(playback, windows, config.space, free, config.seed, progress)


def _playback(config: Config, purpose: str) -> Playback:
    model = config.require_simulation(purpose).model
    if model.rig.free_bodies:
        raise InputError(
            f"{config.source}: {purpose} needs a fixed base and no objects, since a log does not "
            "say where they were. Record the robot on a stand, and use robot.base: fixed."
        )
    return Playback(model)

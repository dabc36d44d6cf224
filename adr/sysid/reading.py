"""Reads logs as those of a config's robot."""

from dataclasses import dataclass

import numpy as np

from adr.config import Config
from adr.config.channels import channels, logged_joints, settings
from adr.core.arrays import Images
from adr.core.errors import InputError
from adr.core.measurements import LogFiles
from adr.logs.alignment import check_sampling, motions, require
from adr.logs.columns import Target
from adr.logs.formats.images import holds_frames, read_frames
from adr.logs.log import Log
from adr.logs.reader import join_commands, read_log
from adr.logs.recordings import Motion


@dataclass(frozen=True)
class Recorded:
    logs: list[Log]
    motions: list[Motion]
    """Of the logs that have commands and positions. The others can only be of a robot at rest."""
    columns: dict[str, str]
    """The part of the mapping that these logs have headers for."""
    frames: Images | None = None
    """A camera's, which come without logs."""


def read_logs(config: Config, logs: LogFiles) -> Recorded:
    """A file that is given twice counts once."""
    if not logs.files:
        raise InputError("no log was given.")
    rig = config.simulation.model.rig if config.simulation else None
    if pictures := [file.name for file in logs.files if holds_frames(file)]:
        if rig is None or rig.camera is None:
            raise InputError(
                f"{pictures[0]}: this binary file is a picture or an array, and the task has no "
                "camera. Save a log as CSV."
            )
        if len(pictures) < len(logs.files):
            raise InputError(f"{pictures[0]}: send a camera's frames apart from logs of motion.")
        frames = [read_frames(file, rig.camera.size) for file in logs.files]
        return Recorded([], [], {}, np.concatenate(frames))
    # A channel that these logs map is no longer the config's to map.
    taken = {Target.parse(text).channel for text in logs.columns.values()}
    mapping = {
        header: text
        for header, text in config.columns.items()
        if Target.parse(text).channel not in taken
    } | dict(logs.columns)
    known, control = channels(rig, config.space), rig.control if rig else "torque"
    distinct = {file.digest(): file for file in logs.files}
    read = join_commands([read_log(file, known, mapping, control) for file in distinct.values()])
    used = {key: text for key, text in mapping.items() if any(key in log.keys for log in read)}
    for header in logs.columns.keys() - used.keys():
        raise InputError(
            f'{logs}: no column "{header}" to read as {mapping[header]}. Check its spelling.'
        )

    moved: list[Motion] = []
    for log in read:
        sensed = [name for name in log.signals if "." not in name or name.endswith(".position")]
        if rig is not None and (log.has("command") or not sensed):
            moved += motions(log, logged_joints(rig), control, settings(rig))
        else:
            require(log, sensed or list(known)[:1])
            check_sampling(log, log.signals[sensed[0]])
    for motion in moved:
        for name in motion.settings.keys() ^ moved[0].settings.keys():
            raise InputError(f"only one of {moved[0].name} and {motion.name} gives {name}.")
    return Recorded(read, moved, used)


def require_motion(config: Config, recorded: Recorded) -> None:
    joints = logged_joints(config.require_simulation("a replay").model.rig)
    if recorded.frames is not None:
        raise InputError("these are a camera's frames, and this needs a log of motion.")
    for log in recorded.logs:
        require(log, [f"{joint.name}.command" for joint in joints if not joint.passive])


def position_unit(config: Config) -> str:
    joints = config.require_simulation("a position").urdf.robot.movable_joints
    units = {"rad" if joint.kind == "revolute" else "m" for joint in joints}
    return " or ".join(sorted(units, reverse=True))

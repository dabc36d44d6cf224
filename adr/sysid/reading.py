"""Reads the files of a measurement for a config's robot: logs, or a camera's frames."""

from collections.abc import Sequence

import numpy as np

from adr.config import Config
from adr.config.channels import channel_units, loggable_parameters, logged_joints
from adr.core.arrays import Images
from adr.core.errors import InputError
from adr.core.measurements import LogFiles
from adr.logs.alignment import align, check_sampling, require_channels
from adr.logs.columns import Channels, Target
from adr.logs.formats.images import decode_frames, is_image
from adr.logs.log import Log
from adr.logs.reader import join_commands, read_log
from adr.sim.model.rig import Rig


def read_logs(config: Config, files: LogFiles) -> list[Log]:
    """Read logs, and align those that have commands. A file that is given twice counts once."""
    if not files.files:
        raise InputError("no log was given.")
    if holds_frames(files):
        read_frames(config, files)  # A fault of the frames themselves is the more useful message.
        raise InputError("these are a camera's frames, and this needs a log of motion.")
    rig = config.simulation.model.rig if config.simulation else None
    known_channels = channel_units(rig, config.space)
    control = rig.control if rig else "torque"
    mapping = _column_mapping(config, files)
    distinct = {file.digest(): file for file in files.files}.values()
    unaligned = join_commands(
        [read_log(file, known_channels, mapping, control) for file in distinct]
    )
    if unused := files.columns.keys() - used_columns(config, files, unaligned).keys():
        header = unused.pop()
        raise InputError(
            f'{files}: no column "{header}" to read as {mapping[header]}. Check its spelling.'
        )
    logs = [segment for log in unaligned for segment in _segments(log, rig, known_channels)]
    aligned = [log for log in logs if log.aligned]
    for log in aligned:
        if names := log.settings.keys() ^ aligned[0].settings.keys():
            raise InputError(f"only one of {aligned[0].name} and {log.name} gives {names.pop()}.")
    return logs


def read_motion_logs(config: Config, files: LogFiles) -> list[Log]:
    """Read logs that must all have commands and positions, as a replay needs."""
    logs = read_logs(config, files)
    joints = logged_joints(config.require_rig("a replay"))
    for log in logs:
        require_channels(log, [f"{joint.name}.command" for joint in joints if not joint.passive])
    return [log for log in logs if log.aligned]


def holds_frames(files: LogFiles) -> bool:
    return any(map(is_image, files.files))


def read_frames(config: Config, files: LogFiles) -> Images:
    """Read the frames of the task's camera, shaped (frames, height, width, 3)."""
    images = [file.name for file in files.files if is_image(file)]
    camera = config.simulation.model.rig.camera if config.simulation else None
    if camera is None:
        raise InputError(
            f"{images[0]}: this binary file is a picture or an array, and the task has no "
            "camera. Save a log as CSV."
        )
    if len(images) < len(files.files):
        raise InputError(f"{images[0]}: send a camera's frames apart from logs of motion.")
    return np.concatenate([decode_frames(file, camera.size) for file in files.files])


def check_files(config: Config, files: LogFiles) -> dict[str, str]:
    """Refuse logs or frames that cannot be read. Return the column mapping that they use."""
    if holds_frames(files):
        read_frames(config, files)
        return {}
    return used_columns(config, files, read_logs(config, files))


def used_columns(config: Config, files: LogFiles, logs: Sequence[Log]) -> dict[str, str]:
    """Return the entries of the config's and the files' column mappings that the logs use."""
    used = {key for log in logs for key in log.mapping_keys}
    return {key: target for key, target in _column_mapping(config, files).items() if key in used}


def position_unit(config: Config) -> str:
    """Return the unit of the joints' positions: `rad`, `m`, or `rad or m`."""
    joints = logged_joints(config.require_rig("a position"))
    return " or ".join(sorted({joint.unit for joint in joints}, reverse=True))


def _column_mapping(config: Config, files: LogFiles) -> dict[str, str]:
    """Merge the two mappings. A channel that the files map is no longer the config's to map."""
    taken = {Target.parse(target).channel for target in files.columns.values()}
    from_config = {
        header: target
        for header, target in config.columns.items()
        if Target.parse(target).channel not in taken
    }
    return from_config | dict(files.columns)


def _segments(log: Log, rig: Rig | None, known_channels: Channels) -> list[Log]:
    """Align a log of motion. A log of sensors alone is only checked."""
    sensors = [name for name in log.signals if "." not in name or name.endswith(".position")]
    if rig is not None and (log.has("command") or not sensors):
        return align(log, logged_joints(rig), rig.control, loggable_parameters(rig))
    require_channels(log, sensors or list(known_channels)[:1])
    check_sampling(log, log.signals[sensors[0]])
    return [log]

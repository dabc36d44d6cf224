"""Reads the files of a measurement for a config's robot: logs, or a camera's frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adr.config import Config
from adr.config.channels import channels_of, loggable_parameters, logged_joints, position_columns
from adr.core.arrays import Images
from adr.core.errors import InputError, join_names, suggest
from adr.core.measurements import LogFiles
from adr.logs.alignment import MIN_SAMPLES, align, check_sampling, require_channels
from adr.logs.formats.images import decode_frames, is_image
from adr.logs.identity import reading_digest, recording_digests
from adr.logs.log import Log, notes_of
from adr.logs.mapping import Channels, merge_mappings
from adr.logs.reader import read_files
from adr.sim.model.rig import Rig

_MIN_MOTION = 0.1  # rad or m


@dataclass(frozen=True)
class Contents:
    """What reading a measurement's files has shown, as a run stores it."""

    columns: dict[str, str] = field(default_factory=dict)  # The mapping's entries that were used
    notes: list[str] = field(default_factory=list)
    recordings: list[list[str]] = field(default_factory=list)
    """The digests that identify each recording: of its positions, and of the files with them."""
    reading: str = ""  # The digest of all that was read


def read_logs(config: Config, files: LogFiles) -> list[Log]:
    """Read logs, and align those that have commands. One that is given twice counts once."""
    if not files.files:
        raise InputError("no log was given.")
    if holds_frames(files):
        read_frames(config, files)  # A fault of the frames themselves is the more useful message.
        raise InputError("these are a camera's frames, and this needs a log of motion.")
    rig = config.simulation.model.rig if config.simulation else None
    channels = channels_of(rig, config.space)
    mapping = merge_mappings(config.columns, files.columns, channels)
    recordings = read_files(files.files, channels, mapping)
    if unused := files.columns.keys() - used_columns(config, files, recordings).keys():
        key = min(unused)
        headers = dict.fromkeys(header for log in recordings for header in log.headers)
        raise InputError(
            f'{files}: no column "{key}" to read as {mapping[key]}. '
            + suggest(key.rpartition(":")[2], headers, "Columns")
        )
    logs = _segments_of(_distinct(recordings), rig, channels)
    aligned = [log for log in logs if log.aligned]
    for log in aligned:
        if names := log.settings.keys() ^ aligned[0].settings.keys():
            raise InputError(f"only one of {aligned[0].name} and {log.name} gives {names.pop()}.")
    return logs


def read_motion_logs(config: Config, files: LogFiles) -> list[Log]:
    """Read logs that must all have commands and positions, as a replay needs."""
    joints = logged_joints(config.require_rig("a replay"))
    logs = read_logs(config, files)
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


def describe_files(config: Config, files: LogFiles) -> Contents:
    """Refuse logs or frames that cannot be read, and otherwise say what they hold."""
    if holds_frames(files):
        read_frames(config, files)
        return Contents()
    return contents_of(config, files, read_logs(config, files))


def contents_of(config: Config, files: LogFiles, logs: Sequence[Log]) -> Contents:
    whole = [log for log in logs if log.segment == 0]
    recordings = [[*recording_digests(log), *log.files] for log in whole]
    columns = used_columns(config, files, logs)
    return Contents(columns, notes_of(logs), recordings, reading_digest(whole))


def used_columns(config: Config, files: LogFiles, logs: Sequence[Log]) -> dict[str, str]:
    """Return the entries of the config's and the files' column mappings that the logs use."""
    used = {key for log in logs for key in log.mapping_keys}
    return {
        key: target for key, target in {**config.columns, **files.columns}.items() if key in used
    }


def position_unit(config: Config) -> str:
    """Return the unit of the joints' positions: `rad`, `m`, or `rad or m`."""
    columns = position_columns(config.require_rig("a position"))
    return " or ".join(sorted({column.unit for column in columns}, reverse=True))


def _distinct(recordings: Sequence[Log]) -> list[Log]:
    first: dict[str, Log] = {}
    for log in recordings:
        first.setdefault(reading_digest([log]), log)
    return list(first.values())


def _segments_of(recordings: Sequence[Log], rig: Rig | None, channels: Channels) -> list[Log]:
    """An episode that is too short is left out, if its file has a longer one."""
    is_short = {
        log: max(len(each.time) for each in log.signals.values()) < MIN_SAMPLES
        for log in recordings
        if log.episode and log.signals
    }
    short = Counter(log.name for log in is_short if is_short[log])
    has_long = {log.name for log in is_short if not is_short[log]}
    logs = []
    for log in recordings:
        if log.name in has_long and is_short.get(log, True):
            continue
        if short[log.name]:
            note = f"left out {short[log.name]} episodes of under {MIN_SAMPLES} samples."
            log = replace(log, notes=[*log.notes, note])
        logs += _segments(log, rig, channels)
    return logs


def _segments(log: Log, rig: Rig | None, channels: Channels) -> list[Log]:
    """Align a log of motion. A log of sensors alone is only checked."""
    sensors = [name for name in log.signals if "." not in name or name.endswith(".position")]
    meant_to_move = log.has("command") or any(name.endswith(".command") for name in log.empty)
    if rig is not None and rig.robot.floating and len(rig.passive) == rig.joint_count:
        meant_to_move = True  # It is thrown or dropped.
    if rig is not None and (meant_to_move or not sensors):
        return align(log, logged_joints(rig), rig.control, loggable_parameters(rig))
    require_channels(log, sensors or list(channels.units)[:1])
    check_sampling(log, log.signals[sensors[0]])
    positions = [log.signals[name].values for name in sensors if name.endswith(".position")]
    if rig is not None and any(np.ptp(values) > _MIN_MOTION for values in positions):
        note = (
            "it has no commands, so its motion is not used, and only its rest is. "
            f"If a column holds them, map it with --column. Columns: {join_names(log.headers, 12)}."
        )
        log = replace(log, notes=[*log.notes, note])
    return [log]

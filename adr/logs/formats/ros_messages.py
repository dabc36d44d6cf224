"""Flattens ROS messages of any type into named numbers, and says which channels those mean."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

TRAJECTORY = "JointTrajectory"
_READ_WITHOUT_MAPPING = re.compile(
    rf"(Dynamic)?JointState|Imu|Float(32|64)(MultiArray)?|{TRAJECTORY}(ControllerState)?"
)
_COMMAND_TOPIC = re.compile("command|cmd|desired|target|goal|setpoint|reference", re.IGNORECASE)
_NAME_FIELDS = ("name", "names", "joint_names", "joint_name")
_SKIPPED_FIELDS = ("header", "layout", "__msgtype__", *_NAME_FIELDS)
_MAX_ARRAY = 256  # Anything longer is a picture or a scan.
_IMU = {"angular_velocity": "gyro", "linear_acceleration": "accelerometer"}
_QUANTITIES = {
    **dict.fromkeys(("position", "positions", "current_pos"), "position"),
    **dict.fromkeys(("velocity", "velocities"), "velocity"),
    **dict.fromkeys(("effort", "efforts", "torque"), "torque"),
}
# Where several topics give a channel, the lowest rank wins. What a controller sent on beats what
# it was asked for, and a driver's own reading beats a controller's copy.
_FEEDBACK_RANKS = {"": 0, "interface_values": 1, "feedback": 2, "actual": 3}
_COMMAND_RANKS = {"output": 1, "reference": 2, "desired": 3}
_TRAJECTORY_RANK = 4


def is_read_without_mapping(message_type: str) -> bool:
    return bool(_READ_WITHOUT_MAPPING.fullmatch(message_type.rpartition("/")[2]))


def is_command_topic(topic: str) -> bool:
    return bool(_COMMAND_TOPIC.search(topic.rpartition(".")[0] or topic))


def stamp_of(message: Any) -> float:
    """Return a message's own time in seconds, or 0 if it has none."""
    stamp = getattr(getattr(message, "header", None), "stamp", None) or getattr(message, "stamp", 0)
    return seconds(stamp) if hasattr(stamp, "nanosec") else 0.0


def seconds(time: Any) -> float:
    return float(time.sec + time.nanosec / 1e9)


def numbers_in(
    message: Any, joint: str = "", path: str = "", names: Sequence[str] = ()
) -> Iterator[tuple[str, str, float]]:
    """Yield each number of a message, with its joint if it has one, and its dotted path."""
    fields = vars(message)
    own = next((fields[name] for name in _NAME_FIELDS if name in fields), names)
    if isinstance(own, str):
        joint, own = own, ()
    if "interface_names" in fields:  # One joint of a `DynamicJointState`
        fields = dict(zip(fields["interface_names"], fields["values"].tolist(), strict=False))
    for name, value in fields.items():
        # By ROS's convention, a first covariance of −1 marks a field that is not measured.
        if name in _SKIPPED_FIELDS or fields.get(f"{name}_covariance", [0])[0] == -1:
            continue
        if not isinstance(value, np.ndarray | list):
            parts = [(joint, f"{path}{name}", value)]
        elif len(value) > _MAX_ARRAY or name.endswith("covariance"):
            continue
        else:
            items = value.tolist() if isinstance(value, np.ndarray) else value
            if own and (len(items) == len(own) or name in _QUANTITIES):
                parts = [
                    (each, f"{path}{name}", item) for each, item in zip(own, items, strict=False)
                ]
            else:
                parts = [(joint, f"{path}{name}.{i}", item) for i, item in enumerate(items)]
        for part_joint, part_path, part in parts:
            if isinstance(part, float | int):
                if not math.isnan(part):  # A controller fills what it lacks with NaN.
                    yield part_joint, part_path, part
            elif hasattr(part, "__msgtype__"):
                yield from numbers_in(part, part_joint, f"{part_path}.", () if part_joint else own)


def joint_state_channel(joint: str, field: str, is_command: bool, control: str) -> str:
    """Return the channel that a field of a `JointState` means, or ""."""
    quantity = _QUANTITIES.get(field)
    if is_command or field == "goal_pos":
        return f"{joint}.command" if (quantity or "position") == control else ""
    return f"{joint}.{quantity}" if quantity else ""


def default_channel(topic: str, joint: str, path: str, control: str) -> tuple[str, int]:
    """Return the channel that a number means without a mapping, or "", and its rank."""
    part, _, field = path.rpartition(".")
    if part in _IMU:
        return f"{_IMU[part]}_{field}", 0
    if part == "orientation":
        return f"base.q{field}", 0
    if not joint or (field not in _QUANTITIES and field != "goal_pos"):
        return "", 0
    if part == "points":
        return joint_state_channel(joint, field, True, control), _TRAJECTORY_RANK
    if part in _COMMAND_RANKS:
        return joint_state_channel(joint, field, True, control), _COMMAND_RANKS[part]
    if part in _FEEDBACK_RANKS:
        is_command = not part and is_command_topic(topic)
        return joint_state_channel(joint, field, is_command, control), _FEEDBACK_RANKS[part]
    return "", 0

"""Finds the column of each joint, for a mapping of a whole vector such as `q=*.position`."""

import re
from collections.abc import Mapping, Sequence

from adr.core.errors import InputError, join_names
from adr.logs.mapping import Channels
from adr.logs.table import Field

_RANGE = re.compile(r"(?<![^._\[])(\d{1,6})-(\d{1,6})(?![^._\]])")


def find_elements(
    key: str, fields: Mapping[str, Sequence[Field]], channels: Channels, is_command: bool
) -> list[tuple[str, Field]]:
    """Return pairs of a joint and its field. `key` and the keys of `fields` are in lower case."""
    by_header = [
        (joint, field)
        for joint in channels.joints
        for header in named_headers(key, joint)
        for field in fields.get(header, ())
    ]
    if by_header or not (elements := _indexed(key, fields) or list(fields.get(key, ()))):
        return by_header
    if not _RANGE.search(key):
        named = [(_joint_called(field.joint, channels.joints), field) for field in elements]
        if by_name := [(joint, field) for joint, field in named if joint]:
            return by_name
    fitting = (each for each in channels.layouts(is_command) if len(each) == len(elements))
    joints = next(fitting, channels.joints)
    if len(elements) != len(joints):
        raise InputError(
            f'"{key}" has {len(elements)} values in a row, and the robot has {len(joints)} joints: '
            f"{join_names(joints, 12)}. Map them one by one, as in {elements[0].header}="
            f"{joints[0]}.position, or a part of them, as in {key}.0-{len(joints) - 1}=*.position."
        )
    return list(zip(joints, elements, strict=True))


def named_headers(key: str, joint: str) -> set[str]:
    """Return the headers by which a table could name one joint's element of a vector."""
    joint = joint.casefold()
    if "*" in key:
        return {key.replace("*", joint)}
    topic, slash, field = key.rpartition("/")
    around = {
        f"{one}{mark}{other}" for mark in "._/ " for one, other in ((key, joint), (joint, key))
    }
    return around | {f"{key}[{joint}]", f"{topic}{slash}{joint}.{field}"}


def index_pattern(key: str) -> re.Pattern[str]:
    """Return what matches the headers of a vector's elements, with the index as its group."""
    parts = _RANGE.sub("*", key).split("*", 1)
    if len(parts) == 2:
        return re.compile(rf"{re.escape(parts[0])}(\d{{1,6}}){re.escape(parts[1])}")
    # After a digit, an index needs a mark: column 12 is no element of column 1.
    mark = "[._ \\[]" + ("" if key[-1:].isdigit() else "?")
    return re.compile(rf"{re.escape(key)}{mark}(\d{{1,6}})\]?")


def _indexed(key: str, fields: Mapping[str, Sequence[Field]]) -> list[Field]:
    pattern, span = index_pattern(key), _RANGE.search(key)
    found = {
        field: int(match[1])
        for header, candidates in fields.items()
        if (match := pattern.fullmatch(header))
        and (not span or int(span[1]) <= int(match[1]) <= int(span[2]))
        for field in candidates
    }
    return sorted(found, key=found.__getitem__)


def _joint_called(name: str, joints: Sequence[str]) -> str:
    """Return the joint that a file's name for it contains, as `main_elbow.pos` does `elbow`."""

    def words(text: str) -> str:
        return "_{}_".format("_".join(re.findall(r"[^\W_]+", text.casefold())))

    contained = [joint for joint in joints if words(joint).replace("_joint_", "_") in words(name)]
    exact = [joint for joint in joints if words(joint) in words(name)]
    return max(exact or contained, key=len, default="") if name else ""

"""Plays `JointTrajectory` messages as ros2_control's trajectory controller does.

It moves from its present command to each point in turn: along a line, or along a cubic if the
points have velocities. A new message takes over at its stamp, or at once if that is 0 or past.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adr.core.arrays import Array
from adr.logs.formats.ros_messages import seconds
from adr.logs.table import check_size

_FIELDS = ("positions", "velocities", "effort")
_DENSE = 0.0101  # Seconds. Points this near are the controller's own ticks, and are held.
_PERIOD = 0.005

Sample = tuple[float, dict[tuple[str, str], float]]  # A time, and values by joint and field


class Plan(NamedTuple):
    """A message, with the time that its points count from, and that at which it takes over."""

    message: Any
    origin: float
    start: float


@dataclass(frozen=True)
class _Point:
    time: float
    values: dict[str, Array]  # By field

    def toward(self, other: "_Point", time: float) -> "_Point":
        span = other.time - self.time
        share = (time - self.time) / span
        values: dict[str, Array] = {
            name: self.values[name] + share * (end - self.values[name])
            for name, end in other.values.items()
            if name in self.values
        }
        if {"positions", "velocities"} <= other.values.keys() and "positions" in values:
            mean = (other.values["positions"] - self.values["positions"]) / span
            first = self.values.get("velocities", 0 * mean) - mean
            last = other.values["velocities"] - mean
            values["positions"] += span * share * (1 - share) * ((1 - share) * first - share * last)
            values["velocities"] = (
                mean + (1 - share) * (1 - 3 * share) * first + share * (3 * share - 2) * last
            )
        return _Point(time, values)


def play(
    messages: Sequence[Plan], until: float, position_at: Callable[[str, float], float]
) -> Iterator[Sample]:
    """Yield the commands that follow from messages.

    The first begins where `position_at` says that each joint is. One without joints stops all.
    """
    by_joints: dict[frozenset[str], list[Plan]] = {}
    for plan in sorted(messages, key=lambda plan: plan.start):
        names = frozenset(plan.message.joint_names)
        for joints in [names] if names else list(by_joints):
            by_joints.setdefault(joints, []).append(plan)
    samples = []
    for joints, own in by_joints.items():
        order = sorted(joints)
        ends = [plan.start for plan in own[1:]] + [math.inf]
        first = np.array([position_at(joint, own[0].start) for joint in order])
        present = None if np.isnan(first).any() else _Point(own[0].start, {"positions": first})
        for plan, end in zip(own, ends, strict=True):
            for present in _follow(present, plan.start, _points(plan, order), end, until):  # noqa: B020
                values = {
                    (joint, f"points.{name}"): value
                    for name, array in present.values.items()
                    for joint, value in zip(order, array.tolist(), strict=True)
                }
                samples.append((present.time, values))
                check_size(rows=len(samples))
    yield from sorted(samples, key=lambda sample: sample[0])


def _points(plan: Plan, order: list[str]) -> Iterator[_Point]:
    message = plan.message
    columns = [message.joint_names.index(joint) for joint in order if message.joint_names]
    for point in message.points if columns else ():
        arrays = {name: getattr(point, name) for name in _FIELDS}
        given = {name: array[columns] for name, array in arrays.items() if len(array) == len(order)}
        yield _Point(max(plan.origin + seconds(point.time_from_start), plan.start), given)


def _follow(
    present: _Point | None, start: float, points: Iterator[_Point], end: float, until: float
) -> Iterator[_Point]:
    """Yield the commands of one message, up to where the next takes over or the bag ends."""
    last = present and _Point(start, present.values)
    for point in points:
        if last and point.time - last.time > _DENSE:
            stop = min(point.time, end, until)
            check_size(rows=int((stop - last.time) / _PERIOD))
            for time in np.arange(last.time, stop - _PERIOD / 2, _PERIOD).tolist():
                # Each is held for a period, and so is the value in the middle of that.
                yield _Point(time, last.toward(point, time + _PERIOD / 2).values)
        if point.time > end + 1e-6:
            if last and last.time < end:
                yield last.toward(point, end)
            return
        yield point
        last = point

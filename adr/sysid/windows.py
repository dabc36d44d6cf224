"""Replays logs in short windows, each from the measured state.

Open-loop motion drifts from the log even with the right model. Short windows keep the error a
smooth function of the parameters, and confine a disturbance to the window that it falls in.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.logs.recordings import Excerpt, Motion, Trajectories
from adr.sysid.smoothing import SmoothedMotion, interpolate, moves

WINDOW = 0.5
"""The default length of a window, in seconds."""
_RUNS_AT_ONCE = 512
_DIVERGED = 1e3

Item = TypeVar("Item")


class Simulator(Protocol):
    time_step: float
    lead_steps: int
    """How many physics steps of the past the motors remember."""
    holds_position: bool
    """Whether commands are positions, so that before a log the robot was told to stay."""
    affects_replay: Mask
    """Which parameters can change a replay."""

    def simulate(self, excerpts: Sequence[Excerpt], values: Array) -> Trajectories:
        """Run excerpts of one length, each with its row of `values`."""


@dataclass(frozen=True)
class Window:
    log: str
    start: float
    """In seconds since the log's first sample."""
    excerpt: Excerpt
    sample_steps: Array
    """When each sample was taken, in physics steps since the window's start."""
    measured: Array
    """Shaped (samples, joints)."""
    doubt: Array
    """About how far off the start's positions and velocities may be, shaped (2, joints)."""

    @cached_property
    def motion(self) -> Array:
        """How far each joint moved: the RMS of its position about the mean."""
        spread: Array = self.measured.std(axis=0)
        return spread

    @cached_property
    def moves(self) -> Mask:
        return moves(self.measured)

    def first(self, share: float) -> "Window":
        """Return the beginning of the window, such as its first half."""
        excerpt, lead = self.excerpt, len(self.excerpt.position) - 1
        steps = math.ceil(share * (len(excerpt.command) - lead))
        end, kept = lead + steps, self.sample_steps <= steps
        return replace(
            self,
            excerpt=replace(excerpt, command=excerpt.command[:end], powered=excerpt.powered[:end]),
            sample_steps=self.sample_steps[kept],
            measured=self.measured[kept],
        )

    def nudged(self, change: Array) -> "Window":
        """Start from another state. `change` has positions and velocities, shaped (2, joints)."""
        excerpt = self.excerpt
        position, velocity = excerpt.position + change[0], excerpt.velocity + change[1]
        return replace(self, excerpt=replace(excerpt, position=position, velocity=velocity))


def cut_windows(motions: Sequence[Motion], simulator: Simulator, length: float) -> list[Window]:
    """Cut logs into consecutive windows of `length` seconds. A log's last one may be shorter."""
    step, lead = simulator.time_step, simulator.lead_steps
    if not step <= length < math.inf:
        raise InputError(f"a window must last at least {step:g} s, not {length:g}.")
    length = min(length, max(each.time[-1] - each.time[0] for each in motions) + step)
    edges = np.arange(-lead, math.ceil(length / step - 1e-9) + 1) * step
    windows = []
    for motion in motions:
        time, smoothed = motion.time, SmoothedMotion(motion.time, motion.position)
        idle = motion.position[0] * simulator.holds_position
        commands = _Held(motion.command_time, motion.command, idle, time[-1] + 2 * length)
        powered = _Held(motion.command_time, motion.powered, motion.powered[0], commands.end)
        _, firsts = np.unique(np.floor((time - time[0]) / length + 1e-9), return_index=True)
        for rows in np.split(np.arange(len(time)), firsts[1:]):
            start = float(time[rows[0]])
            excerpt = Excerpt(
                *smoothed.state(start + edges[: lead + 1]),
                commands.means(start + edges),
                powered.means(start + edges),
                motion.settings,
            )
            steps, measured = (time[rows] - start) / step, motion.position[rows]
            windows.append(Window(motion.name, start, excerpt, steps, measured, smoothed.doubt))
    return windows


def replay(simulator: Simulator, windows: Sequence[Window], candidates: Array) -> list[Array]:
    """Simulate every window with every row of `candidates`.

    Returns each window's simulated less measured positions, shaped (candidates, samples, joints).
    """
    count, errors = len(candidates), []
    for batch in _batches(windows, max(_RUNS_AT_ONCE // count, 1)):
        excerpts = [window.excerpt for window in batch for _ in range(count)]
        simulated = simulator.simulate(excerpts, np.tile(candidates, (len(batch), 1))).position
        for window, path in zip(batch, np.split(simulated, len(batch)), strict=True):
            before = np.clip(window.sample_steps.astype(int), 0, path.shape[1] - 2)
            share = (window.sample_steps - before)[:, None]
            error = (1 - share) * path[:, before] + share * path[:, before + 1] - window.measured
            errors.append(np.clip(np.nan_to_num(error, nan=_DIVERGED), -_DIVERGED, _DIVERGED))
    return errors


def errors_at(simulator: Simulator, windows: Sequence[Window], values: Array) -> list[Array]:
    """Return each window's errors, shaped (samples, joints)."""
    return [error[0] for error in replay(simulator, windows, values[None])]


def rmse(errors: Sequence[Array]) -> float:
    """Return the replay error over all samples and joints, unweighted, in rad or m."""
    return float(np.sqrt(np.mean(np.vstack(errors) ** 2)))


def diverged(errors: Sequence[Array]) -> bool:
    return any(np.abs(error).max() >= _DIVERGED for error in errors)


def subsample(items: Sequence[Item], most: int) -> list[Item]:
    picks = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(pick)] for pick in picks]


class _Held:
    """Values that each hold until the next, and are `idle` before the first."""

    def __init__(self, time: Array, values: Array, idle: Array, end: float) -> None:
        self.end = max(end, float(time[-1]) + 1)
        self._time, self._idle = np.r_[time, self.end], idle
        areas = (values - idle) * np.diff(self._time)[:, None]
        self._integral = np.cumsum(np.vstack([0 * idle, areas]), axis=0)

    def means(self, edges: Array) -> Array:
        areas = np.diff(interpolate(edges, self._time, self._integral), axis=0)
        means: Array = self._idle + areas / np.diff(edges)[:, None]
        return means


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[first : first + size] for first in range(0, len(items), size))

"""Replays logs in short windows, each from the measured state.

Open-loop motion drifts from the log even with the right model. Short windows keep the error a
smooth function of the parameters, and confine a disturbance to the window that it falls in.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import orth

from adr.arrays import Array
from adr.calibrate.smoothing import start_states
from adr.errors import InputError

WINDOW = 0.5
"""The default length of a window, in seconds."""
_NUDGES = (0.005, 0.05)
"""Of position and of velocity: about the doubt in a start state."""


class Recording(Protocol):
    @property
    def time(self) -> Array: ...
    @property
    def command(self) -> Array: ...
    @property
    def position(self) -> Array: ...


class Simulator(Protocol):
    time_step: float
    lead_steps: int
    """How many physics steps of earlier commands the motors remember."""
    holds_position: bool
    """Whether commands are positions, so that before a log the robot was told to stay."""

    def simulate(self, values: Array, position: Array, velocity: Array, commands: Array) -> Array:
        """Return positions shaped (runs, steps + 1, joints), the start included.

        `values` is (runs, parameters), the start state (runs, joints), and `commands`
        (runs, lead_steps + steps, joints).
        """


@dataclass(frozen=True)
class Window:
    position: Array
    velocity: Array
    commands: Array
    """The mean command in each physics step, the lead included."""
    sample_steps: Array
    """When each sample was taken, in physics steps since the window's start."""
    measured: Array
    """Shaped (samples, joints)."""

    @property
    def motion(self) -> float:
        """How far the robot moved: the RMS of the positions about their mean."""
        return float(np.sqrt(self.measured.var(axis=0).mean()))


def cut_windows(logs: Sequence[Recording], simulator: Simulator, length: float) -> list[Window]:
    """Cut logs into consecutive windows of `length` seconds. A log's last one may be shorter."""
    if not simulator.time_step <= length < math.inf:
        raise InputError(f"a window must last at least {simulator.time_step:g} s, not {length:g}.")
    length = min(length, max(log.time[-1] for log in logs) + simulator.time_step)
    steps = math.ceil(length / simulator.time_step - 1e-9)
    step_edges = np.arange(-simulator.lead_steps, steps + 1) * simulator.time_step
    windows = []
    for log in logs:
        numbers, firsts = np.unique(np.floor(log.time / length + 1e-9), return_index=True)
        # A window starts at its first sample, which may come late if the log has a gap.
        starts = np.maximum(numbers * length, log.time[firsts])
        states = zip(*start_states(log.time, log.position, starts), strict=True)
        samples = np.split(np.arange(len(log.time)), firsts[1:])
        commands = _mean_commands(log, starts[:, None] + step_edges, simulator.holds_position)
        for start, state, inside, command in zip(starts, states, samples, commands, strict=True):
            sample_steps = (log.time[inside] - start) / simulator.time_step
            windows.append(Window(*state, command, sample_steps, log.position[inside]))
    return windows


def replay(simulator: Simulator, windows: Sequence[Window], candidates: Array) -> list[Array]:
    """Simulate every window with every row of `candidates`, in one batch.

    Returns each window's simulated less measured positions, shaped (candidates, residuals).
    """
    count = len(candidates)
    simulated = simulator.simulate(
        np.tile(candidates, (len(windows), 1)),
        np.repeat([window.position for window in windows], count, axis=0),
        np.repeat([window.velocity for window in windows], count, axis=0),
        np.repeat([window.commands for window in windows], count, axis=0),
    )
    errors = []
    for window, path in zip(windows, np.split(simulated, len(windows)), strict=True):
        before = np.clip(window.sample_steps.astype(int), 0, path.shape[1] - 2)
        share = (window.sample_steps - before)[:, None]
        at_samples = (1 - share) * path[:, before] + share * path[:, before + 1]
        errors.append((at_samples - window.measured).reshape(count, -1))
    return errors


def start_effects(simulator: Simulator, windows: Sequence[Window], values: Array) -> list[Array]:
    """Return for each window the shapes of error that a slightly wrong start state would cause.

    They are orthonormal rows, shaped (shapes, residuals).
    """
    joints = len(windows[0].position)
    nudges = np.vstack([np.zeros(2 * joints), np.diag(np.repeat(_NUDGES, joints))])
    nudged = [
        replace(
            window,
            position=window.position + nudge[:joints],
            velocity=window.velocity + nudge[joints:],
        )
        for window in windows
        for nudge in nudges
    ]
    errors = replay(simulator, nudged, values[None])
    paths = (
        np.vstack(errors[first : first + len(nudges)])
        for first in range(0, len(errors), len(nudges))
    )
    return [orth(np.nan_to_num(path[1:] - path[0]).T, rcond=0.01).T for path in paths]


def position_rmse(simulator: Simulator, windows: Sequence[Window], values: Array) -> float:
    """Return the replay error over all samples and joints, unweighted, in rad or m."""
    return float(np.sqrt(np.mean(np.hstack(replay(simulator, windows, values[None])) ** 2)))


def _mean_commands(log: Recording, edges: Array, holds_position: bool) -> Array:
    """Average the held commands between consecutive `edges`. Outside the log they are idle."""
    idle = log.position[0] * holds_position
    held = np.cumsum((log.command[:-1] - idle) * np.diff(log.time)[:, None], axis=0)
    impulse = np.stack([np.interp(edges, log.time, np.r_[0, joint]) for joint in held.T], axis=-1)
    commands: Array = idle + np.diff(impulse, axis=1) / np.diff(edges)[..., None]
    return commands

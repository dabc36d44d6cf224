"""Cuts logs into short windows, each of which is replayed from the measured state.

Open-loop motion drifts from the log even with the right model. Short windows (multiple shooting)
keep the error a smooth function of the parameters, and confine a disturbance to one window.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.errors import InputError
from adr.logs.log import Log, no_samples
from adr.sim.state import BodyState
from adr.sysid.smoothing import SmoothedMotion, interpolate, sample_noise

WINDOW = 0.5  # seconds
_MOTION_TO_NOISE = 6.0
_MIN_MOTION_STD, _MAX_MOTION_STD = 2e-4, 0.02  # Bounds on the std from which a joint moves.
_LEAVE_OUT_EVERY = 5
_NO_LOG = Log("")

Item = TypeVar("Item")
AnyWindow = TypeVar("AnyWindow", bound="Window")


class Stepping(Protocol):
    """What must be known of a simulator to cut windows for it."""

    time_step: float
    lead_steps: int  # How many physics steps of the past the motors remember.
    holds_position: bool  # Commands are positions, so before a log the robot was told to stay.


@dataclass(frozen=True, eq=False)
class Window:
    """A short piece of motion, in physics steps, as a simulator takes it.

    It begins with a *lead*: the steps before its start, which are not simulated, but which the
    motors remember. The fields from `log` on say what was measured. They stay empty in a window
    that is planned and not cut from a log.
    """

    lead_position: Array
    lead_velocity: Array  # Shaped (lead + 1, joints). The last row is the state to start from.
    command: Array
    powered: Array  # The mean in each physics step, shaped (lead + steps, joints).
    servo_terms: Array | None = None  # Beside the commands, as in a `Log`
    settings: Mapping[str, float] = field(default_factory=dict)  # These override the config's.
    forced_velocity: Array | None = None
    """The velocity that each joint is made to have after each step, or NaN where it is free."""
    extra_torque: Array | None = None  # A torque that adds to the motors' in each step.
    base: BodyState | None = None  # How a floating base starts

    log: Log = _NO_LOG
    start: float = 0.0  # In seconds, on the clock of `log.time`.
    sample_steps: Array = field(default_factory=no_samples)  # In physics steps since the start.
    measured: Array = field(default_factory=no_samples)  # The logged positions: (samples, joints).
    start_std: Array = field(default_factory=no_samples)  # The start's uncertainty: (2, joints).

    @property
    def steps(self) -> int:
        """How many physics steps are simulated."""
        return len(self.command) - (len(self.lead_position) - 1)

    @cached_property
    def position_std(self) -> Array:
        return np.asarray(self.measured.std(axis=0))

    @cached_property
    def moves(self) -> Mask:
        """Which joints moved by more than noise."""
        threshold = _MOTION_TO_NOISE * sample_noise(self.measured)
        return np.asarray(self.position_std > np.clip(threshold, _MIN_MOTION_STD, _MAX_MOTION_STD))

    def sample_times(self, time_step: float) -> Array:
        """Return when each sample was taken, on the clock of `log.time`."""
        return self.start + self.sample_steps * time_step

    def head(self, share: float) -> "Window":
        """Return the beginning of the window, such as its first half."""
        steps = math.ceil(share * self.steps)
        end = len(self.lead_position) - 1 + steps
        kept = self.sample_steps <= steps
        return replace(
            self,
            command=self.command[:end],
            powered=self.powered[:end],
            servo_terms=None if self.servo_terms is None else self.servo_terms[:end],
            sample_steps=self.sample_steps[kept],
            measured=self.measured[kept],
        )

    def with_start_offset(self, offset: Array) -> "Window":
        """Start from another state. `offset` has positions and velocities, shaped (2, joints)."""
        position = self.lead_position + offset[0]
        velocity = self.lead_velocity + offset[1]
        return replace(self, lead_position=position, lead_velocity=velocity)

    def without_log(self) -> "Window":
        """Return only what a simulator reads, which is little enough to send to a process."""
        empty = no_samples()
        return replace(self, log=_NO_LOG, sample_steps=empty, measured=empty, start_std=empty)


def cut_windows(logs: Sequence[Log], simulator: Stepping, length: float = WINDOW) -> list[Window]:
    """Cut logs into consecutive windows of `length` seconds. A log's last one may be shorter."""
    length = window_length(logs, simulator, length)
    return [
        window
        for log in logs
        for window in cut_log(log, simulator, length, SmoothedMotion(log.time, log.position))
    ]


def window_length(logs: Sequence[Log], simulator: Stepping, wanted: float) -> float:
    step = simulator.time_step
    if not step <= wanted < math.inf:
        raise InputError(f"a window must last at least {step:g} s, not {wanted:g}.")
    return float(min(wanted, max(log.time[-1] - log.time[0] for log in logs) + step))


def with_motion(windows: Sequence[AnyWindow]) -> list[AnyWindow]:
    return [window for window in windows if window.moves.any()]


def holdout_split(windows: Sequence[Window]) -> tuple[list[Window], list[Window]]:
    """Return the windows to fit, and every fifth one to validate on, if there are enough."""
    enough = len(windows) >= _LEAVE_OUT_EVERY
    left_out = list(windows[_LEAVE_OUT_EVERY // 2 :: _LEAVE_OUT_EVERY]) if enough else []
    return [window for window in windows if window not in left_out], left_out


def subsample(items: Sequence[Item], max_count: int) -> list[Item]:
    """Pick evenly spaced items."""
    picks = np.linspace(0, len(items) - 1, min(max_count, len(items)))
    return [items[round(pick)] for pick in picks]


def cut_log(
    log: Log, simulator: Stepping, length: float, smoothed: SmoothedMotion
) -> Iterator[Window]:
    step, lead = simulator.time_step, simulator.lead_steps
    step_edges = np.arange(-lead, math.ceil(length / step - 1e-9) + 1) * step
    commands = HeldCommands(log, simulator.holds_position, length)

    window_of_row = np.floor((log.time - log.time[0]) / length + 1e-9)
    _, first_rows = np.unique(window_of_row, return_index=True)
    for rows in np.split(np.arange(len(log.time)), first_rows[1:]):
        start = float(log.time[rows[0]])
        edges = start + step_edges
        command, powered, servo_terms = commands.means(edges)
        yield Window(
            *smoothed.state(edges[: lead + 1]),
            command=command,
            powered=powered,
            servo_terms=servo_terms,
            settings=log.settings,
            log=log,
            start=start,
            sample_steps=(log.time[rows] - start) / step,
            measured=log.position[rows],
            start_std=smoothed.state_std,
        )


class HeldCommands:
    """All that a log has told its motors, until two windows after its end."""

    def __init__(self, log: Log, holds_position: bool, window: float = WINDOW) -> None:
        time = np.r_[log.command_time, max(log.time[-1] + 2 * window, log.command_time[-1] + 1)]
        self._command = _ZeroOrderHold(time, log.command, log.position[0] * holds_position)
        self._powered = _ZeroOrderHold(time, log.powered, log.powered[0])
        terms = log.servo_terms
        self._terms = None if terms is None else _ZeroOrderHold(time, terms, terms[0])

    def means(self, edges: Array) -> tuple[Array, Array, Array | None]:
        """Return the commands, the power and the servo terms between neighboring times."""
        terms = self._terms.means(edges) if self._terms else None
        return self._command.means(edges), self._powered.means(edges), terms


class _ZeroOrderHold:
    """A signal whose values each hold from one time to the next, and that is `idle` before."""

    def __init__(self, time: Array, values: Array, idle: Array) -> None:
        self._time = time
        self._idle = idle
        areas = (values - idle) * np.diff(time)[:, None]
        self._integral = np.cumsum(np.vstack([np.zeros_like(idle), areas]), axis=0)

    def means(self, edges: Array) -> Array:
        """Return the signal's mean between each pair of neighboring times."""
        areas = np.diff(interpolate(edges, self._time, self._integral), axis=0)
        return np.asarray(self._idle + areas / np.diff(edges)[:, None])

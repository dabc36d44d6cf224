"""Replays windows in a simulator, and compares the result with what was measured."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sysid.windows import Stepping, Window

_RUNS_AT_ONCE = 512
DIVERGED = 1e3  # The error that stands for a simulation that blew up.


class Trajectories(NamedTuple):
    """The simulated motion in windows. Arrays are (runs, steps + 1, joints), the start included."""

    position: Array
    velocity: Array
    torque: Array  # The motors' torque in the step that led there.
    force: Array  # On the ground. Its columns are the links that can touch it, and not the joints.
    base: Array  # A floating base's position, and then the nine entries of its rotation matrix


class Simulator(Stepping, Protocol):
    """A simulation that plays windows open loop."""

    affects_replay: Mask  # Which parameters can change a replay.
    influence: Mask  # Which joints each of them can affect
    same_branch: Mask  # Which joints can affect each other

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        """Run windows of one length, each with its row of parameter `values`."""


def replay(simulator: Simulator, windows: Sequence[Window], candidates: Array) -> list[Array]:
    """Simulate every window with every row of parameter values in `candidates`.

    Returns each window's simulated minus measured positions, shaped (candidates, samples, joints).
    A free object's are those of its own position.
    """
    batch_size = max(_RUNS_AT_ONCE // len(candidates), 1)
    errors: list[Array] = []
    for first in range(0, len(windows), batch_size):
        batch = windows[first : first + batch_size]
        runs = [window for window in batch for _ in range(len(candidates))]
        paths = simulator.simulate(runs, np.tile(candidates, (len(batch), 1)))
        simulated = paths.position if paths.position.size else paths.base[..., :3]
        errors += map(_position_error, batch, np.split(simulated, len(batch)))
    return errors


def errors_at(simulator: Simulator, windows: Sequence[Window], values: Array) -> list[Array]:
    """Return each window's errors at one set of parameter values, shaped (samples, joints)."""
    return [error[0] for error in replay(simulator, windows, values[None])]


def rmse(errors: Sequence[Array]) -> float:
    """Return the replay error over all samples and joints, unweighted, in rad or m."""
    return float(np.sqrt(np.mean(np.vstack(errors) ** 2)))


def median_rmse(windows: Sequence[Window], errors: Sequence[Array]) -> float:
    """Return the median RMSE of the windows with motion, or of all if none has any."""
    moving = [error for window, error in zip(windows, errors, strict=True) if window.moves.any()]
    return float(np.median([rmse([error]) for error in moving or errors]))


def at_samples(window: Window, simulated: Array) -> Array:
    """Interpolate runs, shaped (runs, steps + 1, columns), at the times of a window's samples."""
    before = np.clip(window.sample_steps.astype(int), 0, simulated.shape[1] - 2)
    share = (window.sample_steps - before)[:, None]
    return np.asarray((1 - share) * simulated[:, before] + share * simulated[:, before + 1])


def bounded(error: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(error, nan=DIVERGED), -DIVERGED, DIVERGED))


def _position_error(window: Window, simulated: Array) -> Array:
    return bounded(at_samples(window, simulated) - window.measured)

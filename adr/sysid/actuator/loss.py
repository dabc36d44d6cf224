"""The loss of an actuator network: a quadratic in its mean torque over each segment of a window.

Measured torque and measured motion both lead to such a loss, so one trainer serves both.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.sim.model.actuator_network import FILTER_TIME_CONSTANT, TORQUE, ActuatorNetwork
from adr.sim.model.physics import Model
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.replay_objective import ReplayObjective, project_out
from adr.sysid.replay import errors_at
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import Window

SEGMENTS = 12
_PULSE_SIZE = 0.1  # Relative to the motor's RMS torque. Stiction would swallow a much smaller one.
_NO_VALUES = np.empty(0)
_NO_PARAMETERS = FreeParameters(Space([]), np.empty(0, dtype=bool))


class QuadraticLoss(NamedTuple):
    """Each window's mean squared error, `mᵀ quadratic m − 2 linearᵀ m + constant`.

    `m` holds the window's mean torques, by joint and then by segment.
    """

    signals: Array  # What the network reads, shaped (joints, windows, steps, SIGNALS).
    quadratic: Array
    linear: Array
    constant: Array

    @classmethod
    def from_least_squares(
        cls, signals: Array, jacobians: Sequence[Array], targets: Sequence[Array]
    ) -> "QuadraticLoss":
        """Return the loss that asks of each window that `jacobian @ m` equal its target."""
        pairs = list(zip(jacobians, targets, strict=True))
        return cls(
            signals,
            np.array([jacobian.T @ jacobian / len(target) for jacobian, target in pairs]),
            np.array([jacobian.T @ target / len(target) for jacobian, target in pairs]),
            np.array([np.mean(target**2) for target in targets]),
        )

    @property
    def samples(self) -> Array:
        """The signals of all windows in a row, shaped (joints, samples, SIGNALS)."""
        return self.signals.reshape(len(self.signals), -1, self.signals.shape[-1])

    def window_errors(self, torque: Any, xp: Any = np) -> Any:
        """Return the errors under torques shaped (joints, samples). `xp` is NumPy or JAX's."""
        means = segment_means(torque.reshape(self.signals.shape[:3]))
        errors = xp.vecdot(means, xp.matvec(self.quadratic, means) - 2 * self.linear)
        return xp.maximum(errors + self.constant, 0)


class ResidualSimulation:
    """A replay of some windows in which only the actuator network varies.

    Its errors leave out what a window's initial state explains in the `baseline` simulator. Near a
    balance, that is most of them.
    """

    def __init__(self, model: Model, windows: Sequence[Window], baseline: ReplaySimulator) -> None:
        self._model = model
        self._settings = baseline.settings
        self._windows = windows
        objective = ReplayObjective.near(_NO_VALUES, baseline, _NO_PARAMETERS, windows)
        self._start_projections = objective.with_start_projection(_NO_VALUES).start_projections

    def errors(self, network: ActuatorNetwork) -> list[Array]:
        with self._open_simulator(network) as simulator:
            return self.errors_in(simulator)

    def errors_in(self, simulator: ReplaySimulator, extra: Array | None = None) -> list[Array]:
        """Return each window's flat errors, under any `extra` torque shaped (steps, joints)."""
        windows = [replace(window, extra_torque=extra) for window in self._windows]
        errors = [error.ravel() for error in errors_at(simulator, windows, _NO_VALUES)]
        return project_out(errors, self._start_projections)

    def signals(self, simulator: ReplaySimulator, position: Array, velocity: Array) -> Array:
        """Return what a network reads along a motion, shaped (joints, windows, steps, SIGNALS).

        The motion is shaped (windows, steps + 1, joints), since it includes each window's start.
        """
        position = np.hstack([[window.lead_position[:-1] for window in self._windows], position])
        velocity = np.hstack([[window.lead_velocity[:-1] for window in self._windows], velocity])
        # The motors follow a lead without simulating it, so the whole motion is given as one.
        as_leads = [
            replace(window, lead_position=position[index], lead_velocity=velocity[index])
            for index, window in enumerate(self._windows)
        ]
        torque = simulator.analytic_torques(as_leads, _NO_VALUES)
        position, velocity = position[:, :-1], velocity[:, :-1]
        decay = np.exp(-simulator.time_step / FILTER_TIME_CONSTANT)
        filtered = lfilter([1 - decay], [1, -decay], [torque, velocity], axis=2)
        signals = np.stack([position, torque, velocity, *filtered], axis=-1)
        return np.moveaxis(signals[:, simulator.lead_steps :], 2, 0)

    def linearize(self, network: ActuatorNetwork, errors: Sequence[Array]) -> QuadraticLoss:
        """Return the Gauss-Newton loss at a network, from a torque pulse in each segment."""
        with self._open_simulator(network) as simulator:
            simulated = simulator.simulate(self._windows, np.empty((len(self._windows), 0)))
            signals = self.signals(simulator, simulated.position, simulated.velocity)
            joints, windows, steps, _ = signals.shape
            rms_torque = np.sqrt(np.mean(signals[..., TORQUE] ** 2, axis=(1, 2)))
            pulses = [
                np.outer(in_segment, on_one_joint)
                for on_one_joint in np.diag(_PULSE_SIZE * rms_torque)
                for in_segment in segment_membership(steps).T
            ]
            by_pulse = [self.errors_in(simulator, pulse) for pulse in pulses]
        heights = np.array([pulse.max() or 1 for pulse in pulses])
        torque = network.torque(signals.reshape(joints, windows * steps, -1))
        means = segment_means(torque.reshape(joints, windows, steps))
        jacobians, targets = [], []
        for window, error in enumerate(errors):
            perturbed = np.array([pulsed[window] for pulsed in by_pulse])
            jacobian = (perturbed - error).T / heights
            jacobians.append(jacobian)
            targets.append(jacobian @ means[window] - error)
        return QuadraticLoss.from_least_squares(signals, jacobians, targets)

    def _open_simulator(self, network: ActuatorNetwork) -> closing[ReplaySimulator]:
        return closing(ReplaySimulator(self._model.with_network(network), self._settings))


def mean_log_rmse(errors: Sequence[Array]) -> float:
    """Return the mean logarithm of the windows' RMS errors, which a push hardly moves."""
    return float(np.mean([np.log(np.mean(error**2) + 1e-12) for error in errors]) / 2)


def segment_membership(steps: int) -> Array:
    """Return 1 where a step is in a segment, shaped (steps, SEGMENTS)."""
    return np.eye(SEGMENTS)[np.arange(steps) * SEGMENTS // steps]


def segment_means(torque: Array) -> Array:
    """Average torques shaped (joints, windows, steps) to (windows, joints × SEGMENTS)."""
    _, windows, steps = torque.shape
    membership = segment_membership(steps)
    means: Array = torque @ (membership / membership.sum(axis=0))
    return means.swapaxes(0, 1).reshape(windows, -1)

"""Replays windows with an actuator network, and linearizes the residuals in its torque."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.sim.model.actuator_network import MEMORY, TORQUE, ActuatorNetwork
from adr.sysid.actuator.quadratic_loss import QuadraticLoss, segment_means, segment_membership
from adr.sysid.fit.objective import FreeParameters, Objective, project_out
from adr.sysid.replay import errors_at
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import Window

_PULSE_SIZE = 0.1
"""A share of the motor's RMS torque. Stiction would swallow a much smaller pulse."""
_NO_VALUES = np.empty(0)
_NO_PARAMETERS = FreeParameters(Space([]), np.empty(0, dtype=bool))


class ResidualSimulation:
    """A replay of some windows in which only the actuator network varies.

    Its errors leave out what a window's initial state explains in the `baseline` simulator. Near a
    balance, that is most of them.
    """

    def __init__(
        self,
        open_simulator: Callable[[ActuatorNetwork], AbstractContextManager[ReplaySimulator]],
        windows: Sequence[Window],
        baseline: ReplaySimulator,
    ) -> None:
        self._open_simulator = open_simulator
        self._windows = windows
        objective = Objective.near(_NO_VALUES, baseline, _NO_PARAMETERS, windows)
        self._start_projections = objective.forgiving(_NO_VALUES).start_projections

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
        all_lead = [
            replace(window, lead_position=position[index], lead_velocity=velocity[index])
            for index, window in enumerate(self._windows)
        ]
        torque = simulator.analytic_torques(all_lead, _NO_VALUES)
        position, velocity = position[:, :-1], velocity[:, :-1]
        decay = np.exp(-simulator.time_step / MEMORY)
        filtered = lfilter([1 - decay], [1, -decay], [torque, velocity], axis=2)
        signals = np.stack([position, torque, velocity, *filtered], axis=-1)
        return np.moveaxis(signals[:, simulator.lead_steps :], 2, 0)

    def linearize(self, network: ActuatorNetwork, errors: Sequence[Array]) -> QuadraticLoss:
        """Return the Gauss-Newton loss at a network, from a torque pulse in each segment."""
        with self._open_simulator(network) as simulator:
            paths = simulator.simulate(self._windows, np.empty((len(self._windows), 0)))
            signals = self.signals(simulator, paths.position, paths.velocity)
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


def mean_log_rmse(errors: Sequence[Array]) -> float:
    """Return the mean logarithm of the windows' RMS errors, which a push hardly moves."""
    return float(np.mean([np.log(np.mean(error**2) + 1e-12) for error in errors]) / 2)

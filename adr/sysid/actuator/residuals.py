"""Learns what the analytic motors get wrong: from measured torque, and then from the motion.

From motion it is Gauss and Newton's method. Pulses of torque show how each window's replay would
change, the network is trained on that linear model, and the simulator judges the result.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.signal import lfilter

from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.sim.model.actuator_network import MEMORY, ActuatorNetwork
from adr.sysid.actuator.training import (
    QuadraticLoss,
    segment_means,
    segments,
    trained,
    with_ripples,
)
from adr.sysid.fit.objective import FreeParameters, Objective
from adr.sysid.fit.stages import Progress
from adr.sysid.replay import Simulator, errors_at
from adr.sysid.windows import Window

_ROUNDS, _TRIES = 3, 3
_PULSE = 0.1
"""As a share of the motor's RMS torque. Stiction would swallow a much smaller one."""
_FIRST_CAUTION, _MORE_CAUTION = 10.0, 30.0
_NO_VALUES = np.empty(0)


class Motors(Simulator, Protocol):
    def analytic_torques(self, windows: Sequence[Window], values: Array) -> Array:
        """Return them along windows that are all lead, shaped (runs, steps, joints)."""


@dataclass(frozen=True)
class ResidualSimulation:
    """The simulation, without parameters, that is to learn from these windows.

    Its errors leave out what a window's start explains. Near a balance, that is most of them.
    """

    simulating: Callable[[ActuatorNetwork], AbstractContextManager[Motors]]
    windows: Sequence[Window]
    pardons: Sequence[Array]

    @classmethod
    def of(
        cls,
        simulating: Callable[[ActuatorNetwork], AbstractContextManager[Motors]],
        windows: Sequence[Window],
        rival: Simulator,
    ) -> "ResidualSimulation":
        problem = Objective.near(
            _NO_VALUES, rival, FreeParameters(Space([]), _NO_VALUES > 0), windows
        )
        return cls(simulating, windows, problem.forgiving(_NO_VALUES).pardons or [])

    def errors(self, network: ActuatorNetwork) -> list[Array]:
        with self.simulating(network) as simulator:
            return self.errors_in(simulator)

    def errors_in(self, simulator: Simulator, extra: Array | None = None) -> list[Array]:
        """Return each window's, flat, perhaps under an `extra` torque shaped (steps, joints)."""
        windows = [replace(window, extra_torque=extra) for window in self.windows]
        errors = (each.ravel() for each in errors_at(simulator, windows, _NO_VALUES))
        return [e - e @ rows.T @ rows for e, rows in zip(errors, self.pardons, strict=True)]

    def signals(self, simulator: Motors, position: Array, velocity: Array) -> Array:
        """Return a network's along this motion of each window, which includes its start."""
        windows = [
            replace(
                each,
                lead_position=np.vstack([each.lead_position[:-1], places]),
                lead_velocity=np.vstack([each.lead_velocity[:-1], speeds]),
            )
            for each, places, speeds in zip(self.windows, position, velocity, strict=True)
        ]
        torque = simulator.analytic_torques(windows, _NO_VALUES)
        places, speeds = (
            np.array([getattr(each, name)[:-1] for each in windows])
            for name in ("lead_position", "lead_velocity")
        )
        kept = np.exp(-simulator.time_step / MEMORY)
        recent = lfilter([1 - kept], [1, -kept], [torque, speeds], axis=2)
        signals = np.stack([places, torque, speeds, *recent], axis=-1)
        return np.moveaxis(signals[:, simulator.lead_steps :], 2, 0)


def from_torque(network: ActuatorNetwork, signals: Array, torque: Array) -> ActuatorNetwork:
    """`torque` is as measured, shaped (joints, windows, steps), and NaN where it was not."""
    wanted = segment_means(torque - signals[..., 1])
    known = np.isfinite(wanted)
    told = known.any(axis=1)
    effects = [np.eye(len(row))[row] for row in known[told]]
    goals = [row[np.isfinite(row)] for row in wanted[told]]
    lesson = QuadraticLoss.of(signals[:, told], effects, goals)
    network = with_ripples(network, lesson)
    for _ in range(_ROUNDS):  # Weights cost less each time, against the error that is left.
        network = trained(network, lesson)
    return network


def from_motion(
    pupil: ResidualSimulation, network: ActuatorNetwork, progress: Progress
) -> ActuatorNetwork:
    errors, caution = pupil.errors(network), _FIRST_CAUTION
    for round in range(_ROUNDS):
        lesson = _linearized(pupil, network, errors)
        if not network.frequencies[:, 1:].any():
            network = with_ripples(network, lesson)
        for attempt in range(_TRIES):
            progress((round + (1 + attempt) / (1 + _TRIES)) / _ROUNDS)
            tried = trained(network, lesson, caution)
            if log_error(new := pupil.errors(tried)) < log_error(errors):
                network, errors, caution = tried, new, caution / 3
                break
            caution *= _MORE_CAUTION
        else:
            break
    return network


def log_error(errors: Sequence[Array]) -> float:
    """Return the mean logarithm of the windows' RMS errors, which a push hardly moves."""
    return float(np.mean([np.log(np.mean(each**2) + 1e-12) for each in errors]) / 2)


def _linearized(
    pupil: ResidualSimulation, network: ActuatorNetwork, errors: Sequence[Array]
) -> QuadraticLoss:
    windows = pupil.windows
    with pupil.simulating(network) as simulator:
        paths = simulator.simulate(windows, np.empty((len(windows), 0)))
        signals = pupil.signals(simulator, paths.position, paths.velocity)
        sizes = _PULSE * np.sqrt(np.mean(signals[..., 1] ** 2, axis=(1, 2)))
        pulses = [
            np.outer(spell, joint)
            for joint in np.diag(sizes)
            for spell in segments(signals.shape[2]).T
        ]
        pulsed = [pupil.errors_in(simulator, pulse) for pulse in pulses]
    heights = np.array([pulse.max() or 1 for pulse in pulses])
    effects = [
        (np.array(beside) - error).T / heights
        for error, *beside in zip(errors, *pulsed, strict=True)
    ]
    samples = signals.reshape(len(signals), -1, signals.shape[-1])
    now = segment_means(network.torque(samples).reshape(signals.shape[:3]))
    wanted = [each @ own - error for each, own, error in zip(effects, now, errors, strict=True)]
    return QuadraticLoss.of(signals, effects, wanted)

"""Finds the spatial frequencies of a motor's torque ripple, by a greedy search over a grid."""

from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.actuator_network import POSITION, RIPPLES, TORQUE, ActuatorNetwork
from adr.sysid.actuator.quadratic_loss import SEGMENTS, QuadraticLoss, segment_means
from adr.sysid.fit.objective import CAUCHY_TUNING

# In multiples of the network's base frequency.
_LOWEST_FREQUENCY = 2.0
_HIGHEST_FREQUENCY = 64.0
_MAX_CANDIDATES = 1000


def choose_ripples(network: ActuatorNetwork, loss: QuadraticLoss) -> ActuatorNetwork:
    """Give a blank network the ripples that help most, beside all that is linear in its inputs.

    This comes first, since hidden units would take up a part of a ripple, and leave a false one.
    """
    inputs, gates, _ = network.features(loss.samples)
    weights = 1 / (CAUCHY_TUNING**2 * np.median(loss.constant) + loss.constant + 1e-30)
    frequencies = network.frequencies.copy()
    for joint, signals in enumerate(loss.signals):
        block = slice(joint * SEGMENTS, (joint + 1) * SEGMENTS)
        quadratic = weights[:, None, None] * loss.quadratic[:, block, block]
        linear = weights[:, None] * loss.linear[:, block]
        # Each input, alone and times the direction of motion.
        gated_inputs = inputs[joint].T * gates[joint].T[:2, None]
        regressors = _by_segment(gated_inputs.reshape(-1, *signals.shape[:2]))
        candidates = _candidate_frequencies(network, joint)
        for ripple in range(1, 1 + RIPPLES):
            trials = (_add_ripple(regressors, frequency, signals) for frequency in candidates)
            best = candidates[np.argmax([_explained(trial, quadratic, linear) for trial in trials])]
            frequencies[joint, ripple] = best
            regressors = _add_ripple(regressors, best, signals)
    return replace(network, frequencies=frequencies)


def _candidate_frequencies(network: ActuatorNetwork, joint: int) -> Array:
    """Return a grid so fine that one of its frequencies stays in phase over all of the travel."""
    base = network.frequencies[joint, 0]
    needed = np.ceil(4 * base * network.reach[joint, POSITION])
    per_multiple = min(needed, _MAX_CANDIDATES // _HIGHEST_FREQUENCY)
    return np.asarray(base * np.arange(_LOWEST_FREQUENCY, _HIGHEST_FREQUENCY, 1 / per_multiple))


def _add_ripple(regressors: Array, frequency: float, signals: Array) -> Array:
    """Append the regressors of a steady ripple, and of one that grows with the torque."""
    phase = frequency * signals[..., POSITION]
    waves = np.array([np.sin(phase), np.cos(phase)])
    return np.hstack([regressors, _by_segment(np.vstack([waves, waves * signals[..., TORQUE]]))])


def _by_segment(regressors: Array) -> Array:
    """Average (regressors, windows, steps) to (windows, regressors, SEGMENTS)."""
    return segment_means(regressors).reshape(regressors.shape[1], len(regressors), SEGMENTS)


def _explained(regressors: Array, quadratic: Array, linear: Array) -> float:
    """Return how much error the best linear combination of the regressors removes."""
    gram = (regressors @ quadratic @ regressors.mT).sum(axis=0)
    moments = np.matvec(regressors, linear).sum(axis=0)
    return float(moments @ np.linalg.lstsq(gram, moments)[0])

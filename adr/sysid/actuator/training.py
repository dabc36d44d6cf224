"""Trains an actuator network on measured torque or on motion, by L-BFGS with JAX's gradients.

On motion it is Gauss-Newton: the network is trained on a linearization of the replays, and a step
is kept if the simulator confirms it. Importing this module loads JAX.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

from adr.core.arrays import Array
from adr.core.progress import Progress
from adr.logs.log import LoggedJoint
from adr.sim.model.actuator_network import (
    GATES,
    HIDDEN,
    INPUTS,
    POSITION,
    RIPPLES,
    TORQUE,
    ActuatorNetwork,
    Features,
    forward,
)
from adr.sysid.actuator.loss import (
    SEGMENTS,
    QuadraticLoss,
    ResidualSimulation,
    mean_log_rmse,
    segment_means,
)
from adr.sysid.fit.objective import CAUCHY_TUNING

_ROUNDS = 3
_ATTEMPTS_PER_ROUND = 3
_INITIAL_DAMPING = 10.0
_DAMPING_GROWTH = 30.0
_WEIGHT_DECAY = 0.3  # The cost of a weight of 1, where a typical window's error costs 1.
_LBFGS_OPTIONS = {"maxiter": 300, "maxcor": 30}
_MIN_REACH = 1e-6
_NO_PERIOD = 1e9  # A sliding joint's position never repeats.
_LOWEST_FREQUENCY, _HIGHEST_FREQUENCY = 2.0, 64.0  # A ripple's, over the base frequency.
_MAX_CANDIDATES = 1000


def blank_network(
    joints: Sequence[LoggedJoint], signals: Array, rng: np.random.Generator
) -> ActuatorNetwork:
    """Return a network that gives no torque, and that can act wherever these signals have been."""
    low, high = signals.min(axis=(1, 2)), signals.max(axis=(1, 2))
    reach = np.maximum((high - low) / 2, _MIN_REACH)
    revolute = np.array([joint.revolute for joint in joints])
    frequencies = np.zeros((len(joints), 1 + RIPPLES))
    frequencies[:, 0] = np.where(revolute, 1, 1 / reach[:, POSITION])
    first = np.zeros((len(joints), INPUTS, HIDDEN + GATES))
    first[..., :HIDDEN] = rng.normal(0, 0.5, (len(joints), INPUTS, HIDDEN))
    return ActuatorNetwork(
        joints=[joint.name for joint in joints],
        center=(low + high) / 2,
        reach=reach,
        turn=np.where(revolute, 2 * np.pi, _NO_PERIOD),
        frequencies=frequencies,
        bound=np.maximum(high, -low)[:, TORQUE],
        first=first,
        second=np.zeros((len(joints), HIDDEN, GATES)),
    )


def train_on_torque(network: ActuatorNetwork, signals: Array, torque: Array) -> ActuatorNetwork:
    """Regress on measured torque, shaped (joints, windows, steps) and NaN where it is missing."""
    residual_torque = segment_means(torque - signals[..., TORQUE])
    measured = np.isfinite(residual_torque)
    usable = measured.any(axis=1)
    selections = [np.eye(len(row))[row] for row in measured[usable]]
    targets = [row[np.isfinite(row)] for row in residual_torque[usable]]
    loss = QuadraticLoss.from_least_squares(signals[:, usable], selections, targets)
    network = _choose_ripples(network, loss)
    for _ in range(_ROUNDS):  # Weights cost less each time, against the error that is left.
        network = train(network, loss)
    return network


def train_on_motion(
    network: ActuatorNetwork, simulation: ResidualSimulation, progress: Progress
) -> ActuatorNetwork:
    errors = simulation.errors(network)
    damping = _INITIAL_DAMPING
    for iteration in range(_ROUNDS):
        loss = simulation.linearize(network, errors)
        if not network.frequencies[:, 1:].any():
            network = _choose_ripples(network, loss)
        for attempt in range(_ATTEMPTS_PER_ROUND):
            progress((iteration + (1 + attempt) / (1 + _ATTEMPTS_PER_ROUND)) / _ROUNDS)
            trial = train(network, loss, damping)
            trial_errors = simulation.errors(trial)
            if mean_log_rmse(trial_errors) < mean_log_rmse(errors):
                network, errors = trial, trial_errors
                damping /= 3
                break
            damping *= _DAMPING_GROWTH
        else:
            break
    return network


def train(network: ActuatorNetwork, loss: QuadraticLoss, damping: float = 0.0) -> ActuatorNetwork:
    """Minimize a loss. `damping` holds the torque near the present one, where the loss is valid."""
    torque = network.torque(loss.samples)
    typical_error = max(float(np.median(loss.window_errors(torque))), 1e-30)
    bound = np.maximum(network.bound[:, None], 1e-30)
    # The hidden units decay toward where they began, or all would end alike, at zero.
    is_hidden = np.arange(HIDDEN + GATES) < HIDDEN
    terms = _CostTerms(
        loss=loss,
        features=network.features(loss.samples),
        cauchy_scale=CAUCHY_TUNING**2 * typical_error,
        initial_torque=torque,
        torque_damping=damping * len(loss.constant) / torque.size / bound**2,
        decay_target=_flatten(network.first * is_hidden, np.zeros_like(network.second)),
    )

    def evaluate(weights: Array) -> tuple[float, Array]:
        cost, gradient = _cost_and_gradient(weights, terms)
        return float(cost), np.array(gradient)

    start = _flatten(network.first, network.second)
    # L-BFGS needs double precision. The network is tiny, and a GPU is the policy learner's.
    with jax.enable_x64(True), jax.default_device("cpu"):
        terms = jax.device_put(terms)
        result = minimize(evaluate, start, jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS)
    first, second = _unflatten(result.x)
    return replace(network, first=first, second=second)


class _CostTerms(NamedTuple):
    """The constants of one training. As arguments, they let JAX compile only once per shape."""

    loss: QuadraticLoss
    features: Features
    cauchy_scale: float
    initial_torque: Array
    torque_damping: Array
    decay_target: Array


@jax.jit
@jax.value_and_grad
def _cost_and_gradient(weights: Array, terms: _CostTerms) -> jax.Array:
    torque = forward(*_unflatten(weights), terms.features, jnp)
    errors = terms.loss.window_errors(torque, jnp)
    cauchy_loss = CAUCHY_TUNING**2 * jnp.log1p(errors / terms.cauchy_scale).sum()
    damping = jnp.sum(terms.torque_damping * (torque - terms.initial_torque) ** 2)
    decay = _WEIGHT_DECAY * jnp.sum((weights - terms.decay_target) ** 2)
    return cauchy_loss + damping + decay


def _flatten(first: Array, second: Array) -> Array:
    return np.concatenate([first.ravel(), second.ravel()])


def _unflatten(weights: Array) -> tuple[Array, Array]:
    joints = len(weights) // (INPUTS * (HIDDEN + GATES) + HIDDEN * GATES)
    split = len(weights) - joints * HIDDEN * GATES
    return weights[:split].reshape(joints, INPUTS, -1), weights[split:].reshape(joints, HIDDEN, -1)


def _choose_ripples(network: ActuatorNetwork, loss: QuadraticLoss) -> ActuatorNetwork:
    """Search greedily for the torque ripples that help most, beside all that is linear.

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

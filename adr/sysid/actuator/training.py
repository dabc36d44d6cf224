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
from adr.sysid.actuator.quadratic_loss import QuadraticLoss, segment_means
from adr.sysid.actuator.residuals import ResidualSimulation, mean_log_rmse
from adr.sysid.actuator.ripples import choose_ripples
from adr.sysid.fit.objective import CAUCHY_TUNING
from adr.sysid.fit.stages import Progress

_ROUNDS = 3
_ATTEMPTS_PER_ROUND = 3
_INITIAL_DAMPING = 10.0
_DAMPING_GROWTH = 30.0
_WEIGHT_DECAY = 0.3
"""The cost of a weight of 1, where a typical window's error costs 1."""
_LBFGS_OPTIONS = {"maxiter": 300, "maxcor": 30}
_MIN_REACH = 1e-6
_NO_PERIOD = 1e9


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
    network = choose_ripples(network, loss)
    for _ in range(_ROUNDS):  # Weights cost less each time, against the error that is left.
        network = train(network, loss)
    return network


def train_on_motion(
    network: ActuatorNetwork, simulation: ResidualSimulation, progress: Progress
) -> ActuatorNetwork:
    """Reduce the simulation's replay errors by damped Gauss-Newton steps."""
    errors = simulation.errors(network)
    damping = _INITIAL_DAMPING
    for iteration in range(_ROUNDS):
        loss = simulation.linearize(network, errors)
        if not network.frequencies[:, 1:].any():
            network = choose_ripples(network, loss)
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

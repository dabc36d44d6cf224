"""Proximal policy optimization (PPO) with a privileged critic, in JAX.

A rollout may come from a policy that is some updates old, so the objective is decoupled (Hilton et
al., 2022): it is clipped about the policy that the update starts from, and weighted by that
policy's ratio to the one that acted. Without lag that is plain PPO. The advantages are left as
they are, since V-trace's cut traces made the cart-pole learn more slowly.
"""

import math
from collections.abc import Mapping
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from adr.core.arrays import Array
from adr.rl.algorithms import networks
from adr.rl.algorithms.networks import HIDDEN_SIZE, MIN_STD, RUNNING_STATS, Batch, PyTree, normalize
from adr.rl.learner_config import LearnerConfig
from adr.rl.rollout import Rollout, Shapes

_HORIZON = 1.5  # Seconds over which a reward is discounted by a factor of e
_VALUE_SCALE = 4  # The value of a reward of 1 at every step, at any control period
_GAE_LAMBDA = 0.92
_GRADIENT_STEPS = 32  # In an update, however many epochs they are spread over
_MAX_IMPORTANCE = 2.0
_CLIP_RANGE = 0.2
_MAX_LOG_RATIO = 3.0
_MAX_MEAN = 1.3  # Far beyond ±1 every sampled action is clipped alike, and learning would stop.
_SATURATION_COEFFICIENT = 0.05
_VALUE_COEFFICIENT = 2
_REFERENCE_COEFFICIENT = 0.1  # Relative to advantages of about 1
_INITIAL_STD = 0.7
# The most that log_std is lowered in an update. PPO alone lowers it so slowly that a policy comes
# to rely on the noise. Lowered much faster, the noise is gone before the ranges have widened.
_STD_ANNEALING = 0.01
_OPTIMIZER = networks.make_optimizer(initial_rate=1e-3, min_rate=1.5e-4, half_life=2000)


class Ppo:
    """A Gaussian actor, and a critic that sees the true state and parameters, like a teacher."""

    def __init__(
        self, shapes: Shapes, config: LearnerConfig, rng: Generator, checkpoint: Mapping[str, Array]
    ) -> None:
        self._names = shapes.parameters
        self._rng = rng
        self._discount = math.exp(-config.control_period / _HORIZON)
        is_teacher = config.method == "student"
        critic_inputs = shapes.features + shapes.state
        actor_inputs = critic_inputs if is_teacher else shapes.features
        # By name and from zero, so that a run resumed with more parameters keeps its networks.
        parameter_weights = {name: np.zeros(HIDDEN_SIZE, np.float32) for name in self._names}
        weights = {
            "actor": networks.init_mlp(actor_inputs, shapes.actions, 0.01, rng),
            "log_std": np.full(shapes.actions, math.log(_INITIAL_STD), np.float32),
            "critic": networks.init_mlp(critic_inputs, 1, 0.1, rng),
            "critic_parameters": parameter_weights,
        }
        if is_teacher:
            weights["actor_parameters"] = parameter_weights
        stats = {key: networks.init_running_stats(getattr(shapes, key)) for key in RUNNING_STATS}
        self.state = networks.restore(weights, stats, _OPTIMIZER, checkpoint)

    def update(
        self, rollout: Rollout, success_rate: float, epochs: int, reference: Array | None = None
    ) -> None:
        """Learn from a rollout, staying close to the `reference` actions, and anneal the noise."""
        minibatches = _GRADIENT_STEPS // epochs
        order = networks.draw_minibatches(rollout.reward.size, minibatches, epochs, self._rng)
        samples = vars(rollout) | {"reference": reference}
        state = _update(self.state, samples, order, self._names, self._discount)
        networks.check_finite(state)
        log_std = np.asarray(state["log_std"]) - _STD_ANNEALING * max(2 * success_rate - 1, 0)
        self.state = state | {"log_std": jax.device_put(np.maximum(log_std, math.log(MIN_STD)))}


@partial(jax.jit, static_argnames=("names", "discount"))
def _update(
    state: PyTree, rollout: Batch, order: jax.Array, names: tuple[str, ...], discount: float
) -> PyTree:
    proximal = _policy(names, state, rollout | _inputs(state, rollout))[1]
    log_importance = proximal - rollout["log_probability"]
    importance = jnp.exp(jnp.minimum(log_importance, math.log(_MAX_IMPORTANCE)))

    stats = {key: networks.update_running_stats(state[key], rollout[key]) for key in RUNNING_STATS}
    inputs = _inputs(stats, rollout)
    next_privileged = _inputs(stats, rollout, prefix="next_")["privileged"]
    value = _privileged_mlp(state, "critic", names, inputs["privileged"], rollout)[..., 0]
    next_value = _privileged_mlp(state, "critic", names, next_privileged, rollout)[..., 0]
    reward = _VALUE_SCALE * (1 - discount) * rollout["reward"]
    td_error = reward + discount * (next_value * ~rollout["terminated"]) - value
    advantage = _gae(td_error, rollout["done"], discount)
    # An action without noise is no sample of the policy, and says nothing of its gradient.
    explored = rollout["explored"]
    advantage_mean, advantage_std = advantage.mean(where=explored), advantage.std(where=explored)
    normalized = (advantage - advantage_mean) / (advantage_std + 1e-8)
    targets = {
        "log_probability": proximal,
        "advantage": jnp.where(explored, importance * normalized, 0),
        "value_target": value + advantage,
    }
    samples = rollout | inputs | targets
    return networks.minimize(partial(_loss, names), _OPTIMIZER, state | stats, samples, order)


def _gae(td_errors: jax.Array, dones: jax.Array, discount: float) -> jax.Array:
    """Generalized advantage estimation, backward through time and never across episodes."""

    def step(next_advantage: jax.Array, current: PyTree) -> tuple[jax.Array, jax.Array]:
        td_error, done = current
        advantage = td_error + discount * _GAE_LAMBDA * jnp.where(done, 0.0, next_advantage)
        return advantage, advantage

    return jax.lax.scan(step, jnp.zeros_like(td_errors[0]), (td_errors, dones), reverse=True)[1]


def _inputs(stats: PyTree, rollout: Batch, prefix: str = "") -> Batch:
    """Return the networks' normalized inputs."""
    features, state = (normalize(stats[key], rollout[prefix + key]) for key in RUNNING_STATS)
    return {"features": features, "privileged": jnp.dstack([features, state])}


def _policy(names: tuple[str, ...], weights: PyTree, batch: Batch) -> tuple[jax.Array, jax.Array]:
    """Return the actor's mean, and the log-probability of the batch's actions."""
    if "actor_parameters" in weights:
        mean = _privileged_mlp(weights, "actor", names, batch["privileged"], batch)
    else:
        mean = networks.mlp(weights["actor"], batch["features"])
    noise = (batch["action"] - mean) / jnp.exp(weights["log_std"])
    return mean, jnp.sum(-0.5 * noise**2 - weights["log_std"], axis=-1)


def _loss(names: tuple[str, ...], weights: PyTree, batch: Batch) -> jax.Array:
    mean, log_probability = _policy(names, weights, batch)
    ratio = jnp.exp(jnp.minimum(log_probability - batch["log_probability"], _MAX_LOG_RATIO))
    clipped_ratio = jnp.clip(ratio, 1 - _CLIP_RANGE, 1 + _CLIP_RANGE)
    surrogate = jnp.minimum(ratio * batch["advantage"], clipped_ratio * batch["advantage"]).mean()
    saturation_loss = jnp.mean(jnp.maximum(jnp.abs(mean) - _MAX_MEAN, 0) ** 2)
    value = _privileged_mlp(weights, "critic", names, batch["privileged"], batch)[..., 0]
    value_loss = jnp.mean((value - batch["value_target"]) ** 2)
    loss = -surrogate + _SATURATION_COEFFICIENT * saturation_loss + _VALUE_COEFFICIENT * value_loss
    if batch["reference"] is not None:
        loss += _REFERENCE_COEFFICIENT * jnp.mean((mean - batch["reference"]) ** 2)
    return loss


def _privileged_mlp(
    weights: PyTree, role: str, names: tuple[str, ...], inputs: jax.Array, batch: Batch
) -> jax.Array:
    """Run the actor or the critic on `inputs`, and on the batch's parameters scaled to ±2."""
    rows = jnp.array([weights[f"{role}_parameters"][name] for name in names])
    offset = (4 * batch["parameters"] - 2) @ rows.reshape(-1, HIDDEN_SIZE)
    return networks.mlp(weights[role], inputs, offset)

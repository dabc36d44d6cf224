"""Proximal policy optimization in JAX, top to bottom."""

import math
from collections.abc import Mapping
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from adr.core.arrays import Array
from adr.rl.algorithms import networks
from adr.rl.algorithms.networks import HIDDEN, MIN_STD, Batch, Tree, forward, normalized
from adr.rl.rollout import Rollout, Shapes

_HORIZON = 1.5
"""Seconds over which a reward is discounted by a factor of e."""
_GAE_LAMBDA = 0.92
_EPOCHS = 4
_MINIBATCHES = 8
_CLIP = 0.2
_FIRST_STD = 0.7
_COOLING = 0.01
"""The most that the noise's logarithm is lowered in an update, when every episode succeeds.

PPO alone lowers it so slowly that a policy comes to rely on it, and then does worse without it.
Lowered much faster, it is gone before the ranges have widened.
"""
_ANCHORING = 0.1
"""The cost of a squared difference from an anchor's action, where advantages are about 1."""
_OPTIMIZER = networks.optimizer(first_rate=1e-3, least_rate=1.5e-4, half_life=2000)


class Ppo:
    def __init__(
        self,
        shapes: Shapes,
        control_period: float,
        rng: np.random.Generator,
        checkpoint: Mapping[str, Array],
        privileged: bool,
    ) -> None:
        """A `privileged` actor sees all that the critic does."""
        self._names, self._rng = shapes.parameters, rng
        self._discount = math.exp(-control_period / _HORIZON)
        truth = shapes.features + shapes.state
        seen = truth if privileged else shapes.features
        # By name and from zero, so that a run resumed with more parameters keeps its networks.
        by_name = {name: np.zeros(HIDDEN[0], np.float32) for name in shapes.parameters}
        weights = {
            "actor": networks.first_network(seen, shapes.actions, 0.01, rng),
            "log_std": np.full(shapes.actions, math.log(_FIRST_STD), np.float32),
            "critic": networks.first_network(truth, 1, 0.1, rng),
            "critic_parameters": by_name,
        } | ({"actor_parameters": by_name} if privileged else {})
        moments = {
            key: networks.first_moments(getattr(shapes, key)) for key in ("features", "state")
        }
        self.tree = networks.restored(weights, _OPTIMIZER, moments, checkpoint)

    def update(self, rollout: Rollout, success_rate: float, anchor: Array | None = None) -> None:
        """`anchor` has the actions to stay close to."""
        minibatches = networks.shuffled(rollout.reward.size, _MINIBATCHES, _EPOCHS, self._rng)
        arrays = vars(rollout) | ({} if anchor is None else {"anchor": anchor})
        tree = networks.finite(_update(self.tree, arrays, minibatches, self._names, self._discount))
        cooled = np.asarray(tree["log_std"]) - _COOLING * max(2 * success_rate - 1, 0)
        self.tree = tree | {"log_std": jax.device_put(np.maximum(cooled, math.log(MIN_STD)))}


def _knowing(
    weights: Tree, role: str, names: tuple[str, ...], truth: jax.Array, parameters: jax.Array
) -> jax.Array:
    """Run a network that sees the true state and parameters."""
    rows = jnp.array([weights[f"{role}_parameters"][name] for name in names]).reshape(-1, HIDDEN[0])
    return forward(weights[role], truth, (4 * parameters - 2) @ rows)


def _advantages(surprise: jax.Array, done: jax.Array, discount: float) -> jax.Array:
    """Generalized advantage estimation, backward through time and never across episodes."""

    def step(later: jax.Array, now: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        advantage = now[0] + discount * _GAE_LAMBDA * jnp.where(now[1], 0.0, later)
        return advantage, advantage

    return jax.lax.scan(step, jnp.zeros_like(surprise[0]), (surprise, done), reverse=True)[1]


def _loss(names: tuple[str, ...], weights: Tree, batch: Batch) -> jax.Array:
    if "actor_parameters" in weights:
        mean = _knowing(weights, "actor", names, batch["truth"], batch["parameters"])
    else:
        mean = forward(weights["actor"], batch["features"])
    noise = (batch["action"] - mean) / jnp.exp(weights["log_std"])
    log_probability = jnp.sum(-0.5 * noise**2 - weights["log_std"], axis=-1)
    ratio = jnp.exp(jnp.minimum(log_probability - batch["log_probability"], 3.0))
    clipped = jnp.clip(ratio, 1 - _CLIP, 1 + _CLIP)
    gain = jnp.minimum(ratio * batch["advantage"], clipped * batch["advantage"])
    # Far beyond ±1 every sampled action is clipped alike, and the policy would stop learning.
    saturation = jnp.maximum(jnp.abs(mean) - 1.3, 0) ** 2
    value = _knowing(weights, "critic", names, batch["truth"], batch["parameters"])[..., 0]
    loss = -gain.mean() + 0.05 * saturation.mean() + 2 * jnp.mean((value - batch["target"]) ** 2)
    if "anchor" in batch:
        loss += _ANCHORING * jnp.mean((mean - batch["anchor"]) ** 2)
    return loss


@partial(jax.jit, static_argnames=("names", "discount"))
def _update(
    tree: Tree, rollout: Batch, minibatches: jax.Array, names: tuple[str, ...], discount: float
) -> Tree:
    moments = {
        key: networks.merge_moments(tree[key], rollout[key]) for key in ("features", "state")
    }
    weights = {key: tree[key] for key in tree.keys() - {*moments, "optimizer"}}
    truth, next_truth = (
        jnp.concatenate([normalized(moments[key], rollout[prefix + key]) for key in moments], -1)
        for prefix in ("", "next_")
    )
    value, next_value = (
        _knowing(weights, "critic", names, each, rollout["parameters"])[..., 0]
        for each in (truth, next_truth)
    )
    # Scaled so that a reward of 1 at every step has a value of 4, at any control period.
    reward = 4 * (1 - discount) * rollout["reward"]
    surprise = reward + discount * (next_value * ~rollout["terminated"]) - value
    advantage = _advantages(surprise, rollout["done"], discount)
    samples = rollout | {
        "features": normalized(moments["features"], rollout["features"]),
        "truth": truth,
        "advantage": (advantage - advantage.mean()) / (advantage.std() + 1e-8),
        "target": value + advantage,
    }
    start = (weights, tree["optimizer"])
    return moments | networks.descended(
        partial(_loss, names), _OPTIMIZER, start, samples, minibatches
    )

"""Proximal policy optimization in JAX, top to bottom."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from adr.arrays import Array
from adr.errors import InputError
from adr.learn.rollout import Rollout, Shapes
from adr.policy import Policy

_HIDDEN = (64, 64)
_HORIZON = 1.5
"""Seconds over which a reward is discounted by a factor of e."""
_GAE_LAMBDA = 0.92
_EPOCHS = 4
_MINIBATCHES = 8
_CLIP = 0.2
_FIRST_STD, _LEAST_STD = 0.7, 0.12
"""Of the exploration noise. The floor keeps a policy able to follow ranges that move late."""
_COOLING = 0.01
"""The most that the noise's logarithm is lowered in an update, when every episode succeeds.

PPO alone lowers it so slowly that a policy comes to rely on it, and then does worse without it.
Lowered much faster, it is gone before the ranges have widened.
"""
_FIRST_RATE, _LEAST_RATE, _RATE_HALF_LIFE = 1e-3, 1.5e-4, 2000
"""The learning rate falls, or a trained policy would keep losing and regaining some success."""
_OPTIMIZER = optax.chain(
    optax.clip_by_global_norm(1.0),
    optax.adam(lambda steps: jnp.maximum(_FIRST_RATE / (1 + steps / _RATE_HALF_LIFE), _LEAST_RATE)),
)

Tree = Any
Batch = dict[str, jax.Array]


class Learner:
    """Its whole state is one tree of arrays, and a checkpoint is that tree by path."""

    def __init__(
        self, shapes: Shapes, control_period: float, seed: int, checkpoint: Mapping[str, Array]
    ) -> None:
        """Arrays that `checkpoint` lacks start afresh, such as the critic's for a new parameter."""
        self._names = shapes.parameters
        self._discount = math.exp(-control_period / _HORIZON)
        self._rng = np.random.default_rng(seed)
        weights = _first_weights(shapes, self._rng)
        fresh = {
            **weights,
            # Adam starts from zeros, and making them in JAX would compile a program for each.
            "optimizer": jax.tree.map(
                lambda leaf: np.zeros(leaf.shape, leaf.dtype),
                jax.eval_shape(_OPTIMIZER.init, weights),
            ),
            "features": _first_moments(shapes.features),
            "state": _first_moments(shapes.state),
        }
        self._tree = jax.tree.map_with_path(
            lambda path, leaf: jax.device_put(checkpoint.get(_name(path), leaf)), fresh
        )

    def policy(self) -> Policy:
        acting = {key: self._tree[key] for key in ("actor", "log_std", "features")}
        return Policy.from_checkpoint(_flat(acting))

    def checkpoint(self) -> dict[str, Array]:
        return _flat(self._tree)

    def update(self, rollout: Rollout, success_rate: float = 0.0) -> None:
        size = rollout.reward.size // _MINIBATCHES
        orders = [self._rng.permutation(size * _MINIBATCHES) for _ in range(_EPOCHS)]
        minibatches = np.reshape(orders, (-1, size)).astype(np.int32)
        tree = _update(self._tree, vars(rollout), minibatches, self._names, self._discount)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
            raise InputError(
                "learning diverged, and the policy from before was kept. "
                "Check that the task's rewards are about 0 to 1, and its observations bounded."
            )
        cooled = np.asarray(tree["log_std"]) - _COOLING * max(2 * success_rate - 1, 0)
        self._tree = tree | {"log_std": jax.device_put(np.maximum(cooled, math.log(_LEAST_STD)))}


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _flat(tree: Tree) -> dict[str, Array]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def _first_weights(shapes: Shapes, rng: np.random.Generator) -> Tree:
    def network(inputs: int, outputs: int, last_gain: float) -> Tree:
        sizes = (inputs, *_HIDDEN, outputs)
        gains = (*(1.0 for _ in _HIDDEN), last_gain)
        return [
            {
                "weight": rng.normal(0, gain / math.sqrt(rows), (rows, columns)).astype(np.float32),
                "bias": np.zeros(columns, np.float32),
            }
            for rows, columns, gain in zip(sizes, sizes[1:], gains, strict=False)
        ]

    return {
        "actor": network(shapes.features, shapes.actions, last_gain=0.01),
        "log_std": np.full(shapes.actions, math.log(_FIRST_STD), np.float32),
        "critic": network(shapes.features + shapes.state, 1, last_gain=0.1),
        # By name and from zero, so that a run resumed with more parameters keeps its critic.
        "critic_parameters": {name: np.zeros(_HIDDEN[0], np.float32) for name in shapes.parameters},
    }


def _first_moments(size: int) -> Tree:
    return {
        "count": np.zeros((), np.float32),
        "mean": np.zeros(size, np.float32),
        "variance": np.ones(size, np.float32),
    }


def _merge_moments(moments: Tree, batch: jax.Array) -> Tree:
    count = moments["count"] + batch.shape[0] * batch.shape[1]
    share = 1 - moments["count"] / count
    shift = batch.mean((0, 1)) - moments["mean"]
    variance = (1 - share) * (moments["variance"] + share * shift**2) + share * batch.var((0, 1))
    return {
        "count": count,
        "mean": moments["mean"] + share * shift,
        "variance": jnp.maximum(variance, 1e-6),
    }


def _normalized(moments: Tree, batch: jax.Array) -> jax.Array:
    normalized: jax.Array = (batch - moments["mean"]) / jnp.sqrt(moments["variance"])
    return normalized


def _forward(layers: Tree, inputs: jax.Array, first_offset: jax.Array | float = 0.0) -> jax.Array:
    hidden: jax.Array = inputs @ layers[0]["weight"] + layers[0]["bias"] + first_offset
    for layer in layers[1:]:
        hidden = jnp.tanh(hidden) @ layer["weight"] + layer["bias"]
    return hidden


def _value(
    weights: Tree, names: tuple[str, ...], truth: jax.Array, parameters: jax.Array
) -> jax.Array:
    rows = jnp.array([weights["critic_parameters"][name] for name in names]).reshape(-1, _HIDDEN[0])
    return _forward(weights["critic"], truth, (4 * parameters - 2) @ rows)[..., 0]


def _advantages(surprise: jax.Array, over: jax.Array, discount: float) -> jax.Array:
    """Generalized advantage estimation, backward through time and never across episodes."""

    def step(later: jax.Array, now: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        advantage = now[0] + discount * _GAE_LAMBDA * jnp.where(now[1], 0.0, later)
        return advantage, advantage

    return jax.lax.scan(step, jnp.zeros_like(surprise[0]), (surprise, over), reverse=True)[1]


def _loss(weights: Tree, names: tuple[str, ...], batch: Batch) -> jax.Array:
    mean = _forward(weights["actor"], batch["features"])
    noise = (batch["action"] - mean) / jnp.exp(weights["log_std"])
    log_probability = jnp.sum(-0.5 * noise**2 - weights["log_std"], axis=-1)
    ratio = jnp.exp(jnp.minimum(log_probability - batch["log_probability"], 3.0))
    clipped = jnp.clip(ratio, 1 - _CLIP, 1 + _CLIP)
    gain = jnp.minimum(ratio * batch["advantage"], clipped * batch["advantage"])
    # Far beyond ±1 every sampled action is clipped alike, and the policy would stop learning.
    saturation = jnp.maximum(jnp.abs(mean) - 1.3, 0) ** 2
    value_error = _value(weights, names, batch["truth"], batch["parameters"]) - batch["target"]
    return -gain.mean() + 0.05 * saturation.mean() + 2 * jnp.mean(value_error**2)


@partial(jax.jit, static_argnames=("names", "discount"))
def _update(
    tree: Tree, rollout: Batch, minibatches: jax.Array, names: tuple[str, ...], discount: float
) -> Tree:
    moments = {key: _merge_moments(tree[key], rollout[key]) for key in ("features", "state")}
    weights = {key: tree[key] for key in ("actor", "log_std", "critic", "critic_parameters")}
    truth, next_truth = (
        jnp.concatenate([_normalized(moments[key], rollout[prefix + key]) for key in moments], -1)
        for prefix in ("", "next_")
    )
    value = _value(weights, names, truth, rollout["parameters"])
    next_value = _value(weights, names, next_truth, rollout["parameters"]) * ~rollout["lost"]
    # Scaled so that a reward of 1 at every step has a value of 4, at any control period.
    surprise = 4 * (1 - discount) * rollout["reward"] + discount * next_value - value
    advantage = _advantages(surprise, rollout["over"], discount)
    samples = {
        "features": _normalized(moments["features"], rollout["features"]),
        "truth": truth,
        "parameters": rollout["parameters"],
        "action": rollout["action"],
        "log_probability": rollout["log_probability"],
        "advantage": (advantage - advantage.mean()) / (advantage.std() + 1e-8),
        "target": value + advantage,
    }
    samples = {key: array.reshape(value.size, *array.shape[2:]) for key, array in samples.items()}

    def descend(carry: tuple[Tree, Tree], chosen: jax.Array) -> tuple[tuple[Tree, Tree], None]:
        weights, optimizer = carry
        batch = {key: array[chosen] for key, array in samples.items()}
        updates, optimizer = _OPTIMIZER.update(jax.grad(_loss)(weights, names, batch), optimizer)
        weights = optax.apply_updates(weights, updates)
        weights["log_std"] = jnp.maximum(weights["log_std"], math.log(_LEAST_STD))
        return (weights, optimizer), None

    (weights, optimizer), _ = jax.lax.scan(descend, (weights, tree["optimizer"]), minibatches)
    return {**weights, **moments, "optimizer": optimizer}

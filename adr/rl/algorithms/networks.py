"""What the learners share. Each one's whole state is a tree of arrays, saved by their paths."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from adr.core.arrays import Array
from adr.core.errors import InputError

Tree = Any
Batch = dict[str, jax.Array]

HIDDEN = (64, 64)
MIN_STD = 0.12
"""Of the exploration noise. The floor keeps a policy able to follow ranges that move late."""


def optimizer(first_rate: float, least_rate: float, half_life: int) -> Any:
    """The learning rate falls, or a trained policy would keep losing and regaining some success."""
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adam(lambda steps: jnp.maximum(first_rate / (1 + steps / half_life), least_rate)),
    )


def restored(weights: Tree, descent: Any, rest: Tree, checkpoint: Mapping[str, Array]) -> Tree:
    """Arrays that `checkpoint` lacks start afresh, such as the critic's for a new parameter."""
    # Adam starts from zeros, and making them in JAX would compile a program for each.
    zeros = jax.tree.map(
        lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(descent.init, weights)
    )
    return jax.tree.map_with_path(
        lambda path, leaf: jax.device_put(checkpoint.get(_name(path), leaf)),
        {**weights, **rest, "optimizer": zeros},
    )


def flat(tree: Tree) -> dict[str, Array]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def finite(tree: Tree) -> Tree:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise InputError(
            "learning diverged, and the policy from before was kept. "
            "Check that the task's rewards are about 0 to 1, and its observations bounded."
        )
    return tree


def first_layer(shape: Sequence[int], gain: float, rng: np.random.Generator) -> Tree:
    """The last axis is the outputs'."""
    weight = rng.normal(0, gain / math.sqrt(math.prod(shape[:-1])), shape)
    return {"weight": weight.astype(np.float32), "bias": np.zeros(shape[-1], np.float32)}


def first_network(inputs: int, outputs: int, last_gain: float, rng: np.random.Generator) -> Tree:
    sizes, gains = (inputs, *HIDDEN, outputs), (*(1.0 for _ in HIDDEN), last_gain)
    return [first_layer(sizes[index : index + 2], gain, rng) for index, gain in enumerate(gains)]


def forward(layers: Tree, inputs: jax.Array, first_offset: jax.Array | float = 0.0) -> jax.Array:
    hidden: jax.Array = inputs @ layers[0]["weight"] + layers[0]["bias"] + first_offset
    for layer in layers[1:]:
        hidden = jnp.tanh(hidden) @ layer["weight"] + layer["bias"]
    return hidden


def first_moments(size: int) -> Tree:
    return {
        "count": np.zeros((), np.float32),
        "mean": np.zeros(size, np.float32),
        "variance": np.ones(size, np.float32),
    }


def merge_moments(moments: Tree, batch: jax.Array) -> Tree:
    count = moments["count"] + batch.shape[0] * batch.shape[1]
    share = 1 - moments["count"] / count
    shift = batch.mean((0, 1)) - moments["mean"]
    variance = (1 - share) * (moments["variance"] + share * shift**2) + share * batch.var((0, 1))
    return {
        "count": count,
        "mean": moments["mean"] + share * shift,
        "variance": jnp.maximum(variance, 1e-6),
    }


def normalized(moments: Tree, batch: jax.Array) -> jax.Array:
    scaled: jax.Array = (batch - moments["mean"]) / jnp.sqrt(moments["variance"])
    return scaled


def shuffled(samples: int, parts: int, epochs: int, rng: np.random.Generator) -> Array:
    """Return the samples of each minibatch, as rows."""
    size = samples // parts
    orders = [rng.permutation(size * parts) for _ in range(epochs)]
    return np.reshape(orders, (-1, size)).astype(np.int32)


def descended(
    loss: Callable[[Tree, Batch], jax.Array],
    descent: Any,
    start: tuple[Tree, Tree],
    samples: Batch,
    minibatches: jax.Array,
) -> Tree:
    """Step once for each minibatch, from these weights and this state of the optimizer.

    Samples start with the axes (steps, robots).
    """
    rows = {
        key: each.reshape(math.prod(each.shape[:2]), *each.shape[2:])
        for key, each in samples.items()
    }

    def step(carry: tuple[Tree, Tree], chosen: jax.Array) -> tuple[tuple[Tree, Tree], None]:
        weights, state = carry
        batch = {key: each[chosen] for key, each in rows.items()}
        updates, state = descent.update(jax.grad(loss)(weights, batch), state)
        weights = optax.apply_updates(weights, updates)
        weights["log_std"] = jnp.maximum(weights["log_std"], math.log(MIN_STD))
        return (weights, state), None

    (weights, state), _ = jax.lax.scan(step, start, minibatches)
    return {**weights, "optimizer": state}


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")

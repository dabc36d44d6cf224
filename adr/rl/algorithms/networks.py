"""What PPO and distillation share: MLPs, running means and variances, and minibatch descent.

An algorithm's whole state is one pytree of arrays. A checkpoint names each array by its path.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from adr.core.arrays import Array
from adr.core.errors import InputError

PyTree = Any
Batch = dict[str, jax.Array]
Loss = Callable[[PyTree, Batch], jax.Array]

RUNNING_STATS = ("features", "state")  # The inputs that are normalized, and the keys of their stats
HIDDEN_SIZE = 64
MIN_STD = 0.12  # Some exploration noise keeps a policy able to follow ranges that move late.


def has_gpu() -> bool:
    return jax.default_backend() != "cpu"


def make_optimizer(initial_rate: float, min_rate: float, half_life: int) -> Any:
    """Return Adam with a falling rate, without which a trained policy's success keeps wavering."""
    adam = optax.adam(lambda steps: jnp.maximum(initial_rate / (1 + steps / half_life), min_rate))
    return optax.chain(optax.clip_by_global_norm(1.0), adam)


def restore(weights: PyTree, stats: PyTree, optimizer: Any, saved: Mapping[str, Array]) -> PyTree:
    """Return a checkpoint's state. What it lacks, such as a new parameter's weights, is fresh."""
    # Adam starts from zeros, and making them in JAX would compile a program for each.
    shapes = jax.eval_shape(optimizer.init, weights)
    zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    fresh = {**weights, **stats, "optimizer": zeros}
    state = jax.tree.map_with_path(lambda path, leaf: saved.get(_name(path), leaf), fresh)
    return jax.device_put(state)


def to_checkpoint(state: PyTree) -> dict[str, Array]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(state)}


def check_finite(state: PyTree) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
        raise InputError(
            "learning diverged, and the policy from before was kept. "
            "Check that the task's rewards are about 0 to 1, and its observations bounded."
        )


def init_layer(shape: Sequence[int], gain: float, rng: np.random.Generator) -> PyTree:
    """Return random weights and zero biases. The last axis of `shape` counts the outputs."""
    weight = rng.normal(0, gain / math.sqrt(math.prod(shape[:-1])), shape)
    return {"weight": weight.astype(np.float32), "bias": np.zeros(shape[-1], np.float32)}


def init_mlp(inputs: int, outputs: int, output_gain: float, rng: np.random.Generator) -> PyTree:
    hidden = [init_layer((size, HIDDEN_SIZE), 1.0, rng) for size in (inputs, HIDDEN_SIZE)]
    return [*hidden, init_layer((HIDDEN_SIZE, outputs), output_gain, rng)]


def mlp(layers: PyTree, inputs: jax.Array, first_offset: jax.Array | float = 0.0) -> jax.Array:
    hidden: jax.Array = inputs @ layers[0]["weight"] + layers[0]["bias"] + first_offset
    for layer in layers[1:]:
        hidden = jnp.tanh(hidden) @ layer["weight"] + layer["bias"]
    return hidden


def init_running_stats(size: int) -> PyTree:
    zeros = np.zeros(size, np.float32)
    return {"count": np.zeros((), np.float32), "mean": zeros, "variance": zeros + 1}


def update_running_stats(stats: PyTree, batch: jax.Array) -> PyTree:
    """Merge a batch, shaped (steps, robots, size), into a running mean and variance."""
    count = stats["count"] + batch.shape[0] * batch.shape[1]
    share = 1 - stats["count"] / count
    shift = batch.mean((0, 1)) - stats["mean"]
    variance = (1 - share) * (stats["variance"] + share * shift**2) + share * batch.var((0, 1))
    mean = stats["mean"] + share * shift
    return {"count": count, "mean": mean, "variance": jnp.maximum(variance, 1e-6)}


def normalize(stats: PyTree, batch: jax.Array) -> jax.Array:
    return jnp.divide(batch - stats["mean"], jnp.sqrt(stats["variance"]))


def draw_minibatches(samples: int, per_epoch: int, epochs: int, rng: np.random.Generator) -> Array:
    """Return a row of sample indices for each minibatch."""
    size = samples // per_epoch
    orders = [rng.permutation(size * per_epoch) for _ in range(epochs)]
    return np.reshape(orders, (-1, size)).astype(np.int32)


def minimize(loss: Loss, optimizer: Any, state: PyTree, samples: Batch, order: Any) -> PyTree:
    """Take a gradient step for each minibatch in `order`. Samples are (steps, robots, ...)."""
    rows = jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2), samples)

    def step(
        carry: tuple[PyTree, PyTree], indices: jax.Array
    ) -> tuple[tuple[PyTree, PyTree], None]:
        weights, optimizer_state = carry
        gradient = jax.grad(loss)(weights, jax.tree.map(lambda array: array[indices], rows))
        updates, optimizer_state = optimizer.update(gradient, optimizer_state)
        weights = optax.apply_updates(weights, updates)
        weights["log_std"] = jnp.maximum(weights["log_std"], math.log(MIN_STD))
        return (weights, optimizer_state), None

    weights = {key: state[key] for key in state.keys() - {*RUNNING_STATS, "optimizer"}}
    (weights, optimizer_state), _ = jax.lax.scan(step, (weights, state["optimizer"]), order)
    return state | weights | {"optimizer": optimizer_state}


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")

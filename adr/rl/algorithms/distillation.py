"""Teacher-student distillation (DAgger), in JAX."""

import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from adr.core.arrays import Array
from adr.policy.network import keypoints
from adr.rl.algorithms import networks
from adr.rl.algorithms.networks import MIN_STD, Batch, PyTree
from adr.rl.rollout import STUDENT_ROBOTS, Rollout, Shapes

_KEYPOINTS = 8
_KERNELS = ((4, 4, 3, 16), (3, 3, 16, 16), (1, 1, 16, _KEYPOINTS))  # height, width, inputs, outputs
_MAX_EPOCHS = 2
_MINIBATCH_SIZE = 64
_REFERENCE_SHARE = 0.1  # The share of a reference policy's action in the student's target
_OVERSHOOT_WEIGHT = 0.02  # Actions are clipped, so going beyond a teacher at ±1 is hardly an error.
_OPTIMIZER = networks.make_optimizer(initial_rate=2e-3, min_rate=3e-4, half_life=6000)


class Distillation:
    """A student that learns its teacher's action in the states that its own actions lead to."""

    def __init__(self, shapes: Shapes, rng: Generator, checkpoint: Mapping[str, Array]) -> None:
        self._rng = rng
        kernels = _KERNELS if all(shapes.image) else ()
        inputs = shapes.features + (2 * _KEYPOINTS if kernels else 0)
        weights = {
            "actor": networks.init_mlp(inputs, shapes.actions, 0.01, rng),
            "filters": [networks.init_layer(shape, math.sqrt(2), rng) for shape in kernels],
            "log_std": np.full(shapes.actions, math.log(MIN_STD), np.float32),
        }
        stats = {"features": networks.init_running_stats(shapes.features)}
        self.state = networks.restore(weights, stats, _OPTIMIZER, checkpoint)

    def update(self, rollout: Rollout, epochs: int, reference: Array | None) -> None:
        """Learn from the student's robots, staying close to their `reference` actions."""
        target = np.clip(rollout.teacher_action[:, STUDENT_ROBOTS], -1, 1)
        if reference is not None:
            target += _REFERENCE_SHARE * (np.clip(reference, -1, 1) - target)
        count = math.prod(target.shape[:2])
        epochs = min(epochs, _MAX_EPOCHS)
        order = networks.draw_minibatches(count, count // _MINIBATCH_SIZE, epochs, self._rng)
        samples = {"features": rollout.features, "image": rollout.image, "target": target}
        state = _update(self.state, samples, order)
        networks.check_finite(state)
        self.state = state


@jax.jit
def _update(state: PyTree, samples: Batch, order: jax.Array) -> PyTree:
    stats = networks.update_running_stats(state["features"], samples["features"])
    samples["features"] = networks.normalize(stats, samples["features"][:, STUDENT_ROBOTS])
    return networks.minimize(_loss, _OPTIMIZER, state | {"features": stats}, samples, order)


def _loss(weights: PyTree, batch: Batch) -> jax.Array:
    inputs = batch["features"]
    if filters := [(layer["weight"], layer["bias"]) for layer in weights["filters"]]:
        inputs = jnp.concatenate([inputs, keypoints(filters, batch["image"], jnp)], axis=-1)
    error = networks.mlp(weights["actor"], inputs) - batch["target"]
    overshoots = (jnp.abs(batch["target"]) >= 1) & (error * batch["target"] > 0)
    return jnp.mean(jnp.where(overshoots, _OVERSHOOT_WEIGHT, 1) * error**2)

"""A student, which learns to act as its teacher would wherever its own actions have led it."""

import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from adr.core.arrays import Array
from adr.policy.network import keypoints
from adr.rl.algorithms import networks
from adr.rl.algorithms.networks import MIN_STD, Batch, Tree
from adr.rl.rollout import STUDENTS, Rollout, Shapes

_FILTERS = ((4, 4, 3, 16), (3, 3, 16, 16), (1, 1, 16, 8))
"""Each layer's height, width, inputs and outputs. Each of the last outputs finds a point."""
_EPOCHS, _MINIBATCH = 2, 64
_ANCHORING = 0.1
"""The share of an anchor's action in what the student is to do."""
_OPTIMIZER = networks.optimizer(first_rate=2e-3, least_rate=3e-4, half_life=6000)


class Distillation:
    def __init__(
        self, shapes: Shapes, rng: np.random.Generator, checkpoint: Mapping[str, Array]
    ) -> None:
        self._rng, filters = rng, _FILTERS if all(shapes.image) else ()
        inputs = shapes.features + (2 * filters[-1][-1] if filters else 0)
        weights = {
            "actor": networks.first_network(inputs, shapes.actions, 0.01, rng),
            "filters": [networks.first_layer(shape, math.sqrt(2), rng) for shape in filters],
            "log_std": np.full(shapes.actions, math.log(MIN_STD), np.float32),
        }
        moments = {"features": networks.first_moments(shapes.features)}
        self.tree = networks.restored(weights, _OPTIMIZER, moments, checkpoint)

    def update(self, rollout: Rollout, anchor: Array | None) -> None:
        """`anchor` has the actions to stay close to, for the student's robots."""
        wanted = np.clip(rollout.advice[:, STUDENTS], -1, 1)
        if anchor is not None:
            wanted += _ANCHORING * (np.clip(anchor, -1, 1) - wanted)
        count = math.prod(wanted.shape[:2])
        minibatches = networks.shuffled(count, count // _MINIBATCH, _EPOCHS, self._rng)
        tree = _update(self.tree, rollout.features, rollout.image, wanted, minibatches)
        self.tree = networks.finite(tree)


def _loss(weights: Tree, batch: Batch) -> jax.Array:
    inputs, wanted = batch["features"], batch["wanted"]
    if filters := [(each["weight"], each["bias"]) for each in weights["filters"]]:
        inputs = jnp.concatenate([inputs, keypoints(filters, batch["image"], jnp)], axis=-1)
    error = networks.forward(weights["actor"], inputs) - wanted
    # Beyond ±1 an action is clipped, so going further than a teacher who is there is no error.
    return jnp.mean(jnp.where((jnp.abs(wanted) >= 1) & (error * wanted > 0), 0.02, 1) * error**2)


@jax.jit
def _update(
    tree: Tree, features: jax.Array, image: jax.Array, wanted: jax.Array, minibatches: jax.Array
) -> Tree:
    moments = networks.merge_moments(tree["features"], features)
    own = networks.normalized(moments, features[:, STUDENTS])
    samples = {"features": own, "image": image, "wanted": wanted}
    start = ({key: tree[key] for key in ("actor", "filters", "log_std")}, tree["optimizer"])
    return {"features": moments} | networks.descended(
        _loss, _OPTIMIZER, start, samples, minibatches
    )

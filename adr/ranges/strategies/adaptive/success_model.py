"""A model of the probability of success over all parameters at once.

An episode succeeds if nothing makes it fail (a noisy AND). Each cause of failure has a *hazard*, which
is −log of the probability that the episode survives it:

- The **base** hazard is the same everywhere. It sets the best success that the policy has.
- Each side of each parameter has a logistic **wall**, beyond which that parameter alone fails.
- Each side also has a **grade**: a hazard in proportion to the distance, with no place to begin.
- A few **joint** causes are logistic regressions, quadratic in all parameters. They stand for
  effects that add up or make up for each other, such as a heavy arm and a strong motor.

Episodes with exploration noise have their own base hazard, and their own offset in the joint ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import OUTWARD

JOINT_CAUSES = 3
# A wall's reach is `_REACH_UNIT · sinh(position)`: on a log scale, except within this distance of
# the anchor, where it passes through zero.
_REACH_UNIT = 0.02


def position_of(reach: Array | float) -> Array:
    position: Array = np.arcsinh(np.asarray(reach) / _REACH_UNIT)
    return position


def reach_of(position: Array) -> Array:
    return _REACH_UNIT * np.sinh(position)


def softplus(logit: Array) -> Array:
    """Return the hazard of a cause whose log odds of failure are `logit`."""
    # The clip keeps clear of overflow, and of denormal numbers, on which arithmetic is slow.
    return np.maximum(np.log1p(np.exp(np.clip(logit, -30, 20))), logit)


@dataclass(frozen=True)
class Weights:
    """The model's unknowns, or one number for each of them, such as a gradient.

    A *typical* value is shared by all parameters, which lets few episodes speak for many of them.
    """

    base: Array  # The base hazard's logit, and what exploration adds to it
    typical_position: Array  # Shaped (1,)
    extra_position: Array  # Of each wall, shaped (sides, parameters)
    log_softness: Array  # A wall's width relative to its reach, shaped (sides, parameters)
    typical_log_grade: Array  # Shaped (1,)
    extra_log_grade: Array  # Shaped (sides, parameters)
    bias: Array  # Of each joint cause, and what exploration adds to it: (2, causes)
    linear: Array  # On the offsets from the anchor, shaped (causes, parameters)
    typical_quadratic: Array  # On their squares, shaped (causes, 1)
    extra_quadratic: Array  # Shaped (causes, parameters)

    @property
    def position(self) -> Array:
        return self.typical_position + self.extra_position

    @property
    def grade(self) -> Array:
        return np.exp(self.typical_log_grade + self.extra_log_grade)

    @property
    def quadratic(self) -> Array:
        return self.typical_quadratic + self.extra_quadratic

    def vector(self) -> Array:
        return np.concatenate([array.ravel() for array in vars(self).values()])

    def with_vector(self, vector: Array) -> Self:
        arrays = list(vars(self).values())
        parts = np.split(vector, np.cumsum([array.size for array in arrays])[:-1])
        return type(self)(*(part.reshape(a.shape) for part, a in zip(parts, arrays, strict=True)))


@dataclass(frozen=True)
class Logits:
    """The log odds with which each cause makes each episode fail. Episodes are the last axis."""

    base: Array
    walls: Array  # (sides, parameters, episodes)
    joint: Array  # (causes, episodes)


@dataclass(frozen=True)
class SuccessModel:
    """The weights, and the *anchor*: the point from which their distances are measured."""

    anchor: Array
    weights: Weights

    def probability(self, points: Array, explored: Mask | bool = False) -> Array:
        """Return the probability of success at points shaped (episodes, parameters)."""
        offsets = self.offsets(points)
        logits = self.logits(offsets, np.full(len(points), explored))
        walls, joint = softplus(logits.walls).sum(axis=(0, 1)), softplus(logits.joint).sum(axis=0)
        hazard = softplus(logits.base) + walls + self.grade_hazard(offsets) + joint
        probability: Array = np.exp(-hazard, dtype=float)
        return probability

    @cached_property
    def best_success(self) -> float:
        """The success at the anchor, were it within every wall."""
        hazard = softplus(self.weights.base[0]) + softplus(self.weights.bias[0]).sum()
        return float(np.exp(-hazard))

    def offsets(self, points: Array) -> Array:
        """Return the points' offsets from the anchor, shaped (parameters, episodes)."""
        return np.ascontiguousarray((points - self.anchor).T, dtype=np.float32)

    def logits(self, offsets: Array, explored: Mask) -> Logits:
        weights = self.weights
        linear, quadratic = weights.linear.astype(np.float32), weights.quadratic.astype(np.float32)
        # Not matrix products, whose threads take ten times as long when a trainer holds the cores.
        joint = np.einsum("kp,pe->ke", linear, offsets)
        joint += np.einsum("kp,pe->ke", quadratic, offsets * offsets)
        joint += weights.bias[0, :, None] + weights.bias[1, :, None] * explored
        base = weights.base[0] + weights.base[1] * explored
        return Logits(base, self.wall_logits(offsets), joint)

    def grade_hazard(self, offsets: Array) -> Array:
        """Return the hazard of all grades together, for each episode."""
        low, high = self.weights.grade.astype(np.float32)
        hazard: Array = np.einsum("p,pe->e", low + high, np.maximum(offsets, 0))
        hazard -= np.einsum("p,pe->e", low, offsets)
        return np.maximum(hazard, 0)  # Rounding may leave less.

    def wall_logits(self, offsets: Array) -> Array:
        """Take offsets shaped (parameters, any), or those of each side."""
        steepness, intercept = self.wall_lines
        logits: Array = steepness[..., None] * offsets
        logits += intercept[..., None]
        return logits

    @cached_property
    def wall_lines(self) -> tuple[Array, Array]:
        """The slope and the intercept of each wall's logit, as a function of the offset."""
        position, softness = self.weights.position, np.exp(self.weights.log_softness)
        steepness = OUTWARD / (_REACH_UNIT * np.cosh(position) * softness)
        return steepness.astype(np.float32), (-np.tanh(position) / softness).astype(np.float32)

    def joint_changes(self, offsets: Array) -> Array:
        """Return what each parameter alone adds to each joint logit, with the causes first.

        The offsets are shaped (sides, parameters, any).
        """
        linear, quadratic = np.array([self.weights.linear, self.weights.quadratic])[:, :, None, :, None]
        changes: Array = (linear + quadratic * offsets) * offsets
        return changes

    def anchored_at(self, anchor: Array) -> "SuccessModel":
        """Return the same model about another point. Only the grades move along with it."""
        shift, weights = anchor - self.anchor, self.weights
        position = position_of(reach_of(weights.position) - OUTWARD * shift)
        stretch = np.log(np.cosh(weights.position) / np.cosh(position))
        linear, quadratic = weights.linear, weights.quadratic
        bias = weights.bias[0] + ((linear + quadratic * shift) * shift).sum(axis=1)
        moved = replace(
            weights,
            extra_position=position - weights.typical_position,
            log_softness=weights.log_softness + stretch,
            bias=np.array([bias, weights.bias[1]]),
            linear=linear + 2 * quadratic * shift,
        )
        return SuccessModel(anchor.copy(), moved)

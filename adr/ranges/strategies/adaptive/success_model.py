"""A model of the probability of success over all parameters at once.

An episode succeeds if nothing makes it fail (a noisy AND). Each cause of failure has a *hazard*,
which is −log of the probability that the episode survives it:

- The **base** hazard is the same everywhere. It sets the best success that the policy has.
- Each side of each parameter has a logistic **wall**, beyond which that parameter alone fails.
- Each side also has a **grade**: a hazard in proportion to the distance, with no place to begin.
- A few **joint** causes are logistic regressions, quadratic in all parameters. They stand for
  effects that add up or make up for each other, such as a heavy arm and a strong motor.

Episodes with exploration noise have their own base hazard, and their own offset in the joint ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from adr.core.arrays import Array, Mask
from adr.ranges.strategies.protocol import OUTWARD

JOINT_CAUSES = 3
# A wall's reach is `_REACH_UNIT · sinh(position)`: on a log scale, except within this distance of
# the anchor, where it passes through zero.
_REACH_UNIT = 0.02
# Within these, single precision neither overflows nor has denormal numbers, which are slow.
_MIN_LOGIT, _MAX_LOGIT = -30, 40
_MAX_EXPONENT = 15  # Far beyond any fit, but a line search may try anything.
_CHUNK_VALUES, _MIN_CHUNK = 32_768, 128  # Chunks of episodes fit in the processor's cache.


def position_of(reach: Array | float) -> Array:
    position: Array = np.arcsinh(np.asarray(reach) / _REACH_UNIT)
    return position


def reach_of(position: Array) -> Array:
    return _REACH_UNIT * np.sinh(position)


def softplus(logit: Array) -> Array:
    """Return the hazard of a cause whose log odds of failure are `logit`."""
    hazard: Array = np.maximum(np.log(1 + np.exp(np.minimum(logit, _MAX_LOGIT))), logit)
    return hazard


def _bounded_exp(exponent: Array) -> Array:
    return np.exp(np.clip(exponent, -_MAX_EXPONENT, _MAX_EXPONENT))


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
        return np.clip(self.typical_position + self.extra_position, -_MAX_EXPONENT, _MAX_EXPONENT)

    @property
    def softness(self) -> Array:
        return _bounded_exp(self.log_softness)

    @property
    def grade(self) -> Array:
        return _bounded_exp(self.typical_log_grade + self.extra_log_grade)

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
class Features:
    """A chunk of episodes as the model reads them, with the episodes on the last axis."""

    offsets: Array  # From the anchor, shaped (parameters, episodes)
    squares: Array
    distances: Array  # The offsets without their sign
    explored: Mask


@dataclass(frozen=True)
class Hazards:
    """Each episode's hazard, and the probability that each logistic cause makes it fail."""

    total: Array
    grades: Array  # The part of the total that is from these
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
        return self.predictions(points, explored)[0]

    def predictions(self, points: Array, explored: Mask | bool = False) -> tuple[Array, Array]:
        """Also return the probability of failing by each joint cause, shaped (causes, episodes)."""
        chunks = map(self.hazards, self.features(points, explored))
        totals, joint = zip(*((hazards.total, hazards.joint) for hazards in chunks), strict=True)
        return np.exp(-np.concatenate(totals)), np.hstack(joint)

    @cached_property
    def best_success(self) -> float:
        """The success at the anchor, were it within every wall."""
        hazard = softplus(self.weights.base[0]) + softplus(self.weights.bias[0]).sum()
        return float(np.exp(-hazard))

    def features(self, points: Array, explored: Mask | bool = False) -> Iterator[Features]:
        size = max(_CHUNK_VALUES // len(self.anchor), _MIN_CHUNK)
        flags = np.broadcast_to(explored, len(points))
        for first in range(0, len(points), size):
            offsets = points[first : first + size].T.astype(np.float32, order="C")
            offsets -= self.anchor.astype(np.float32)[:, None]
            yield Features(offsets, offsets * offsets, np.abs(offsets), flags[first : first + size])

    def hazards(self, features: Features) -> Hazards:
        weights, offsets = self.weights, features.offsets
        base = weights.base[0] + weights.base[1] * features.explored
        # Not matrix products, whose threads take ten times as long when a trainer holds the cores.
        linear, quadratic, (both_grades, grade_tilt) = self._single_precision
        joint = np.einsum("kp,pe->ke", linear, offsets)
        joint += np.einsum("kp,pe->ke", quadratic, features.squares)
        joint = joint + weights.bias[0, :, None] + weights.bias[1, :, None] * features.explored
        grades = np.einsum("p,pe->e", both_grades, features.distances)
        grades = np.maximum(grades + np.einsum("p,pe->e", grade_tilt, offsets), 0)

        # This is `softplus` and `expit` of the walls, which take most of the time, in place.
        odds = self.wall_logits(offsets)
        beyond = np.maximum(odds - _MAX_LOGIT, 0).sum(axis=(0, 1)) if odds.max() > _MAX_LOGIT else 0
        np.exp(odds.clip(_MIN_LOGIT, _MAX_LOGIT, out=odds), out=odds)
        odds_plus_one = odds + 1
        walls = np.log(odds_plus_one[0] * odds_plus_one[1]).sum(axis=0) + beyond
        odds /= odds_plus_one
        total = softplus(base) + walls + grades + softplus(joint).sum(axis=0)
        return Hazards(total, grades, expit(base), odds, expit(joint))

    @cached_property
    def _single_precision(self) -> tuple[Array, ...]:
        weights = self.weights
        low, high = weights.grade
        arrays = weights.linear, weights.quadratic, np.array([high + low, high - low]) / 2
        return tuple(array.astype(np.float32) for array in arrays)

    def wall_logits(self, offsets: Array) -> Array:
        """Take offsets shaped (parameters, any), or those of each side."""
        steepness, intercept = self.wall_lines
        logits: Array = steepness[..., None] * offsets
        logits += intercept[..., None]
        return logits

    @cached_property
    def wall_lines(self) -> tuple[Array, Array]:
        """The slope and the intercept of each wall's logit, as a function of the offset."""
        position, softness = self.weights.position, self.weights.softness
        steepness = OUTWARD / (_REACH_UNIT * np.cosh(position) * softness)
        return steepness.astype(np.float32), (-np.tanh(position) / softness).astype(np.float32)

    def joint_changes(self, offsets: Array) -> Array:
        """Return what each parameter alone adds to each joint logit, with the causes first.

        The offsets are shaped (sides, parameters, any).
        """
        linear, quadratic = np.array([self.weights.linear, self.weights.quadratic])[
            :, :, None, :, None
        ]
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

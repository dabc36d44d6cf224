"""Fits the success model to episodes: the posterior's maximum, by L-BFGS from the last fit."""

import os
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from adr.core.arrays import Array, Mask
from adr.ranges.episodes import Outcomes
from adr.ranges.strategies.adaptive.success_model import (
    JOINT_CAUSES,
    SuccessModel,
    Weights,
    position_of,
    softplus,
)
from adr.ranges.strategies.protocol import Box


def T(name, default):
    return float(os.environ.get("T_" + name, default))


_CHUNK_VALUES = 32_768  # Episodes are taken in chunks that fit in the processor's cache.

# The priors, each as a center and a scale. All have a Student's t distribution.
_DEGREES_OF_FREEDOM = T("DOF", 4)
_BASE = [-2.5, 0.0], [T("BASESD", 2.0), 1.5]
_TYPICAL_POSITION = float(position_of(T("REACH", 0.3))), 1.0
_POSITION_SCALE = T("POSSD", 1.3)  # About the typical position
_SOFTNESS_SCALE = T("SOFTSD", 0.5)
# Each joint cause is less likely than the last, or all would fit the same effect.
_BIAS = [T("BIAS", -4.0) - np.arange(JOINT_CAUSES), np.zeros(JOINT_CAUSES)], [[T("BIASSD", 3.0)], [1.0]]
_JOINT_SPREAD = T(
    "SPREAD", 0.5
)  # How much a joint logit varies over the episodes, from all parameters


def initial_model(box: Box) -> SuccessModel:
    """Return what is assumed before any episode: the prior, with no wall inside the ranges."""
    center, _ = _prior(np.ones(box.edges.shape))
    position = np.maximum(center.position, position_of(np.abs(box.edges - box.center)))
    return SuccessModel(box.center, replace(center, position=position))


def fit(start: SuccessModel, episodes: Outcomes, passes: int) -> SuccessModel:
    """Improve a model, with about this many passes over the episodes."""
    posterior = _Posterior(start, episodes)
    first = start.weights.vector()
    # Searching in units of each weight's standard deviation takes far fewer steps.
    std = posterior.curvature(start) ** -0.5

    def model_at(step: Array) -> SuccessModel:
        return SuccessModel(start.anchor, start.weights.with_vector(first + std * step))

    def objective(step: Array) -> tuple[float, Array]:
        loss, gradient = posterior.loss(model_at(step))
        return loss, std * gradient

    options = {"maxfun": passes, "ftol": 1e-6, "gtol": 0.02}
    step = minimize(objective, 0 * first, jac=True, method="L-BFGS-B", options=options).x
    return model_at(step)


def _prior(feature_sizes: Array) -> tuple[Weights, Weights]:
    """Return the centers and the scales, given the RMS of the offsets and of their squares."""
    parameters = feature_sizes.shape[1]
    slope_scale = _JOINT_SPREAD / parameters**0.5 / feature_sizes[:, None]
    shapes = {
        "base": (_BASE, (2,)),
        "typical_position": (_TYPICAL_POSITION, (1,)),
        "position": ((_TYPICAL_POSITION[0], _POSITION_SCALE), (2, parameters)),
        "log_softness": (
            (-np.log(T("SOFT", 5) + np.log(parameters)), _SOFTNESS_SCALE),
            (2, parameters),
        ),
        "bias": (_BIAS, (2, JOINT_CAUSES)),
        "slope": ((0.0, slope_scale), (2, JOINT_CAUSES, parameters)),
    }
    center, scale = (
        Weights(**{name: np.full(shape, prior[part]) for name, (prior, shape) in shapes.items()})
        for part in range(2)
    )
    return center, scale


class _Posterior:
    """The negative log posterior of the weights, with its gradient and its curvature."""

    def __init__(self, model: SuccessModel, episodes: Outcomes) -> None:
        size = max(_CHUNK_VALUES // len(model.anchor), 128)
        chunks = [episodes[first : first + size] for first in range(0, len(episodes), size)]
        self._chunks = [(model.offsets(c.points), c.explored, c.success) for c in chunks]
        squares = (offsets * offsets for offsets, _, _ in self._chunks)
        moments = sum(np.array([x.sum(axis=1), (x * x).sum(axis=1)], float) for x in squares)
        # The floor is for a parameter that has hardly left the anchor.
        sizes = np.maximum(np.sqrt(moments / len(episodes)), [[0.01], [0.01**2]])
        self._center, scale = _prior(sizes)
        self._scale = scale.vector()

    def loss(self, model: SuccessModel) -> tuple[float, Array]:
        deviation, precision = self._prior_terms(model.weights)
        ratios = (deviation / self._scale) ** 2 / _DEGREES_OF_FREEDOM
        loss = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(ratios).sum()
        gradient = precision * deviation
        prior_gradient = model.weights.with_vector(gradient)  # Its arrays are views.
        prior_gradient.typical_position[0] -= prior_gradient.position.sum()
        for offsets, explored, success in self._chunks:
            hazard, *failing = _hazards(model, offsets, explored)
            loss += hazard[success].sum() - np.log(-np.expm1(-hazard[~success])).sum()
            loss_per_hazard = np.where(success, 1, -_odds(hazard)).astype(np.float32)
            sums = [part * loss_per_hazard for part in failing]
            gradient += _by_weight(model, offsets, explored, *sums, power=1)
        return float(loss), gradient

    def curvature(self, model: SuccessModel) -> Array:
        """Return the diagonal of the Fisher information, plus the prior's."""
        _, curvature = self._prior_terms(model.weights)
        prior = model.weights.with_vector(curvature)
        prior.typical_position[0] += prior.position.sum()
        for offsets, explored, _ in self._chunks:
            hazard, *failing = _hazards(model, offsets, explored)
            odds = _odds(hazard).astype(np.float32)
            sums = [part * part * odds for part in failing]
            curvature += _by_weight(model, offsets, explored, *sums, power=2)
        return curvature

    def _prior_terms(self, weights: Weights) -> tuple[Array, Array]:
        """Return each weight's deviation from its prior's center, and the prior's pull per unit."""
        center = replace(self._center, position=0 * weights.position + weights.typical_position)
        deviation = weights.vector() - center.vector()
        variance = _DEGREES_OF_FREEDOM * self._scale**2 + deviation**2
        return deviation, (_DEGREES_OF_FREEDOM + 1) / variance


def _hazards(model: SuccessModel, offsets: Array, explored: Mask) -> tuple[Array, ...]:
    """Return each episode's hazard, and its slope by the base, wall and joint logits."""
    logits = model.logits(offsets, explored)
    base, walls, joint = map(softplus, (logits.base, logits.walls, logits.joint))
    hazard = base + walls.sum(axis=(0, 1)) + joint.sum(axis=0)
    return hazard, *(-np.expm1(-part) for part in (base, walls, joint))


def _odds(hazard: Array) -> Array:
    odds: Array = 1 / np.expm1(np.minimum(hazard, 30))
    return odds


def _by_weight(
    model: SuccessModel,
    offsets: Array,
    explored: Mask,
    base: Array,
    walls: Array,
    joint: Array,
    power: int,
) -> Array:
    """Sum a term for each logit, times the logit's derivative by each weight to this power."""
    steepness, intercept = (line.astype(float) for line in model.wall_lines)
    tanh = np.tanh(model.weights.position)
    softness = np.exp(model.weights.log_softness)
    # A wall's derivatives are lines in the offset, so sums over its powers are all that is needed.
    squares = offsets * offsets
    sums = [
        walls.sum(axis=-1),
        *(np.einsum("spe,pe->sp", walls, x) for x in (offsets, squares)[:power]),
    ]

    def summed(constant: Array, slope: Array) -> Array:
        if power == 1:
            return constant * sums[0] + slope * sums[1]
        square = constant**2 * sums[0] + 2 * constant * slope * sums[1] + slope**2 * sums[2]
        return np.maximum(square, 0)

    features = (offsets, squares) if power == 1 else (squares, squares * squares)
    return Weights(
        base=np.array([base.sum(), base[explored].sum()]),
        typical_position=np.zeros(1),
        position=summed((tanh**2 - 1) / softness, -tanh * steepness),
        log_softness=summed(-intercept, -steepness),
        bias=np.array([joint.sum(axis=1), joint[:, explored].sum(axis=1)]),
        slope=np.array([np.einsum("ke,pe->kp", joint, feature) for feature in features]),
    ).vector()

"""Fits the success model to episodes: the posterior's maximum, by L-BFGS from the last fit."""

import os
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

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
_GRADES = T("GRADES", 0.1)  # Summed over the parameters
_GRADE_SCALES = 2.0, T("GRADESD", 1.0)  # Of the typical log grade, and of each about it
_SHARPNESS = 5.0  # A single wall's reach over its width
# How much a joint logit varies: from the parameters' own weights, and from the typical one.
_JOINT_SPREAD, _TYPICAL_SPREAD = T("SPREAD", 1.5), 3.0

_RESTART_RETREAT = T("RETREAT", 1.5)
_RESTART_LOGIT, _RESTART_SPREAD = -1.0, 2.0  # The new cause's mean and deviation
_RESTART_EPISODES = 1024
_RESTART_PASSES = int(T("RPASSES", 50))


def initial_model(box: Box) -> SuccessModel:
    """Return what is assumed before any episode: the prior, with no wall inside the ranges."""
    weights, _ = _prior(np.ones(box.edges.shape))
    beyond = position_of(np.abs(box.edges - box.center)) - weights.typical_position
    return SuccessModel(box.center, replace(weights, extra_position=np.maximum(beyond, 0)))


def fit(start: SuccessModel, episodes: Outcomes, passes: int, restart: bool) -> SuccessModel:
    """Improve a model, with about this many passes over the episodes.

    Walls can imitate a joint cause well enough that it never gets a gradient. A `restart` also
    tries them further out, with the idlest joint cause in their place, and keeps the better fit.
    """
    posterior = _Posterior(start, episodes)
    fits = [_minimize(posterior, start, passes)]
    if restart:
        fits.append(_minimize(posterior, _restarted(fits[0][1], episodes), _RESTART_PASSES))
    return min(fits, key=lambda fit: fit[0])[1]


def _minimize(
    posterior: "_Posterior", start: SuccessModel, passes: int
) -> tuple[float, SuccessModel]:
    first = start.weights.vector()
    # Searching in units of each weight's standard deviation takes far fewer steps.
    std = posterior.curvature(start) ** -0.5

    def model_at(step: Array) -> SuccessModel:
        return SuccessModel(start.anchor, start.weights.with_vector(first + std * step))

    def objective(step: Array) -> tuple[float, Array]:
        loss, gradient = posterior.loss(model_at(step))
        return loss, std * gradient

    options = {"maxfun": passes, "ftol": 1e-5, "gtol": 0.05}
    found = minimize(objective, 0 * first, jac=True, method="L-BFGS-B", options=options)
    return found.fun, model_at(found.x)


def _restarted(model: SuccessModel, episodes: Outcomes) -> SuccessModel:
    """Move the walls out, and aim the idlest cause at the failures that the others leave."""
    recent = episodes[-_RESTART_EPISODES:]
    offsets = model.offsets(recent.points)
    failing = expit(model.logits(offsets, recent.explored).joint)
    idlest = failing.mean(axis=1).argmin()
    others_allow = np.delete(1 - failing, idlest, axis=0).prod(axis=0)
    residuals = others_allow - recent.success
    # A linear discriminant, as if the features were independent.
    features = np.vstack([offsets, (offsets * offsets).sum(axis=0)])
    covariances = np.einsum("fe,e->f", features, residuals - residuals.mean()) / len(recent)
    slopes = covariances / (features.var(axis=1) + 1e-6)
    logits = np.einsum("f,fe->e", slopes, features)
    gain = _RESTART_SPREAD / (logits.std() + 1e-6)

    weights = model.weights.with_vector(model.weights.vector())  # A copy
    weights.typical_position[:] += _RESTART_RETREAT
    weights.bias[:, idlest] = _RESTART_LOGIT - gain * logits.mean(), 0
    weights.linear[idlest], weights.typical_quadratic[idlest] = gain * slopes[:-1], gain * slopes[-1]
    weights.extra_quadratic[idlest] = 0
    return SuccessModel(model.anchor, weights)


def _prior(feature_sizes: Array) -> tuple[Weights, Weights]:
    """Return the centers and the scales, given the RMS of the offsets and of their squares."""
    offset_size, square_size = feature_sizes
    parameters = len(offset_size)
    spread = _JOINT_SPREAD / parameters**0.5
    # With more walls, each must be sharper, or their tails together would fail at the center.
    log_softness = -np.log(_SHARPNESS + np.log(parameters))
    priors = {
        "base": (*_BASE, (2,)),
        "typical_position": (*_TYPICAL_POSITION, (1,)),
        "extra_position": (0, _POSITION_SCALE, (2, parameters)),
        "log_softness": (log_softness, _SOFTNESS_SCALE, (2, parameters)),
        "typical_log_grade": (np.log(_GRADES / parameters), _GRADE_SCALES[0], (1,)),
        "extra_log_grade": (0, _GRADE_SCALES[1], (2, parameters)),
        "bias": (*_BIAS, (2, JOINT_CAUSES)),
        "linear": (0, spread / offset_size, (JOINT_CAUSES, parameters)),
        "typical_quadratic": (0, _TYPICAL_SPREAD / square_size.sum(), (JOINT_CAUSES, 1)),
        "extra_quadratic": (0, T("QSPREAD", 0.5) * spread / square_size, (JOINT_CAUSES, parameters)),
    }
    center, scale = (
        Weights(**{name: np.full(prior[-1], prior[part], float) for name, prior in priors.items()})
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
        self._center, self._scale = (weights.vector() for weights in _prior(sizes))

    def loss(self, model: SuccessModel) -> tuple[float, Array]:
        deviation = model.weights.vector() - self._center
        ratios = (deviation / self._scale) ** 2 / _DEGREES_OF_FREEDOM
        loss = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(ratios).sum()
        gradient = self._prior_precision(deviation) * deviation
        for offsets, explored, success in self._chunks:
            hazard, *slopes = _hazards(model, offsets, explored)
            loss += hazard[success].sum() - np.log(-np.expm1(-hazard[~success])).sum()
            loss_per_hazard = np.where(success, 1, -_odds(hazard)).astype(np.float32)
            terms = (slope * loss_per_hazard for slope in slopes)
            gradient += _by_weight(model, offsets, explored, *terms, power=1)
        return float(loss), gradient

    def curvature(self, model: SuccessModel) -> Array:
        """Return about the diagonal of the Fisher information, plus the prior's."""
        curvature = self._prior_precision(model.weights.vector() - self._center)
        for offsets, explored, _ in self._chunks:
            hazard, *slopes = _hazards(model, offsets, explored)
            odds = _odds(hazard).astype(np.float32)
            terms = (slope * slope * odds for slope in slopes)
            curvature += _by_weight(model, offsets, explored, *terms, power=2)
        return curvature

    def _prior_precision(self, deviation: Array) -> Array:
        variance: Array = _DEGREES_OF_FREEDOM * self._scale**2 + deviation**2
        return (_DEGREES_OF_FREEDOM + 1) / variance


def _hazards(model: SuccessModel, offsets: Array, explored: Mask) -> tuple[Array, ...]:
    """Return each episode's hazard, and its slope by the base, wall and joint logits and the grades."""
    logits = model.logits(offsets, explored)
    base, walls, joint = map(softplus, (logits.base, logits.walls, logits.joint))
    hazard = base + walls.sum(axis=(0, 1)) + model.grade_hazard(offsets) + joint.sum(axis=0)
    slopes = (-np.expm1(-part) for part in (base, walls, joint))
    return hazard, *slopes, np.ones(len(hazard), np.float32)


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
    grades: Array,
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

    position = summed((tanh**2 - 1) / softness, -tanh * steepness)
    distances = np.maximum(offsets, 0) - offsets, np.maximum(offsets, 0)
    by_side = [np.einsum("pe,e->p", side if power == 1 else side**2, grades) for side in distances]
    log_grade = model.weights.grade**power * by_side
    return Weights(
        base=np.array([base.sum(), base[explored].sum()]),
        typical_position=position.sum(keepdims=True),
        extra_position=position,
        log_softness=summed(-intercept, -steepness),
        typical_log_grade=np.array([grades @ model.grade_hazard(offsets) ** power]),
        extra_log_grade=log_grade,
        bias=np.array([joint.sum(axis=1), joint[:, explored].sum(axis=1)]),
        linear=np.einsum("ke,pe->kp", joint, offsets if power == 1 else squares),
        typical_quadratic=np.einsum("ke,e->k", joint, squares.sum(axis=0) ** power),
        extra_quadratic=np.einsum("ke,pe->kp", joint, squares if power == 1 else squares**2),
    ).vector()

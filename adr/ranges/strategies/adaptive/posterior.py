"""The posterior of the success model's weights: the prior, and the likelihood of episodes."""

import numpy as np

from adr.core.arrays import Array
from adr.ranges.episodes import Outcomes
from adr.ranges.strategies.adaptive.success_model import (
    JOINT_CAUSES,
    Features,
    Hazards,
    SuccessModel,
    Weights,
    position_of,
)

# The priors, each as a center and a scale. All have a Student's t distribution.
_DEGREES_OF_FREEDOM = 4
_BASE = [-2.5, 0.0], [2.0, 1.5]
_TYPICAL_POSITION = float(position_of(0.3)), 1.0
_POSITION_SCALE = 1.3  # About the typical position
_SOFTNESS_SCALE = 0.5
# Each joint cause is less likely than the last, or all would fit the same effect.
_BIAS = [-4.0 - np.arange(JOINT_CAUSES), np.zeros(JOINT_CAUSES)], [[3.0], [1.0]]
_GRADES = 0.1  # Summed over the parameters
_GRADE_SCALES = 2.0, 1.0  # Of the typical log grade, and of each about it
_SHARPNESS = 5.0  # A single wall's reach over its width
# How much a joint logit varies: from the parameters' own weights, and from the typical one.
_JOINT_SPREAD, _TYPICAL_SPREAD = 1.5, 3.0


def prior(feature_sizes: Array) -> tuple[Weights, Weights]:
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
        "extra_quadratic": (0, spread / 2 / square_size, (JOINT_CAUSES, parameters)),
    }
    center, scale = (
        Weights(**{name: np.full(prior[-1], prior[part], float) for name, prior in priors.items()})
        for part in range(2)
    )
    return center, scale


class Posterior:
    """The negative log posterior of the weights, with its gradient and its curvature."""

    def __init__(self, model: SuccessModel, episodes: Outcomes) -> None:
        self._chunks = list(model.features(episodes.points, episodes.explored))
        ends = np.cumsum([len(chunk.explored) for chunk in self._chunks])
        self._success = np.split(episodes.success, ends[:-1])
        moments = sum(
            np.array([chunk.squares.sum(axis=1), (chunk.squares**2).sum(axis=1)], float)
            for chunk in self._chunks
        )
        # The floor is for a parameter that has hardly left the anchor.
        sizes = np.maximum(np.sqrt(moments / len(episodes)), [[0.01], [0.01**2]])
        self._center, self._scale = (weights.vector() for weights in prior(sizes))

    def loss(self, model: SuccessModel) -> tuple[float, Array]:
        deviation = model.weights.vector() - self._center
        ratios = (deviation / self._scale) ** 2 / _DEGREES_OF_FREEDOM
        loss = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(ratios).sum()
        gradient = self._prior_precision(deviation) * deviation
        for features, success in zip(self._chunks, self._success, strict=True):
            hazards = model.hazards(features)
            odds = _odds_of_success(hazards)
            loss += hazards.total[success].sum() + np.log1p(odds[~success]).sum()
            gradient += _summed_slopes(model, features, hazards, np.where(success, 1, -odds), 1)
        return float(loss), gradient

    def curvature(self, model: SuccessModel) -> Array:
        """Return about the diagonal of the Fisher information, plus the prior's."""
        curvature = self._prior_precision(model.weights.vector() - self._center)
        for features in self._chunks:
            hazards = model.hazards(features)
            curvature += _summed_slopes(model, features, hazards, _odds_of_success(hazards), 2)
        return curvature

    def _prior_precision(self, deviation: Array) -> Array:
        variance: Array = _DEGREES_OF_FREEDOM * self._scale**2 + deviation**2
        return (_DEGREES_OF_FREEDOM + 1) / variance


def _odds_of_success(hazards: Hazards) -> Array:
    odds: Array = 1 / np.expm1(np.clip(hazards.total, 1e-12, 30))
    return odds


def _summed_slopes(
    model: SuccessModel, features: Features, hazards: Hazards, factors: Array, power: int
) -> Array:
    """Sum each episode's factor, times the slope of its hazard by each weight to this power."""
    factors = factors.astype(np.float32)
    offsets, squares = features.offsets, features.squares
    base = hazards.base**power * factors
    # The floor keeps clear of denormal numbers.
    joint = (np.maximum(hazards.joint, 1e-9) ** power * factors).astype(np.float32)

    # The slopes of a wall's logit are lines in the offset, so sums over its powers are enough.
    walls = (hazards.walls if power == 1 else np.maximum(hazards.walls, 1e-9) ** 2) * factors
    moments = [np.einsum("spe,pe->sp", walls, feature) for feature in (offsets, squares)[:power]]
    total = walls.sum(axis=-1)

    def over_walls(constant: Array, slope: Array) -> Array:
        line: Array = constant * total + slope * moments[0]
        if power == 2:
            line = constant * line + slope * (constant * moments[0] + slope * moments[1])
        return line if power == 1 else np.maximum(line, 0)

    steepness, intercept = (line.astype(float) for line in model.wall_lines)
    tanh, softness = np.tanh(model.weights.position), model.weights.softness
    position = over_walls((tanh**2 - 1) / softness, -tanh * steepness)

    # The sum of a signed and an unsigned feature is twice that of the high side.
    signed, unsigned = (
        (offsets, features.distances) if power == 1 else (offsets * features.distances, squares)
    )
    both, tilt = (np.einsum("pe,e->p", feature, factors) for feature in (unsigned, signed))
    by_side = np.array([both - tilt, both + tilt]) / 2
    if power == 2:
        by_side = np.maximum(by_side, 0)  # Rounding may leave less.
    return Weights(
        base=np.array([base.sum(), base[features.explored].sum()]),
        typical_position=position.sum(keepdims=True),
        extra_position=position,
        log_softness=over_walls(-intercept, -steepness),
        typical_log_grade=(hazards.grades**power * factors).sum(keepdims=True),
        extra_log_grade=model.weights.grade**power * by_side,
        bias=np.array([joint.sum(axis=1), joint[:, features.explored].sum(axis=1)]),
        linear=np.einsum("ke,pe->kp", joint, offsets if power == 1 else squares),
        typical_quadratic=np.einsum("ke,e->k", joint, squares.sum(axis=0) ** power),
        extra_quadratic=np.einsum("ke,pe->kp", joint, squares if power == 1 else squares**2),
    ).vector()

"""Outlier gating and change detection for one robot's measurements, in the order of their times.

A measurement that fails a chi-square test against the earlier ones is held. If the next agrees
with it, the robot has changed, and the two take the place of what they contradict.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from adr.core.errors import join_names
from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.likelihood import LIMITS_PRECISION, Likelihood, pool_one_robot

_FALSE_ALARM_RATE = 1e-5  # Per measurement, for Gaussian errors. Real ones have longer tails.
_SCALAR_THRESHOLD = float(chdtri(1, _FALSE_ALARM_RATE))
_MIN_Z_SCORE = 3.0  # A parameter that shifts by more standard errors is named in messages.
_FORGETTING_VARIANCE = 1e4


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class _Readings:
    """One parameter's direct measurements, as with a scale, and their running weighted mean.

    They form a linked list that the gate's states share, so that one more always costs the same.
    """

    latest: Evidence
    earlier: "_Readings | None"
    mean: float
    precision: float

    def __iter__(self) -> Iterator[Evidence]:
        readings: _Readings | None = self
        while readings is not None:
            yield readings.latest
            readings = readings.earlier


@dataclass(frozen=True)
class GateDecision:
    """What the gate made of one measurement."""

    held: str = ""  # Why it does not count, unless a later one confirms it.
    change: str = ""  # How the robot has changed, if it has.
    confirmed: tuple[str, ...] = ()  # The ids of the held measurements that showed it first.


@dataclass(frozen=True)
class Gate:
    """An immutable state of the gate: the measurements that count, and the outliers held back."""

    space: Space
    measured_names: frozenset[str] = frozenset()  # What the measurements that count are about.
    _fits: tuple[Likelihood, ...] = ()
    _readings: Mapping[str, _Readings] = field(default_factory=dict)
    _outliers: Mapping[str, Evidence] = field(default_factory=dict)

    @cached_property
    def likelihood(self) -> Likelihood:
        """The pooled likelihood of the measurements that count."""
        means = [readings.mean for readings in self._readings.values()]
        diagonal = np.diag([readings.precision for readings in self._readings.values()])
        evidence = Evidence(list(self._readings), means, diagonal.tolist())
        direct = Likelihood.from_evidence(self.space, evidence)
        if not self._fits:
            return direct
        parts = [*self._fits, direct] if self._readings else self._fits
        return pool_one_robot(self.space, parts)

    def update(self, id: str, evidence: Evidence, accepted: bool) -> tuple["Gate", GateDecision]:
        """Return the gate after one more measurement, and its decision on that.

        `accepted` is a user's word that the measurement is right, whatever the others say.
        """
        if self._is_plainly_consistent(evidence):
            return self._with_measurement(evidence), GateDecision()
        old = self.likelihood
        new = Likelihood.from_evidence(self.space, evidence)
        distance = _gate_distance(old, new)
        unrelated, confirmed = {}, {}
        for outlier_id, outlier in self._outliers.items():
            held = Likelihood.from_evidence(self.space, outlier)
            if not ((held.informed | held.bounded) & (new.informed | new.bounded)).any():
                unrelated[outlier_id] = outlier
            elif _gate_distance(held, new) < min(distance, 1):
                confirmed[outlier_id] = outlier
        gate = replace(self, _outliers=unrelated)

        outliers = [Likelihood.from_evidence(self.space, outlier) for outlier in confirmed.values()]
        pooled = pool_one_robot(self.space, [*outliers, new]) if confirmed else new
        if (confirmed or accepted) and _gate_distance(old, pooled) > 1:
            gate = gate._without_contradictions(pooled)
            for member in (*confirmed.values(), evidence):
                gate = gate._with_measurement(member)
            change = _describe_shift(old, pooled)
            return gate, GateDecision(change=change, confirmed=tuple(confirmed))
        if distance <= 1:
            return gate._with_measurement(evidence), GateDecision()
        reason = (
            f"it contradicts this robot's earlier measurements: {_describe_shift(old, new)}. "
            "Check its units, and which robot it is of. If the robot has changed, "
            "a second measurement that agrees with it will be followed."
        )
        return replace(self, _outliers=unrelated | {id: evidence}), GateDecision(held=reason)

    def _is_plainly_consistent(self, evidence: Evidence) -> bool:
        """Take the test of `_gate_distance` without matrices, where values are all there is."""
        if evidence.fitted or self._fits or evidence.names[0] not in self._readings:
            return False
        [name], [mean], [[precision]] = evidence.names, evidence.mean, evidence.precision
        if name not in self.space.names or any(
            name in each.names for each in self._outliers.values()
        ):
            return False
        earlier = self._readings[name]
        prior = LIMITS_PRECISION / float(self.space.span[self.space.names.index(name)]) ** 2
        variance = 1 / (earlier.precision + prior) + 1 / (precision + prior)
        return (mean - earlier.mean) ** 2 <= _SCALAR_THRESHOLD * variance

    def _with_measurement(self, evidence: Evidence) -> "Gate":
        names = self.measured_names.union(evidence.names)
        if evidence.fitted:
            fit = Likelihood.from_evidence(self.space, evidence)
            return replace(self, measured_names=names, _fits=(*self._fits, fit))
        readings = _add_value(self._readings, evidence)
        return Gate(self.space, names, self._fits, readings, self._outliers)

    def _without_contradictions(self, new: Likelihood) -> "Gate":
        """Forget what fits say of the parameters of `new`, and the values that contradict it."""
        renewed = new.informed | new.bounded
        fits = tuple(
            replace(
                fit.with_added_variance(_FORGETTING_VARIANCE * renewed),
                at_least=np.where(renewed, -np.inf, fit.at_least),
            )
            for fit in self._fits
        )
        readings = dict(self._readings)
        for name in np.compress(renewed, self.space.names).tolist():
            for value in reversed(list(readings.pop(name, ()))):
                if _gate_distance(Likelihood.from_evidence(self.space, value), new) <= 1:
                    readings = _add_value(readings, value)
        return replace(self, _fits=fits, _readings=readings)


def _add_value(readings: Mapping[str, _Readings], value: Evidence) -> dict[str, _Readings]:
    [name], [mean], [[precision]] = value.names, value.mean, value.precision
    if (earlier := readings.get(name)) is not None:
        weighted_sum = earlier.mean * earlier.precision + mean * precision
        precision += earlier.precision
        mean = weighted_sum / precision
    return {**readings, name: _Readings(value, earlier, mean, precision)}


def _gate_distance(one: Likelihood, other: Likelihood) -> float:
    """Return the squared Mahalanobis distance, along what both determine, over its threshold.

    Above 1 is a contradiction, as is a value that lies far below the other's bound.
    """
    shortfall = np.max([one.shortfall(other), other.shortfall(one)], initial=0)
    below_bound = float(shortfall**2 / _SCALAR_THRESHOLD)
    covariance = one.bias_difference(other)
    covariance += sum(each.regularized_covariance(LIMITS_PRECISION) for each in (one, other))
    variances, directions = np.linalg.eigh(covariance)
    shared = variances < 0.5 / LIMITS_PRECISION
    if not shared.any():
        return below_bound
    squares = (directions.T @ (other.mean - one.mean)) ** 2 / np.maximum(variances, 1e-24)
    return max(float(squares[shared].sum() / chdtri(shared.sum(), _FALSE_ALARM_RATE)), below_bound)


def _describe_shift(old: Likelihood, new: Likelihood) -> str:
    space = old.space
    std = np.sqrt(old.posterior_variance + new.posterior_variance)
    z_scores = np.abs(new.posterior_mean - old.posterior_mean) / std
    z_scores = np.max([z_scores, old.shortfall(new), new.shortfall(old)], axis=0)
    shifts = [
        f"{space.names[axis]} is {_value_of(new, axis)} and was {_value_of(old, axis)}"
        for axis in np.argsort(-z_scores)
        if z_scores[axis] > _MIN_Z_SCORE
    ]
    if shifts:
        return join_names(shifts, 4)
    shared = np.compress(old.informed & new.informed, space.names).tolist()
    return f"a combination of {join_names(shared)} differs"


def _value_of(likelihood: Likelihood, axis: int) -> str:
    space, is_bounded = likelihood.space, likelihood.bounded[axis]
    values = np.where(likelihood.bounded, likelihood.at_least, likelihood.posterior_mean)
    value = np.clip(values * space.span, space.lower, space.upper)[axis]
    return f"{'at least ' if is_bounded else ''}{value:.4g}"

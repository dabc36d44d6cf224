"""One robot's measurements in the order of their times: which count, and when the robot changed.

A measurement that contradicts the earlier ones is held. If the next agrees with it, the robot has
changed, and the two take the place of what they contradict.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from adr.core.arrays import Array, Mask
from adr.core.errors import listed
from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.estimation.direct_values import DirectValues
from adr.estimation.likelihood import LIMITS, Likelihood, of_one_robot

_FALSE_ALARMS = 1e-5
"""Per measurement, if errors were Gaussian. Real ones have longer tails."""
_CLEAR_SHIFT = 3.0
"""In standard errors: enough to name a parameter as the one that differs."""
_FORGOTTEN = 1e4


@dataclass(frozen=True)
class GateDecision:
    """What one measurement did to a course."""

    held: str = ""
    """Why it does not count, unless a later one confirms it."""
    change: str = ""
    confirmed: tuple[str, ...] = ()
    """The ids of the held measurements that showed the change first."""


@dataclass(frozen=True)
class Gate:
    space: Space
    named: frozenset[str] = frozenset()
    """The parameters that the measurements which count are about."""
    _fits: tuple[Likelihood, ...] = ()
    _bench: DirectValues = field(default_factory=DirectValues)
    _suspects: Mapping[str, tuple[Evidence, Likelihood]] = field(default_factory=dict)

    @cached_property
    def now(self) -> Likelihood:
        bench = self._bench.likelihood(self.space)
        if not self._fits:
            return bench
        return of_one_robot(self.space, [*self._fits, bench] if self._bench else self._fits)

    def then(self, id: str, evidence: Evidence, accepted: bool) -> tuple["Gate", GateDecision]:
        """`accepted` is a user's word that the measurement is right, whatever the others say."""
        new = Likelihood.of(self.space, evidence)
        strain, unrelated, allies = _strain(self.now, new), {}, {}
        for key, suspect in self._suspects.items():
            if not (suspect[1].informed & new.informed).any():
                unrelated[key] = suspect
            elif _strain(suspect[1], new) < min(strain, 1):
                allies[key] = suspect
        course, news = replace(self, _suspects=unrelated), [*allies.values(), (evidence, new)]
        together = of_one_robot(self.space, [each for _, each in news]) if allies else new
        if (allies or accepted) and _strain(self.now, together) > 1:
            course = course._forgetting(together)
            for each in news:
                course = course._counting(*each)
            return course, GateDecision(change=_shifts(self.now, together), confirmed=tuple(allies))
        if strain <= 1:
            return course._counting(evidence, new), GateDecision()
        reason = (
            f"it contradicts this robot's earlier measurements: {_shifts(self.now, new)}. "
            "Check its units, and which robot it is of. If the robot has changed, "
            "a second measurement that agrees with it will be followed."
        )
        return replace(self, _suspects=unrelated | {id: (evidence, new)}), GateDecision(held=reason)

    def _counting(self, evidence: Evidence, likelihood: Likelihood) -> "Gate":
        named = self.named.union(evidence.names)
        if evidence.fitted:
            return replace(self, named=named, _fits=(*self._fits, likelihood))
        return replace(self, named=named, _bench=self._bench.adding(evidence))

    def _forgetting(self, news: Likelihood) -> "Gate":
        """Earlier logs keep what they say of other parameters, and bench values what holds."""
        fits = tuple(each.blurred(_FORGOTTEN * news.informed) for each in self._fits)
        bench = self._bench.sifted(
            np.compress(news.informed, self.space.names).tolist(),
            lambda value: _strain(Likelihood.of(self.space, value), news) <= 1,
        )
        return replace(self, _fits=fits, _bench=bench)


def _strain(one: Likelihood, other: Likelihood) -> float:
    """Return how much two likelihoods disagree on what both know. Above 1 is a contradiction."""
    variances, directions = np.linalg.eigh(_doubt(one) + _doubt(other))
    both: Mask = variances < 0.5 / LIMITS
    if not both.any():
        return 0.0
    squares = (directions.T @ (other.mean - one.mean)) ** 2 / np.maximum(variances, 1e-24)
    return float(squares[both].sum() / chdtri(both.sum(), _FALSE_ALARMS))


def _doubt(likelihood: Likelihood) -> Array:
    return np.linalg.inv(likelihood.precision + LIMITS * np.eye(len(likelihood.mean)))


def _shifts(old: Likelihood, new: Likelihood) -> str:
    space = old.space
    clear = np.abs(new.value - old.value) / np.sqrt(old.variance + new.variance)
    axes = [axis for axis in np.argsort(-clear) if clear[axis] > _CLEAR_SHIFT]
    before, after = (
        np.clip(each.value * space.span, space.lower, space.upper) for each in (old, new)
    )
    if axes:
        return listed(
            [f"{space.names[i]} is {after[i]:.4g} and was {before[i]:.4g}" for i in axes], 4
        )
    shared = np.compress(old.informed & new.informed, space.names).tolist()
    return f"a combination of {listed(shared)} differs"

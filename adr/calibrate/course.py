"""One robot's measurements in the order of their times: which count, and when the robot changed.

A measurement that contradicts the earlier ones is held. If the next agrees with it, the robot has
changed, and the two take the place of what they contradict.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from adr.arrays import Array, Mask
from adr.calibrate.likelihood import LIMITS, Likelihood, of_one_robot
from adr.errors import listed
from adr.parameters import Space

_FALSE_ALARMS = 1e-5
"""Per measurement, if errors were Gaussian. Real ones have longer tails."""
_CLEAR_SHIFT = 3.0
"""In standard errors: enough to name a parameter as the one that differs."""
_FORGOTTEN = 1e4


@dataclass
class Course:
    space: Space
    held: dict[str, str] = field(default_factory=dict)
    """The reason for each, by id."""
    changes: dict[str, str] = field(default_factory=dict)
    """What changed, by the id of the first measurement that showed it."""
    _counted: list[Likelihood] = field(default_factory=list)
    _suspects: dict[str, Likelihood] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.now = of_one_robot(self.space, [])

    def add(self, id: str, new: Likelihood, accepted: bool) -> None:
        """`accepted` is a user's word that the measurement is right, whatever the others say."""
        related = {
            key: each
            for key, each in self._suspects.items()
            if (each.informed & new.informed).any()
        }
        for key in related:
            del self._suspects[key]
        strain = _strain(self.now, new)
        allies = {key: each for key, each in related.items() if _strain(each, new) < min(strain, 1)}
        together = of_one_robot(self.space, [*allies.values(), new]) if allies else new
        if (allies or accepted) and _strain(self.now, together) > 1:
            self._change(allies | {id: new}, together)
        elif strain > 1:
            self._suspects[id] = new
            self.held[id] = (
                f"it contradicts this robot's earlier measurements: {_shifts(self.now, new)}. "
                "Check its units, and which robot it is of. If the robot has changed, "
                "a second measurement that agrees with it will be followed."
            )
            return
        else:
            self._counted.append(new)
        self.now = of_one_robot(self.space, self._counted)

    def _change(self, news: dict[str, Likelihood], together: Likelihood) -> None:
        """Earlier logs keep what they say of other parameters, and bench values what holds."""
        self.changes[next(iter(news))] = _shifts(self.now, together)
        forgotten = _FORGOTTEN * together.informed
        self._counted = [
            each.blurred(forgotten) if each.fitted else each
            for each in self._counted
            if each.fitted or _strain(each, together) <= 1
        ]
        self._counted += news.values()
        for id in news:
            self.held.pop(id, None)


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

"""Finds the fewest suspects that explain the replay errors, and what else would do as well.

Each round nudges every suspect once, and lets a linear model propose the best few, and for each of
their causes the best few without it. The simulator then judges those proposals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Suspect, space_of
from adr.diagnosis.faults.subset_selection import Guess, Linear, Scoring
from adr.diagnosis.findings import Cause
from adr.sysid.fit.objective import FreeParameters, Objective
from adr.sysid.replay import Simulator
from adr.sysid.windows import Window

ROUNDS = 5
PRICE = 0.15
"""A suspect must remove about this share of the squared error that is left without it."""
_NUDGE = 0.01
_SIMULATOR_ERROR, _SHARE_OF_MOTION = 5e-4, 0.003
_PLAUSIBLE = 6 * PRICE
"""A proposal that the linear model puts further behind is not tried."""
_AS_GOOD = 0.8 * PRICE
_CORRECTIONS = 2
_NONLINEAR = 0.25
_NEGLIGIBLE = 0.4
"""Of the way to a suspect's probe."""


@dataclass(frozen=True)
class Explanation:
    values: Array
    also: dict[Cause, list[Cause]]
    """For each of its causes, those that could take its place."""


def explain(
    simulator: Simulator,
    suspects: Sequence[Suspect],
    windows: Sequence[Window],
    tick: Callable[[], None],
) -> Explanation:
    unknowns = FreeParameters(space_of(suspects), np.ones(len(suspects), dtype=bool))
    best = Guess(frozenset(), unknowns.nominal, np.inf)
    guesses: list[Guess] = []
    for _ in range(ROUNDS):
        tick()
        ranked = sorted(guesses, key=lambda guess: guess.score)
        runners_up = [each for each in ranked if each.score < best.score + 2 * PRICE]
        problem = Objective.near(best.point, simulator, unknowns, windows).forgiving(best.point)
        start, guesses = _Round(problem, suspects, best).guesses(runners_up)
        best = min(start, *guesses, key=lambda guess: guess.score)
        if best.score > start.score - PRICE / 2:
            break

    least = _NEGLIGIBLE * np.abs(
        unknowns.space.to_unit([s.probe for s in suspects]) - unknowns.nominal
    )

    def changed(guess: Guess) -> Mask:
        return np.asarray(np.abs(guess.point - unknowns.nominal) > least)

    def causes(guess: Guess) -> list[Cause]:
        return list(
            dict.fromkeys(
                suspects[index].cause for index in np.flatnonzero(changed(guess)).tolist()
            )
        )

    ties = [causes(each) for each in (start, *guesses) if each.score < best.score + _AS_GOOD]
    also = {
        cause: sorted({c for tie in ties if cause not in tie for c in tie} - {*causes(best)})
        for cause in causes(best)
    }
    values = np.where(changed(best), unknowns.values(best.point), unknowns.space.nominal)
    return Explanation(values, also)


class _Round:
    def __init__(self, problem: Objective, suspects: Sequence[Suspect], start: Guess) -> None:
        self._problem, self._causes = problem, np.array([each.cause for each in suspects])
        motions = np.array([np.sqrt(np.mean(window.position_std**2)) for window in problem.windows])
        self._scoring = Scoring(
            problem.unknowns.nominal,
            PRICE * np.array([each.rarity for each in suspects]),
            (_SIMULATOR_ERROR**2 + (_SHARE_OF_MOTION * motions) ** 2) / problem.scale**2,
        )
        # A limit has no slope at its nominal value, so what is unchanged goes to its probe.
        point, probes = start.point, problem.unknowns.space.to_unit([s.probe for s in suspects])
        nudges = np.where(point + _NUDGE > 1, -_NUDGE, _NUDGE)
        steps = np.where(np.isin(np.arange(len(point)), list(start.chosen)), nudges, probes - point)
        errors = problem.errors(np.vstack([point, point + np.diag(steps)]))
        self._errors = [each[0] for each in errors]
        self._slopes = [(each[1:] - each[0]) / steps[:, None] for each in errors]
        self._start = self._judged(start, self._errors)

    def guesses(self, runners_up: Sequence[Guess]) -> tuple[Guess, list[Guess]]:
        """Return the start and the proposals, all as the simulator scores them."""
        # What nearly won the last round is nearer to its best than the linear model would put it.
        distinct = {each.chosen: each for each in (*self._proposals(), *runners_up[::-1])}
        guesses = [distinct[chosen] for chosen in sorted(distinct, key=sorted)]
        tried = [self._start]
        for _ in range(_CORRECTIONS if any(each.chosen for each in guesses) else 1):
            errors = zip(*self._problem.errors(np.array([g.point for g in guesses])), strict=True)
            pairs = list(zip(guesses, errors, strict=True))
            tried += (self._judged(*pair) for pair in pairs)
            guesses = [
                Linear(self._scoring, guess.point, own, self._slopes).solve(guess.chosen)
                for guess, own in pairs
            ]
        return self._start, tried

    def _proposals(self) -> list[Guess]:
        # What the linear model itself gets wrong must not be explained by more suspects.
        bent = _NONLINEAR**2 * np.array([error @ error for error in self._errors])
        scoring = replace(self._scoring, floors=self._scoring.floors + bent)
        linear = Linear(scoring, self._start.point, self._errors, self._slopes)
        first = linear.best(np.ones(len(self._causes), dtype=bool))
        rivals, simpler = [first, linear.solve(self._start.chosen)], []
        for cause in set(self._causes[list(first.chosen)]):
            own = self._causes == cause
            others = frozenset(each for each in first.chosen if not own[each])
            rivals.append(linear.best(~own, others))
            if len(first.chosen - others) > 1:
                singles = (linear.solve(others | {each}) for each in np.flatnonzero(own).tolist())
                simpler.append(min(singles, key=lambda guess: guess.score))
        near = [each for each in rivals if each.score < first.score + _PLAUSIBLE]
        return near + simpler

    def _judged(self, guess: Guess, errors: Sequence[Array]) -> Guess:
        squares = np.array([error @ error for error in errors])
        return Guess(guess.chosen, guess.point, self._scoring.score(guess.chosen, squares))

"""Finds the fewest candidates that explain the errors, and what else would do as well.

Each round perturbs every candidate once, and lets a linear model propose the best few, and for each
of their causes the best few without it. The true model then scores those proposals. In the end, a
candidate stays only if it also helps on windows that the search has not seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case
from adr.diagnosis.faults.comparisons import Comparison, Residuals
from adr.diagnosis.faults.subset_selection import LinearModel, Proposal, Scoring, by_score
from adr.diagnosis.findings import Cause
from adr.sysid.branches import rounds_of, split_rounds
from adr.sysid.replay import errors_at
from adr.sysid.windows import subsample

ROUNDS = 5
_WINDOWS = 32  # For a robot with one joint. One with more gets half as many.
_LEAVE_OUT_EVERY = 3
_PENALTY = 0.15
"""A candidate must remove about this fraction of all joints' remaining squared error. What removes
less may only be standing in for a part of the rest."""
_MAX_GAP = 6 * _PENALTY  # A proposal that the linear model puts further behind is not tried.
_TIE = 0.8 * _PENALTY
_MIN_GAIN = _PENALTY / 2  # Of a round, and of a candidate on the windows left out
_MIN_CAUSE_GAIN = 0.5  # Of a second cause, where many joints offer many that fit by chance
_LARGE_SHARE = 0.1  # A cause that removes this much of the whole error needs no more.
_STEP = 0.01  # The finite-difference step, in unit coordinates.
_REFINEMENTS, _REFINEMENTS_OF_A_PRODUCT = 2, 7  # The second is for a payload times its lever.
_LINEARIZATION_ERROR = 0.25  # As a fraction of the error.
_NEGLIGIBLE = 0.4  # As a fraction of the way from a candidate's nominal value to its probe.


def correct_faults(
    case: Case, comparison: Comparison, usable: Mask, tick: Callable[[], None], count: int = 0
) -> Case:
    """Search `count` of the `usable` windows, and return the case with its faults corrected."""
    count = count or _WINDOWS // min(len(case.robot.joints), 2)
    moving = list(compress(case.windows, usable & case.moving))
    left_out = moving[1::_LEAVE_OUT_EVERY]
    windows = subsample([window for window in moving if window not in left_out], count)
    nominal = case.space.to_unit(case.space.nominal)
    probes = case.space.to_unit([candidate.probe for candidate in case.candidates])
    best = Proposal(frozenset(), nominal, np.inf)
    proposals: list[Proposal] = []
    for _ in range(ROUNDS):
        tick()
        runners_up = [each for each in proposals if each.score < best.score + 2 * _PENALTY]
        residuals = comparison.residuals_near(windows, best.point)
        search_round = _Round(case, residuals, comparison.influence, probes, best)
        proposals = search_round.run(runners_up)
        best = min(proposals, key=by_score)
        if best.score > search_round.start.score - _MIN_GAIN:
            break
    unseen = comparison.residuals_near(subsample(left_out, count), best.point)
    min_cause_gain = _MIN_CAUSE_GAIN if case.robot.has_many_joints else _MIN_GAIN
    confirmed = search_round.confirm(best, unseen, min_cause_gain)

    def changed(proposal: Proposal) -> Mask:
        return np.asarray(np.abs(proposal.point - nominal) > _NEGLIGIBLE * np.abs(probes - nominal))

    def causes_of(proposal: Proposal) -> list[Cause]:
        return [candidate.cause for candidate in compress(case.candidates, changed(proposal))]

    ties = [causes_of(rival) for rival in proposals if rival.score < best.score + _TIE]
    causes = {}
    for cause in causes_of(confirmed):
        alternatives = {other for tie in ties if cause not in tie for other in tie}
        causes[cause] = sorted(alternatives.difference(causes_of(best)))
    values = np.where(changed(confirmed), case.space.from_unit(confirmed.point), case.space.nominal)
    after = errors_at(case.simulator, case.windows, values) if causes else case.before
    return replace(case, after=after, corrected=values, causes=causes)


class _Round:
    """One round of the search, with the errors linearized at the best proposal so far."""

    def __init__(
        self, case: Case, residuals: Residuals, influence: Mask, probes: Array, start: Proposal
    ) -> None:
        self._residuals_at = residuals.at
        self._causes = np.array([candidate.cause for candidate in case.candidates])
        follows = [bool(candidate.follows) for candidate in case.candidates]
        self._refinements = np.where(follows, _REFINEMENTS_OF_A_PRODUCT, _REFINEMENTS)
        found = {case.candidates[index].name for index in start.chosen}
        penalties = _PENALTY * np.array([each.penalty_given(found) for each in case.candidates])
        nominal = case.space.to_unit(case.space.nominal)
        self._scoring = Scoring(nominal, penalties, residuals.floors)
        # A limit has no slope at its nominal value, so what is unchanged steps to its probe.
        point = start.point
        chosen = list(start.chosen)
        steps = probes - point
        steps[chosen] = np.where(point[chosen] + _STEP > 1, -_STEP, _STEP)
        rounds = rounds_of(influence)
        errors = residuals.at(np.vstack([point, point + rounds * steps]))
        self._residuals = [error[0] for error in errors]
        changes = (split_rounds(error[1:] - error[0], rounds, influence) for error in errors)
        self._jacobians = [change / steps for change in changes]
        self.start = self._rescore(start, self._residuals)

    def run(self, runners_up: Sequence[Proposal]) -> list[Proposal]:
        """Return the start and the new proposals, all as the true model scores them."""
        # What nearly won the last round is nearer to its best than the linear model would put it.
        ordered = (*self._propose(), *sorted(runners_up, key=by_score)[::-1])
        distinct = {proposal.chosen: proposal for proposal in ordered}
        proposals = [distinct[chosen] for chosen in sorted(distinct, key=sorted)]
        scored = [self.start]
        chosen = [index for proposal in proposals for index in proposal.chosen]
        for _ in range(self._refinements[chosen].max(initial=1)):
            for index, residuals in enumerate(_evaluate(self._residuals_at, proposals)):
                proposal = proposals[index]
                scored.append(self._rescore(proposal, residuals))
                model = LinearModel(self._scoring, proposal.point, residuals, self._jacobians)
                proposals[index] = model.solve(proposal.chosen)
        return scored

    def confirm(self, best: Proposal, unseen: Residuals, min_cause_gain: float) -> Proposal:
        """Drop the candidates and the lesser causes without which the rest predicts `unseen`."""
        scoring = replace(self._scoring, floors=unseen.floors)

        def scores(*proposals: Proposal) -> list[float]:
            predictions = _evaluate(unseen.at, proposals)
            return [scoring.score(frozenset(), _squares(each)) for each in predictions]

        uncorrected, corrected = scores(replace(best, point=scoring.nominal), best)
        large_gain = np.log1p(_LARGE_SHARE * np.exp(uncorrected - corrected))
        min_cause_gain = max(min(min_cause_gain, large_gain), _MIN_GAIN)
        while best.chosen:
            needs = {frozenset([index]): _MIN_GAIN for index in sorted(best.chosen)}
            for cause in self._causes[sorted(best.chosen)]:
                members = best.chosen.intersection(np.flatnonzero(self._causes == cause).tolist())
                if members != best.chosen:
                    needs[members] = min_cause_gain
            [residuals] = _evaluate(self._residuals_at, [best])
            model = LinearModel(self._scoring, best.point, residuals, self._jacobians)
            simpler = [model.solve(best.chosen - members) for members in needs]
            with_all, *without = scores(best, *simpler)
            margins = np.subtract(without, with_all) - [*needs.values()]
            if margins.min() > 0:
                break
            best = simpler[int(np.argmin(margins))]
        return best

    def _propose(self) -> list[Proposal]:
        # What the linear model itself gets wrong must not be explained by more candidates.
        model_error = _LINEARIZATION_ERROR**2 * _squares(self._residuals)
        scoring = replace(self._scoring, floors=self._scoring.floors + model_error)
        model = LinearModel(scoring, self.start.point, self._residuals, self._jacobians)
        best = model.select(np.ones(len(self._causes), dtype=bool))
        rivals = [best, model.solve(self.start.chosen)]
        simpler = []
        for cause in set(self._causes[list(best.chosen)]):
            of_cause = self._causes == cause
            others = frozenset(index for index in best.chosen if not of_cause[index])
            rivals.append(model.select(~of_cause, others))
            if len(best.chosen - others) > 1:
                simpler.append(model.additions(others, of_cause)[0])
        return [rival for rival in rivals if rival.score < best.score + _MAX_GAP] + simpler

    def _rescore(self, proposal: Proposal, residuals: Sequence[Array]) -> Proposal:
        return replace(proposal, score=self._scoring.score(proposal.chosen, _squares(residuals)))


def _evaluate(
    residuals_at: Callable[[Array], list[Array]], proposals: Sequence[Proposal]
) -> list[Sequence[Array]]:
    """Return each proposal's residuals in each window."""
    errors = residuals_at(np.array([proposal.point for proposal in proposals]))
    return list(zip(*errors, strict=True))


def _squares(residuals: Sequence[Array]) -> Array:
    return np.array([residual @ residual for residual in residuals])

"""Finds the fewest candidates that explain the replay errors, and what else would do as well.

Each round perturbs every candidate once, and lets a linear model propose the best few, and for each
of their causes the best few without it. The simulator then scores those proposals. In the end, a
candidate stays only if it also helps on windows that the search has not seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.diagnosis.case import Case
from adr.diagnosis.faults.subset_selection import LinearModel, Proposal, Scoring, by_score
from adr.diagnosis.findings import Cause
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.replay_objective import ReplayObjective
from adr.sysid.replay import errors_at
from adr.sysid.windows import subsample

ROUNDS = 5
_WINDOWS = 32  # For a robot with one joint. One with more gets half as many.
_PENALTY = 0.15  # A candidate must remove about this fraction of the remaining squared error.
_MAX_GAP = 6 * _PENALTY  # A proposal that the linear model puts further behind is not simulated.
_LEAVE_OUT_EVERY = 3
_MIN_GAIN_LEFT_OUT = _PENALTY / 2
_TIE = 0.8 * _PENALTY
_STEP = 0.01  # The finite-difference step, in unit coordinates.
_REFINEMENTS = 2
_SIMULATOR_ERROR = 5e-4  # In rad or m.
_RELATIVE_SIMULATOR_ERROR = 0.003  # As a fraction of the motion.
_LINEARIZATION_ERROR = 0.25  # As a fraction of the replay error.
_NEGLIGIBLE = 0.4  # As a fraction of the way from a candidate's nominal value to its probe.


def correct_faults(case: Case, usable: Mask, tick: Callable[[], None]) -> Case:
    """Search the `usable` windows, and return the case with the faults found corrected."""
    count = _WINDOWS // min(len(case.robot.joints), 2)
    moving = list(compress(case.windows, usable & case.moving))
    left_out = moving[1::_LEAVE_OUT_EVERY]
    windows = subsample([window for window in moving if window not in left_out], count)
    parameters = FreeParameters(case.space, np.ones(len(case.space), dtype=bool))
    probes = case.space.to_unit([candidate.probe for candidate in case.candidates])
    best = Proposal(frozenset(), parameters.nominal, np.inf)
    proposals: list[Proposal] = []
    for _ in range(ROUNDS):
        tick()
        runners_up = [rival for rival in proposals if rival.score < best.score + 2 * _PENALTY]
        objective = ReplayObjective.near(best.point, case.simulator, parameters, windows)
        search_round = _Round(case, objective.with_start_projection(best.point), probes, best)
        proposals = search_round.run(runners_up)
        best = min(proposals, key=by_score)
        if best.score > search_round.start.score - _PENALTY / 2:
            break
    validation = ReplayObjective.near(
        best.point, case.simulator, parameters, subsample(left_out, count)
    )
    confirmed = search_round.confirm(best, validation.with_start_projection(best.point))

    def changed(proposal: Proposal) -> Mask:
        negligible = _NEGLIGIBLE * np.abs(probes - parameters.nominal)
        return np.asarray(np.abs(proposal.point - parameters.nominal) > negligible)

    def causes_of(proposal: Proposal) -> list[Cause]:
        return [candidate.cause for candidate in compress(case.candidates, changed(proposal))]

    ties = [causes_of(rival) for rival in proposals if rival.score < best.score + _TIE]
    causes = {}
    for cause in causes_of(confirmed):
        alternatives = {other for tie in ties if cause not in tie for other in tie}
        causes[cause] = sorted(alternatives.difference(causes_of(best)))
    values = np.where(changed(confirmed), parameters.values(confirmed.point), case.space.nominal)
    after = errors_at(case.simulator, case.windows, values) if causes else case.before
    return replace(case, after=after, corrected=values, causes=causes)


class _Round:
    """One round of the search, with the errors linearized at the best proposal so far."""

    def __init__(
        self, case: Case, objective: ReplayObjective, probes: Array, start: Proposal
    ) -> None:
        self._objective = objective
        self._causes = np.array([candidate.cause for candidate in case.candidates])
        penalties = _PENALTY * np.array([candidate.penalty for candidate in case.candidates])
        nominal = case.space.to_unit(case.space.nominal)
        self._scoring = Scoring(nominal, penalties, _floors(objective))
        # A limit has no slope at its nominal value, so what is unchanged steps to its probe.
        point = start.point
        chosen = list(start.chosen)
        steps = probes - point
        steps[chosen] = np.where(point[chosen] + _STEP > 1, -_STEP, _STEP)
        errors = objective.residuals(np.vstack([point, point + np.diag(steps)]))
        self._residuals = [error[0] for error in errors]
        self._jacobians = [(error[1:] - error[0]) / steps[:, None] for error in errors]
        self.start = self._rescore(start, self._residuals)

    def run(self, runners_up: Sequence[Proposal]) -> list[Proposal]:
        """Return the start and the new proposals, all as the simulator scores them."""
        # What nearly won the last round is nearer to its best than the linear model would put it.
        ordered = (*self._propose(), *sorted(runners_up, key=by_score)[::-1])
        distinct = {proposal.chosen: proposal for proposal in ordered}
        proposals = [distinct[chosen] for chosen in sorted(distinct, key=sorted)]
        scored = [self.start]
        for _ in range(_REFINEMENTS if any(proposal.chosen for proposal in proposals) else 1):
            errors = self._objective.residuals(np.array([proposal.point for proposal in proposals]))
            for index, proposal in enumerate(proposals):
                residuals = [error[index] for error in errors]
                scored.append(self._rescore(proposal, residuals))
                model = LinearModel(self._scoring, proposal.point, residuals, self._jacobians)
                proposals[index] = model.solve(proposal.chosen)
        return scored

    def confirm(self, best: Proposal, left_out: ReplayObjective) -> Proposal:
        """Drop, one by one, the candidates without which the others predict `left_out` as well."""
        unpenalized = replace(self._scoring, floors=_floors(left_out))
        while best.chosen:
            residuals = self._objective.residuals_at(best.point)
            model = LinearModel(self._scoring, best.point, residuals, self._jacobians)
            simpler = [model.solve(best.chosen - {index}) for index in sorted(best.chosen)]
            errors = left_out.residuals(np.array([each.point for each in (best, *simpler)]))
            squares = np.transpose([np.sum(error**2, axis=1) for error in errors])
            with_all, *without = (unpenalized.score(frozenset(), each) for each in squares)
            if min(without) > with_all + _MIN_GAIN_LEFT_OUT:
                break
            best = simpler[int(np.argmin(without))]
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
                singles = [others | {index} for index in np.flatnonzero(of_cause).tolist()]
                simpler.append(min(map(model.solve, singles), key=by_score))
        return [rival for rival in rivals if rival.score < best.score + _MAX_GAP] + simpler

    def _rescore(self, proposal: Proposal, residuals: Sequence[Array]) -> Proposal:
        return replace(proposal, score=self._scoring.score(proposal.chosen, _squares(residuals)))


def _floors(objective: ReplayObjective) -> Array:
    motions = np.sqrt([np.mean(window.position_std**2) for window in objective.windows])
    floors = _SIMULATOR_ERROR**2 + (_RELATIVE_SIMULATOR_ERROR * motions) ** 2
    return np.asarray(floors / objective.scale**2)


def _squares(residuals: Sequence[Array]) -> Array:
    return np.array([residual @ residual for residual in residuals])

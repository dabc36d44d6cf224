"""Tries each usual mapping error on a log, and names the one that the data supports, if any."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from adr.core.arrays import Array
from adr.logs.log import Log, LoggedJoint
from adr.sysid.branches import rounds_of
from adr.sysid.fit.correcting_simulator import CorrectingSimulator
from adr.sysid.fit.least_squares import (
    ByWindow,
    difference_steps,
    finite_differences,
    levenberg_marquardt,
    normal_equations,
)
from adr.sysid.fit.mapping_errors import POSITION, MappingError, candidate_errors, slight_errors
from adr.sysid.fit.objective import FreeParameters, loss
from adr.sysid.fit.replay_objective import ReplayObjective
from adr.sysid.fit.stages import coarse_fit
from adr.sysid.fit.unexplained import MAX_UNEXPLAINED, is_noise, unexplained_share
from adr.sysid.replay import Simulator, replay
from adr.sysid.windows import Window, cut_windows, subsample, with_motion

_WINDOWS, _SCREENING_WINDOWS, _SCREENING_SHARE = 12, 4, 0.6
_SECONDS = 12.0
_MAX_FITS, _MAX_ROUNDS = 4, 5
_MIN_SHARE, _SLIGHT_SHARE = 0.003, 0.02  # With less unexplained, nothing is tried, or only sizes.
# The error with a mistake undone, over that before: to be fitted at all, to be fitted further, and
# to be named. A mistake of any size can make up for part of many things, so it must do far better.
_PROMISING_RATIO, _WORTH_REFINING_RATIO = 0.9, 0.8
_DECISIVE_RATIO, _DECISIVE_RATIO_IF_FITTED = 0.6, 0.28
_MAX_SHARE_IF_FITTED = 0.1
_AS_GOOD_RATIO, _NO_WORSE_RATIO = 1.3, 1.03
_AT_UNIT, _NEAR_UNIT = 0.02, 0.07  # Between a fitted factor and a unit's, on a log scale
_MIN_LOG_SCALE, _MIN_OFFSET = 0.04, 0.01
_MIN_LOG_COMMAND_SCALE = 0.4  # A smaller one is the motor's gain.
_MAX_CHEAP_JACOBIAN = 16  # Replays of a window. With more, a linear model picks what to fit.
_RIDGE = 1.0  # Keeps its steps within about the limits.
_SHARE = attrgetter("share")


@dataclass(frozen=True)
class _Trial:
    error: MappingError
    share: float  # What stays unexplained with the error undone
    values: Array


@dataclass(frozen=True)
class MappingTrials:
    """Fits of the free parameters to a log, with one mistake undone at a time."""

    simulator: Simulator
    free_parameters: FreeParameters
    joints: Sequence[LoggedJoint]
    control: str
    tick: Callable[[], None] = lambda: None  # Called before each fit

    def find(self, log: Log, fitted: Array) -> str:
        """Return a message if the model explains far more once some mistake is undone."""
        log = _most_active_part(log)
        windows = self._windows(log)
        point = self.free_parameters.space.to_unit(fitted)[self.free_parameters.free]
        objective = ReplayObjective.near(point, self.simulator, self.free_parameters, windows)
        errors = _errors_from_best_starts(objective, point)
        before = _share(windows, errors)
        if before < _MIN_SHARE or is_noise(errors):
            return ""
        if before < _SLIGHT_SHARE:
            starts = [(error, fitted) for error in slight_errors(self.joints, self.control)]
        else:
            starts = self._promising(log, fitted, is_poor=before > MAX_UNEXPLAINED)
        if before <= MAX_UNEXPLAINED and len(rounds_of(objective.influence)) > _MAX_CHEAP_JACOBIAN:
            sized = _helping_to_first_order(
                objective, point, slight_errors(self.joints, self.control)
            )
            starts = [*(each for each in starts if each[0].is_exact), *((e, fitted) for e in sized)]
        trials = [self._fit(log, *start, finely=before < _SLIGHT_SHARE) for start in starts]
        trials = [trial for trial in trials if trial.share < _WORTH_REFINING_RATIO * before]
        if not (trials := [trial for trial in trials if _clear_part(trial.error)]):
            return ""

        # The log as it is gets the same fits as a trial, which may beat a poor earlier one.
        unchanged = self._fit(log, MappingError("sign", (), ()), fitted)
        before = min(before, unchanged.share, self._converged(log, unchanged).share)
        trials = [self._refined(log, each) for each in sorted(trials, key=_SHARE)[:_MAX_FITS]]
        if not (decisive := [trial for trial in trials if _is_decisive(trial, before)]):
            return ""
        best, *others = sorted(decisive, key=_SHARE)
        rivals = [
            trial
            for trial in others
            if trial.share < _AS_GOOD_RATIO * best.share
            and trial.error.family[:2] != best.error.family[:2]
        ]
        causes = [trial.error.rounded().describe(log, self.joints) for trial in (best, *rivals[:1])]
        shares = f"{before:.1%} of the motion as it is, and {best.share:.1%} that way"
        has_lookalike = best.error.kind in ("scale", "clock") and not best.error.is_exact
        lookalike = " A log of another robot may look the same." * has_lookalike
        return f"{' Or '.join(causes)} The error is {shares}.{lookalike}"

    def _promising(
        self, log: Log, fitted: Array, is_poor: bool
    ) -> list[tuple[MappingError, Array]]:
        """Return the best candidate of the few best families, each with the values to start at."""
        starts = np.array([self.free_parameters.space.nominal, fitted])
        errors = list(candidate_errors(log, self.joints, self.control))
        logs = [log, *(error.undo(log) for error in errors)]
        heads = [
            [window.head(_SCREENING_SHARE) for window in self._windows(each, _SCREENING_WINDOWS)]
            for each in logs
        ]
        replays = iter(replay(self.simulator, [head for own in heads for head in own], starts))
        shares = []
        for own in heads:
            by_start = zip(*(next(replays) for _ in own), strict=True)
            shares.append([_share(own, window_errors) for window_errors in by_start])
        ratios = np.divide(shares[1:], shares[0])
        best: dict[object, int] = {}
        for index in np.argsort(ratios.min(axis=1), kind="stable").tolist():
            best.setdefault(errors[index].family, index)
        chosen = [
            index
            for rank, index in enumerate(best.values())
            if not errors[index].is_exact  # Its size may only be off.
            or (rank < _MAX_FITS and (is_poor or ratios[index].min() < _PROMISING_RATIO))
        ]
        return [(errors[index], starts[np.argmin(shares[index + 1])]) for index in chosen]

    def _refined(self, log: Log, trial: _Trial) -> _Trial:
        """Fit it further, and prefer the exact factor of a unit if that does as well."""
        trial = self._converged(log, trial)
        if not trial.error.is_exact and (part := _clear_part(trial.error)):
            if part.columns != trial.error.columns:
                trial = self._fit(log, part, trial.values, finely=True)
            for exact in part.in_units(self.joints):
                in_unit = self._converged(log, _Trial(exact, math.inf, trial.values))
                distance = np.abs(np.log(exact.sizes / part.sizes)).max()
                ratio = _AS_GOOD_RATIO if distance < _NEAR_UNIT else _NO_WORSE_RATIO
                if distance < _AT_UNIT or in_unit.share < ratio * trial.share:
                    return in_unit
        return trial

    def _converged(self, log: Log, trial: _Trial) -> _Trial:
        """Fit in rounds, in each of which the loss is as tight as the error has become."""
        for _ in range(_MAX_ROUNDS):
            last, trial = trial, self._fit(log, trial.error, trial.values, finely=True)
            if trial.share > _PROMISING_RATIO * last.share:
                return min(trial, last, key=_SHARE)
        return trial

    def _fit(self, log: Log, error: MappingError, start: Array, finely: bool = False) -> _Trial:
        """Fit the parameters with an error undone, and with them the size of that error."""
        self.tick()
        simulator = CorrectingSimulator(self.simulator, error)
        space, parameters = self.free_parameters.space, simulator.extend(self.free_parameters)
        extended = parameters.space
        windows = self._windows(error.undo(log))
        point = extended.to_unit(np.r_[start, extended.nominal[len(space) :]])[parameters.free]
        objective = ReplayObjective.near(point, simulator, parameters, windows)
        if finely:
            point = levenberg_marquardt(objective.with_start_projection(point), point, 2)
        else:
            point = coarse_fit(objective, point)
        values = parameters.values(point)
        share = _share(windows, _errors_from_best_starts(objective, point))
        return _Trial(simulator.error_at(values), share, values[: len(space)])

    def _windows(self, log: Log, count: int = _WINDOWS) -> list[Window]:
        windows = cut_windows([log], self.simulator)
        return subsample(with_motion(windows) or windows, count)


def _helping_to_first_order(
    objective: ReplayObjective, point: Array, errors: Iterable[MappingError]
) -> Iterator[MappingError]:
    """Yield those whose sizes explain much that the parameters cannot. One Jacobian serves all."""
    objective = objective.with_start_projection(point)
    residuals = objective.residuals_at(point)
    [known] = finite_differences(objective, point, residuals, difference_steps(point))

    def least_loss(jacobians: ByWindow) -> float:
        hessian, gradient = normal_equations(residuals, jacobians)
        step = np.linalg.solve(hessian + _RIDGE * np.eye(len(hessian)), -gradient)
        return float(loss([r + each @ step for r, each in zip(residuals, jacobians, strict=True)]))

    space = objective.free_parameters.space.with_nominal(objective.free_parameters.values(point))
    for error in errors:
        simulator = CorrectingSimulator(objective.simulator, error)
        sizes = simulator.extend(FreeParameters(space, np.zeros(len(space), bool)))
        sized = replace(objective, simulator=simulator, free_parameters=sizes)
        [own] = finite_differences(sized, sizes.nominal, residuals, difference_steps(sizes.nominal))
        with_sizes = [np.hstack(pair) for pair in zip(known, own, strict=True)]
        if least_loss(with_sizes) < _DECISIVE_RATIO**2 * least_loss(known):
            yield error


def _errors_from_best_starts(objective: ReplayObjective, point: Array) -> list[Array]:
    """Return each window's errors, less what its uncertain start explains."""
    projected = objective.with_start_projection(point)
    return [
        (projected.scale * np.sqrt(len(residual)) * residual).reshape(window.measured.shape)
        for window, residual in zip(objective.windows, projected.residuals_at(point), strict=True)
    ]


def _is_decisive(trial: _Trial, before: float) -> bool:
    if trial.error.is_exact:
        return trial.share < min(_DECISIVE_RATIO * before, MAX_UNEXPLAINED)
    allowed = min(_DECISIVE_RATIO_IF_FITTED * before, _MAX_SHARE_IF_FITTED)
    return trial.share < allowed and bool(_clear_part(trial.error))


def _clear_part(error: MappingError) -> MappingError | None:
    """Return the error for those joints in which its size is worth a mention, if any."""
    if error.is_exact:
        return error
    if POSITION not in error.quantities:
        least = _MIN_LOG_SCALE if error.kind == "clock" else _MIN_LOG_COMMAND_SCALE
        return error if abs(math.log(error.sizes[0])) > least else None
    sizes = np.abs(error.sizes if error.kind == "offset" else np.log(error.sizes))
    is_clear = sizes > max(
        _MIN_OFFSET if error.kind == "offset" else _MIN_LOG_SCALE, sizes.max() / 5
    )
    columns = tuple(np.compress(is_clear, error.columns).tolist())
    return replace(error, columns=columns, sizes=error.sizes[is_clear]) if columns else None


def _share(windows: Sequence[Window], errors: Sequence[Array]) -> float:
    """A log in which nothing moves any more explains nothing."""
    return unexplained_share(list(zip(windows, errors, strict=True))) or 1.0


def _most_active_part(log: Log) -> Log:
    """Return the part of a long log in which the joints travel furthest."""
    travel = np.r_[0, np.cumsum(np.abs(np.diff(log.position, axis=0)).sum(axis=1))]
    ends = np.minimum(np.searchsorted(log.time, log.time + _SECONDS), len(travel) - 1)
    first = int(np.argmax(travel[ends] - travel))
    part = log.crop(slice(first, ends[first] + 1))
    # Each trial copies the commands, so only those from shortly before are kept.
    since = max(np.searchsorted(log.command_time, part.time[0] - _SECONDS) - 1, 0)
    rows = slice(since, np.searchsorted(log.command_time, part.time[-1]) + 1)
    return replace(
        part,
        command_time=log.command_time[rows],
        command=log.command[rows],
        powered=log.powered[rows],
        servo_terms=None if log.servo_terms is None else log.servo_terms[rows],
    )

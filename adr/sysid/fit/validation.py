"""Whether the model explains a log, and if not, what is likely wrong with it."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import listed
from adr.estimation.fleet import estimate_from
from adr.logs.log import Log, LoggedJoint
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Fit, rough_fit
from adr.sysid.replay import Simulator, replay
from adr.sysid.smoothing import sample_noise
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

_MAX_UNEXPLAINED, _MAX_IN_ONE_LOG = 0.35, 0.6
"""Of the typical window's motion. Real logs leave 0.02 to 0.2 together, and slow ones more."""
_MAX_IF_NOTHING_IS_FOUND = 0.1
_BEYOND_DOUBT = 0.04
_DECISIVELY_BETTER = 0.6
FAR_BEYOND, _FAR_BELOW_ZERO = 0.2, 0.6
"""Past a limit, as shares of the span of the limits."""
_OVERFITTED = 4.0
_TRIAL_WINDOWS, _TRIAL_SECONDS, _MAX_TRIALS = 12, 12.0, 2
_MIN_FREEZE, _MIN_FROZEN_SHARE = 1.0, 0.1
_SUDDEN, _MIN_STEPS = 0.3, 3.5
_MIN_SWING = 0.02
_DWARFS = 10
_NOISE_GAIN = 1.7
"""Noise also spoils the state that a window starts from."""

Reading = Callable[[Log], Log]
Replays = Sequence[tuple[Window, Array]]
"""Windows, each with its errors."""


@dataclass(frozen=True)
class FitValidation:
    simulator: Simulator
    unknowns: FreeParameters
    joints: Sequence[LoggedJoint]
    control: str

    def fault(
        self,
        logs: Sequence[Log],
        windows: Sequence[Window],
        errors: Sequence[Array],
        fit: Fit,
    ) -> str:
        """Return why these logs must not count, or nothing. `errors` are the fit's."""
        replays, usual = list(zip(windows, errors, strict=True)), _motion(windows, percentile=75)
        if fault := self.slip(logs, replays, fit.values) or self._beyond(fit):
            return fault
        (worst, log), overall = _worst_log(replays), unexplained(replays)
        found = estimate_from(self.unknowns.space, fit.evidence).located.any()
        most = _MAX_UNEXPLAINED if found else _MAX_IF_NOTHING_IS_FOUND
        if overall > most or worst > _MAX_IN_ONE_LOG:
            return (
                f"{log}: the model cannot explain it: after the fit, the error is still "
                f"{max(overall, worst):.0%} of the motion. Check that it is of this robot, in "
                f"{self.control} control and in SI units, that nothing touched the robot, and that "
                "the config lists every parameter that may be off."
            )
        if fit.overfit > _OVERFITTED and (fit.rmse_left_out or 0) > _MAX_UNEXPLAINED * usual:
            return (
                "the fit does not hold on the windows that were left out of it. "
                "Record a longer log, or fit fewer parameters."
            )
        return ""

    def slip(self, logs: Sequence[Log], replays: Replays, values: Array) -> str:
        """Return what is wrong with a sensor or the log's columns, given the best `values`."""
        for name, own in _by_log(replays).items():
            if stuck := self._stuck([log for log in logs if log.name == name], own):
                return f"{name}: {stuck}"
        worst, name = _worst_log(replays)
        if worst > _BEYOND_DOUBT:
            longest = max((log for log in logs if log.name == name), key=lambda log: len(log.time))
            if misreading := self._misreading(longest, values, worst):
                return f"{name}: {misreading}"
        return ""

    def _stuck(self, logs: Sequence[Log], replays: Replays) -> str:
        """Stiction holds a joint too, but neither for a whole log nor all of a sudden."""
        for column, joint in enumerate(self.joints):
            swing = np.median([error[:, column].std() for _, error in replays])
            starts = [start for each in logs for start in _freezes(each, column)]
            if swing > _MIN_SWING and not any(window.moves[column] for window, _ in replays):
                starts = [0.0]
            if starts:
                return (
                    f"{joint.name}.position stands still from {starts[0]:.1f} s on, where it "
                    "should move. Its sensor is stuck, or the joint is blocked."
                )
        return ""

    def _misreading(self, log: Log, values: Array, left: float) -> str:
        """Try the usual slips, and name one under which the model explains far more."""
        log = _liveliest(log)
        both = np.array([self.unknowns.space.nominal, values])
        readings = dict(self._readings(log))
        windows = {slip: self._windows(read(log)) for slip, read in readings.items()}
        to_beat = self._scores(self._windows(log), both)
        gains = {slip: min(self._scores(each, both) / to_beat) for slip, each in windows.items()}
        scores = {}
        for slip in sorted(gains, key=gains.__getitem__)[:_MAX_TRIALS]:
            if gains[slip] < 1 or left > _MAX_UNEXPLAINED:
                point = rough_fit(
                    self.simulator, windows[slip], self.unknowns, self.unknowns.nominal
                )
                scores[slip] = self._scores(windows[slip], self.unknowns.values(point[None]))[0]
        for slip in sorted(scores, key=scores.__getitem__)[:1]:
            if scores[slip] < min(_DECISIVELY_BETTER * to_beat[1], _MAX_UNEXPLAINED):
                return (
                    f"{slip} The error is {to_beat[1]:.0%} of the motion as it is, "
                    f"and {scores[slip]:.0%} that way."
                )
        return ""

    def _readings(self, log: Log) -> Iterator[tuple[str, Reading]]:
        """Yield what may have happened to the log, with the way to undo it."""
        names, same = [joint.name for joint in self.joints], np.eye(len(self.joints))

        def undo(position: Array, command: Array) -> Reading:
            return lambda m: replace(m, position=m.position @ position, command=m.command @ command)

        # Shrinking one joint hides what the model gets wrong in it, so it must dwarf the others.
        travel = np.ptp(log.position, axis=0)
        groups = [list(range(len(names)))] if travel.max() > 1 else []
        if groups and len(names) > 1 and travel.max() > _DWARFS * np.sort(travel)[-2]:
            groups.append([int(np.argmax(travel))])
        for group in groups:
            joints, metric = [self.joints[index] for index in group], same.copy()
            metric[group, group] = [math.radians(1) if each.revolute else 1e-3 for each in joints]
            unit, word = ("deg", "degrees") if joints[0].revolute else ("mm", "millimeters")
            slip = (
                f"the positions of {listed([each.name for each in joints])} seem to be in {word}. "
                "Say so in the header, or with "
                f'--column "HEADER={joints[0].name}.position [{unit}]".'
            )
            yield slip, undo(metric, same)
            if self.control != "torque":
                yield slip.replace("positions", "positions and commands"), undo(metric, metric)
        for index, name in enumerate(names):
            flip = same - 2 * np.outer(same[index], same[index])
            mend = f'--column "HEADER={name}.position * -1", or turn the sign of its factor'
            yield (
                f"the sign of {name}.position seems flipped. If so, pass {mend}.",
                undo(flip, same),
            )
            if len(names) > 1:
                yield f"the sign of {name}.command seems flipped.", undo(same, flip)
                yield f"the signs of {name}'s command and position seem flipped.", undo(flip, flip)
        for one, other in itertools.combinations(range(len(names)), 2):
            swap, pair = same.copy(), f"{names[one]} and {names[other]}"
            swap[[one, other]] = same[[other, one]]
            yield f"the joints {pair} seem swapped. Check the columns.", undo(swap, swap)
            yield f"the positions of {pair} seem swapped. Check the columns.", undo(swap, same)
            yield f"the commands of {pair} seem swapped. Check the columns.", undo(same, swap)

    def _windows(self, log: Log) -> list[Window]:
        windows = cut_windows([log], self.simulator, WINDOW)
        return subsample([each for each in windows if each.moves.any()] or windows, _TRIAL_WINDOWS)

    def _scores(self, windows: Sequence[Window], candidates: Array) -> Array:
        by_candidate = zip(*replay(self.simulator, windows, candidates), strict=True)
        shares = [unexplained(list(zip(windows, each, strict=True))) for each in by_candidate]
        return np.maximum(shares, 1e-9)

    def _beyond(self, fit: Fit) -> str:
        # A model's small errors often press a value that is truly 0 against that limit.
        far = np.abs(fit.beyond) / np.where(fit.values == 0, _FAR_BELOW_ZERO, FAR_BEYOND)
        if far[axis := int(np.argmax(far))] < 1:
            return ""
        return (
            f"the logs call for {self.unknowns.space.names[axis]} to be far "
            f"{'above' if fit.beyond[axis] > 0 else 'below'} its limit of {fit.values[axis]:g}. "
            "They are of another robot or in other units, or the config's limits exclude this one."
        )


def never_moves(logs: Sequence[Log], joints: Sequence[LoggedJoint]) -> str:
    """Return the fault of logs in which nothing moves, if something was told to."""
    for log in logs:
        for joint, command in zip(joints, log.command.T, strict=True):
            if np.ptp(command) > 0:
                return (
                    f"{log.name}: {joint.name}.position stands still although its command "
                    "varies. The sensor is stuck, or the command is too weak to move the joint."
                )
    return ""


def _freezes(log: Log, column: int) -> Iterator[float]:
    """Yield when a reading begins to repeat for long, if it starts or ends so at speed."""
    time, change = log.time, np.abs(np.diff(log.position[:, column]))
    if not change.any():
        return
    sudden = max(_SUDDEN * change[change > 0].mean(), _MIN_STEPS * change[change > 0].min())
    around = np.r_[0, 0, change, 0, 0]
    runs = np.flatnonzero(np.diff(np.r_[False, change == 0, False])).reshape(-1, 2)
    long = np.diff(time[runs])[:, 0] >= max(_MIN_FREEZE, _MIN_FROZEN_SHARE * float(np.ptp(time)))
    for first, end in runs[long]:
        if max(around[first : first + 2].max(), around[end + 2]) > sudden:
            yield float(time[first])


def _motion(windows: Sequence[Window], percentile: float) -> float:
    motions = [np.linalg.norm(window.position_std) for window in windows if window.moves.any()]
    return float(np.percentile(motions, percentile)) if motions else 0.0


def _by_log(replays: Replays) -> dict[str, Replays]:
    names = dict.fromkeys(window.log.name for window, _ in replays)
    return {name: [pair for pair in replays if pair[0].log.name == name] for name in names}


def _worst_log(replays: Replays) -> tuple[float, str]:
    """A slow log is all stiction, and is judged against the motion of the others."""
    usual = _motion([window for window, _ in replays], percentile=75)
    return max((unexplained(own, usual), log) for log, own in _by_log(replays).items())


def unexplained(replays: Replays, least_motion: float = 0.0) -> float:
    """Return the error as a share of the motion, in the typical window of the livelier half."""
    lively = _motion([window for window, _ in replays], percentile=50)
    shares = [
        _beyond_noise(error) / max(motion, least_motion)
        for window, error in replays
        if window.moves.any() and (motion := float(np.linalg.norm(window.position_std))) >= lively
    ]
    return float(np.median(shares)) if shares else 0.0


def _beyond_noise(error: Array) -> float:
    """Return an error's size without the sensor's own noise, which excuses at most half of it."""
    squares = np.mean(error**2, axis=0)
    return float(
        np.sqrt(np.maximum(squares - (_NOISE_GAIN * sample_noise(error)) ** 2, squares / 4).sum())
    )


def _liveliest(log: Log) -> Log:
    """Return the part of a long log in which the joints travel furthest."""
    travel = np.r_[0, np.cumsum(np.abs(np.diff(log.position, axis=0)).sum(axis=1))]
    ends = np.minimum(np.searchsorted(log.time, log.time + _TRIAL_SECONDS), len(travel) - 1)
    first = int(np.argmax(travel[ends] - travel))
    return log.crop(slice(first, ends[first] + 1))

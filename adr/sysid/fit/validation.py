"""Validates a fit: whether the model explains the logs, and if not, what is likely wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.estimation.fleet import estimate_from
from adr.logs.log import Log, LoggedJoint
from adr.sysid.fit.mapping_errors import candidate_errors
from adr.sysid.fit.objective import FreeParameters, Objective
from adr.sysid.fit.stages import Fit, coarse_fit
from adr.sysid.replay import Simulator, replay
from adr.sysid.smoothing import sample_noise, true_runs
from adr.sysid.windows import Window, cut_windows, subsample, with_motion

# The error, as a share of the motion. Real logs leave 0.02 to 0.2 together, and slow ones more.
_MAX_UNEXPLAINED = 0.35
_MAX_UNEXPLAINED_IN_ONE_LOG = 0.6
_MAX_UNEXPLAINED_IF_UNCONSTRAINED = 0.1
_MAX_UNEXPLAINED_WITHOUT_TRIALS = 0.04
# The overshoot of a limit, as a share of the span of the limits.
MAX_OVERSHOOT = 0.2
_FAR_BELOW_ZERO = 0.6
_MAX_OVERFIT = 4.0
_NOISE_GAIN = 1.7  # Replay error per unit of noise, which also spoils a window's start.

# Trials of mapping errors.
_TRIAL_WINDOWS = 12
_TRIAL_SECONDS = 12.0
_MAX_TRIAL_FITS = 2
_DECISIVE_ERROR_RATIO = 0.6

# Stuck sensors.
_MIN_FROZEN_SECONDS = 1.0
_MIN_FROZEN_SHARE = 0.1
_SUDDEN_SHARE_OF_MEAN = 0.3
_SUDDEN_ENCODER_STEPS = 3.5
_MIN_MISSING_MOTION = 0.02

Replays = Sequence[tuple[Window, Array]]  # Windows, each with its errors.


@dataclass(frozen=True)
class FitValidation:
    """The checks that logs must pass to count. Each returns a message, or "" if all is well."""

    simulator: Simulator
    free_parameters: FreeParameters
    joints: Sequence[LoggedJoint]
    control: str

    def fault(
        self, logs: Sequence[Log], windows: Sequence[Window], errors: Sequence[Array], fit: Fit
    ) -> str:
        """Return why these logs must not count. `errors` are the windows' at the fitted values."""
        replays = list(zip(windows, errors, strict=True))
        if fault := self.sensor_or_mapping_fault(logs, replays, fit.values) or self._beyond_limits(
            fit
        ):
            return fault
        worst, log_name = _worst_log(replays)
        overall = unexplained_share(replays)
        constrained = estimate_from(self.free_parameters.space, fit.evidence).constrained.any()
        allowed = _MAX_UNEXPLAINED if constrained else _MAX_UNEXPLAINED_IF_UNCONSTRAINED
        if overall > allowed or worst > _MAX_UNEXPLAINED_IN_ONE_LOG:
            return (
                f"{log_name}: the model cannot explain it: after the fit, the error is still "
                f"{max(overall, worst):.0%} of the motion. Check that it is of this robot, in "
                f"{self.control} control and in SI units, that nothing touched the robot, and that "
                "the config lists every parameter that may be off."
            )
        allowed_rmse = _MAX_UNEXPLAINED * _motion(replays, percentile=75)
        if fit.overfit > _MAX_OVERFIT and (fit.rmse_left_out or 0) > allowed_rmse:
            return (
                "the fit does not hold on the windows that were left out of it. "
                "Record a longer log, or fit fewer parameters."
            )
        return ""

    def sensor_or_mapping_fault(self, logs: Sequence[Log], replays: Replays, values: Array) -> str:
        """Return what is wrong with a sensor or a log's columns, given the best `values`."""
        for name, log_replays in _by_log(replays).items():
            segments = [log for log in logs if log.name == name]
            if message := self._stuck_sensor(segments, log_replays):
                return f"{name}: {message}"
        worst, name = _worst_log(replays)
        if worst > _MAX_UNEXPLAINED_WITHOUT_TRIALS:
            longest = max((log for log in logs if log.name == name), key=lambda log: len(log.time))
            if message := self._mapping_error(_most_active_part(longest), values, worst):
                return f"{name}: {message}"
        return ""

    def _stuck_sensor(self, logs: Sequence[Log], replays: Replays) -> str:
        """Name a frozen reading. Stiction holds a joint too, but not suddenly or throughout."""
        for column, joint in enumerate(self.joints):
            starts = [start for log in logs for start in _freeze_times(log, column)]
            missing_motion = np.median([error[:, column].std() for _, error in replays])
            moves = any(window.moves[column] for window, _ in replays)
            if missing_motion > _MIN_MISSING_MOTION and not moves:
                starts = [0.0]
            if starts:
                return (
                    f"{joint.name}.position stands still from {starts[0]:.1f} s on, where it "
                    "should move. Its sensor is stuck, or the joint is blocked."
                )
        return ""

    def _mapping_error(self, log: Log, values: Array, logged_share: float) -> str:
        """Undo each usual mapping error, and name one if the model then explains far more."""
        free = self.free_parameters
        nominal_and_fitted = np.array([free.space.nominal, values])
        trials = {
            error.message: self._trial_windows(error.undo(log))
            for error in candidate_errors(log, self.joints, self.control)
        }
        as_logged = self._unexplained(self._trial_windows(log), nominal_and_fitted)
        ratios = {
            message: min(self._unexplained(windows, nominal_and_fitted) / as_logged)
            for message, windows in trials.items()
        }
        # Only the most promising ones are worth a fit.
        refitted = {}
        for message in sorted(ratios, key=ratios.__getitem__)[:_MAX_TRIAL_FITS]:
            if ratios[message] < 1 or logged_share > _MAX_UNEXPLAINED:
                point = coarse_fit(Objective(self.simulator, free, trials[message]), free.nominal)
                [refitted[message]] = self._unexplained(trials[message], free.values(point[None]))
        best = min(refitted, key=refitted.__getitem__, default=None)
        _, before = as_logged
        if best and refitted[best] < min(_DECISIVE_ERROR_RATIO * before, _MAX_UNEXPLAINED):
            return (
                f"{best} The error is {before:.0%} of the motion as it is, "
                f"and {refitted[best]:.0%} that way."
            )
        return ""

    def _trial_windows(self, log: Log) -> list[Window]:
        windows = cut_windows([log], self.simulator)
        return subsample(with_motion(windows) or windows, _TRIAL_WINDOWS)

    def _unexplained(self, windows: Sequence[Window], candidates: Array) -> Array:
        """Return the unexplained share of the motion for each row of parameter values."""
        by_candidate = zip(*replay(self.simulator, windows, candidates), strict=True)
        shares = [
            unexplained_share(list(zip(windows, errors, strict=True))) for errors in by_candidate
        ]
        return np.maximum(shares, 1e-9)

    def _beyond_limits(self, fit: Fit) -> str:
        # A model's small errors often press a value that is truly 0 against that limit.
        excess = np.abs(fit.overshoot) / np.where(fit.values == 0, _FAR_BELOW_ZERO, MAX_OVERSHOOT)
        worst = int(np.argmax(excess))
        if excess[worst] < 1:
            return ""
        side = "above" if fit.overshoot[worst] > 0 else "below"
        name = self.free_parameters.space.names[worst]
        return (
            f"the logs call for {name} to be far {side} its limit of {fit.values[worst]:g}. "
            "They are of another robot or in other units, or the config's limits exclude this one."
        )


def no_motion_fault(logs: Sequence[Log], joints: Sequence[LoggedJoint]) -> str:
    """Return the fault of logs in which nothing moves, if something was commanded to."""
    for log in logs:
        for joint, command in zip(joints, log.command.T, strict=True):
            if np.ptp(command) > 0:
                return (
                    f"{log.name}: {joint.name}.position stands still although its command "
                    "varies. The sensor is stuck, or the command is too weak to move the joint."
                )
    return ""


def unexplained_share(replays: Replays, min_motion: float = 0.0) -> float:
    """Return the error as a share of the motion: the median over the half that moves most."""
    median_motion = _motion(replays, percentile=50)
    shares = []
    for window, error in replays:
        motion = float(np.linalg.norm(window.position_std))
        if window.moves.any() and motion >= median_motion:
            shares.append(_rms_beyond_noise(error) / max(motion, min_motion))
    return float(np.median(shares)) if shares else 0.0


def _rms_beyond_noise(error: Array) -> float:
    """Return an error's size without the sensor's own noise, which excuses at most half of it."""
    mean_square = np.mean(error**2, axis=0)
    noise_variance = (_NOISE_GAIN * sample_noise(error)) ** 2
    return float(np.sqrt(np.maximum(mean_square - noise_variance, mean_square / 4).sum()))


def _motion(replays: Replays, percentile: float) -> float:
    """Return a percentile of how far the joints move, among the windows in which they do."""
    motions = [np.linalg.norm(window.position_std) for window, _ in replays if window.moves.any()]
    return float(np.percentile(motions, percentile)) if motions else 0.0


def _by_log(replays: Replays) -> dict[str, Replays]:
    names = dict.fromkeys(window.log.name for window, _ in replays)
    return {name: [pair for pair in replays if pair[0].log.name == name] for name in names}


def _worst_log(replays: Replays) -> tuple[float, str]:
    """Return the largest unexplained share in any log, and that log's name."""
    # A slow log is all stiction, and is judged against the motion of the others.
    usual_motion = _motion(replays, percentile=75)
    return max(
        (unexplained_share(part, usual_motion), name) for name, part in _by_log(replays).items()
    )


def _freeze_times(log: Log, column: int) -> Iterator[float]:
    """Yield when a reading begins to repeat for long, if it starts or ends so at speed."""
    change = np.abs(np.diff(log.position[:, column]))
    nonzero = change[change > 0]
    if not len(nonzero):
        return
    sudden = max(_SUDDEN_SHARE_OF_MEAN * nonzero.mean(), _SUDDEN_ENCODER_STEPS * nonzero.min())
    min_seconds = max(_MIN_FROZEN_SECONDS, _MIN_FROZEN_SHARE * float(np.ptp(log.time)))
    runs = true_runs(change == 0)
    seconds = np.diff(log.time[runs])[:, 0]
    padded = np.pad(change, 2)
    for first, end in runs[seconds >= min_seconds]:
        # The two changes before the run, and the one after it.
        if padded[[first, first + 1, end + 2]].max() > sudden:
            yield float(log.time[first])


def _most_active_part(log: Log) -> Log:
    """Return the part of a long log in which the joints travel furthest."""
    travel = np.r_[0, np.cumsum(np.abs(np.diff(log.position, axis=0)).sum(axis=1))]
    ends = np.minimum(np.searchsorted(log.time, log.time + _TRIAL_SECONDS), len(travel) - 1)
    first = int(np.argmax(travel[ends] - travel))
    return log.crop(slice(first, ends[first] + 1))

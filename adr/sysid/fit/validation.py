"""Validates a fit: whether the model explains the logs, and if not, what is likely wrong."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array, true_runs
from adr.estimation.fleet import estimate_from
from adr.logs.log import Log, LoggedJoint
from adr.sysid.fit.limits import PressedLimits
from adr.sysid.fit.mapping_trials import MappingTrials
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.stages import Fit
from adr.sysid.fit.unexplained import (
    MAX_UNEXPLAINED,
    Replays,
    by_log,
    unexplained_share,
    usual_motion,
    worst_log,
)
from adr.sysid.replay import Simulator
from adr.sysid.windows import Window

# The error, as a share of the motion.
_MAX_UNEXPLAINED_IN_ONE_LOG = 0.6
_MAX_UNEXPLAINED_IF_UNCONSTRAINED = 0.1
_NOTHING_EXPLAINED = 0.9
_MAX_OVERFIT = 4.0

# Stuck sensors.
_MIN_FROZEN_SECONDS = 1.0
_MIN_FROZEN_SHARE = 0.1
_SUDDEN_SHARE_OF_MEAN = 0.3
_SUDDEN_ENCODER_STEPS = 3.5
_MIN_MISSING_MOTION = 0.02


@dataclass(frozen=True)
class FitValidation:
    """The checks that logs must pass to count. Each returns a message, or "" if all is well."""

    simulator: Simulator
    free_parameters: FreeParameters
    joints: Sequence[LoggedJoint]
    control: str
    tick: Callable[[], None] = lambda: None  # Called before each fit with a mistake undone

    def fault(
        self,
        logs: Sequence[Log],
        windows: Sequence[Window],
        errors: Sequence[Array],
        fit: Fit,
        limits: PressedLimits,
    ) -> str:
        """Return why these logs must not count. `errors` are the windows' at the fitted values."""
        replays = list(zip(windows, errors, strict=True))
        overall = unexplained_share(replays)
        mapping_fault = self.sensor_or_mapping_fault(logs, replays, fit.solution.values)
        # Where nothing is explained, a value runs to its limit only to keep the robot still.
        is_limit_a_cause = bool(mapping_fault) or overall < _NOTHING_EXPLAINED
        faults = (mapping_fault, limits.fault() if is_limit_a_cause else "")
        if any(faults):
            return " Otherwise ".join(filter(None, faults))
        worst, log_name = worst_log(replays)
        constrained = estimate_from(
            self.free_parameters.space, fit.solution.evidence
        ).constrained.any()
        allowed = MAX_UNEXPLAINED if constrained else _MAX_UNEXPLAINED_IF_UNCONSTRAINED
        is_noisy = constrained and fit.leaves_only_noise
        if not is_noisy and (overall > allowed or worst > _MAX_UNEXPLAINED_IN_ONE_LOG):
            pressed = "".join(f" {note}" for note in itertools.islice(limits.notes(), 3))
            return (
                f"{log_name}: the model cannot explain it: after the fit, the error is still "
                f"{max(overall, worst):.0%} of the motion. No other unit, scale, offset, sign or "
                "sample rate explains it either. Check that it is of this robot, in "
                f"{self.control} control, that nothing touched the robot, and that the config "
                "lists every parameter that may be off, and any robot.gravity_compensation."
                f"{pressed}"
            )
        allowed_rmse = MAX_UNEXPLAINED * usual_motion(replays, percentile=75)
        if fit.overfit > _MAX_OVERFIT and (fit.rmse_left_out or 0) > allowed_rmse:
            return (
                "the fit does not hold on the windows that were left out of it. "
                "Record a longer log, or fit fewer parameters."
            )
        return ""

    def sensor_or_mapping_fault(self, logs: Sequence[Log], replays: Replays, values: Array) -> str:
        """Return what is wrong with a sensor or a log's columns, given the best `values`."""
        for name, log_replays in by_log(replays).items():
            segments = [log for log in logs if log.name == name]
            if message := self._stuck_sensor(segments, log_replays):
                return message
        _, name = worst_log(replays)
        longest = max((log for log in logs if log.name == name), key=lambda log: len(log.time))
        trials = MappingTrials(
            self.simulator, self.free_parameters, self.joints, self.control, self.tick
        )
        message = trials.find(longest, values)
        return message and f"{name}: {message}"

    def _stuck_sensor(self, logs: Sequence[Log], replays: Replays) -> str:
        """Stiction holds a joint too, but not throughout."""
        for column, joint in enumerate(self.joints):
            missing_motion = np.median([error[:, column].std() for _, error in replays])
            moves = any(window.moves[column] for window, _ in replays)
            if missing_motion > _MIN_MISSING_MOTION and not moves:
                return _stands_still(logs[0], joint, 0)
        return frozen_sensor_fault(logs, self.joints)


def frozen_sensor_fault(logs: Sequence[Log], joints: Sequence[LoggedJoint]) -> str:
    """Name a reading that stops. Stiction holds a joint too, but not suddenly."""
    for log, (column, joint) in itertools.product(logs, enumerate(joints)):
        if (start := next(_freeze_times(log, column), None)) is not None:
            return _stands_still(log, joint, start)
    return ""


def _stands_still(log: Log, joint: LoggedJoint, start: float) -> str:
    return (
        f"{log.name}: {joint.name}.position stands still from {start:.1f} s on, where it "
        "should move. Its sensor is stuck, or the joint is blocked."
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

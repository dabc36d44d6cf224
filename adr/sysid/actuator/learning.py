"""Learns an actuator network for a config's robot, and keeps it if it wins on unseen motion."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from adr.config import Config, with_fixed_values
from adr.config.channels import logged_joints
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.core.measurements import LogFiles
from adr.logs.log import Log, LoggedJoint
from adr.sim.model import catalogue
from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sysid.actuator.residuals import ResidualSimulation, from_motion, from_torque, log_error
from adr.sysid.actuator.training import blank_network
from adr.sysid.fit.stages import Progress
from adr.sysid.reading import holds_frames, read_logs
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.smoothing import SmoothedMotion
from adr.sysid.windows import WINDOW, Window, cut_windows, subsample

_MIN_SECONDS = 10
_MAX_WINDOWS = 160
_LEAVE_OUT_EVERY = 5
_WORTH_KEEPING = 0.85
"""The most of the error that may remain in a typical window that was left out."""
_NO_WORSE = 1.05
"""For the error of all those together, which one push can make up nearly alone."""


@dataclass(frozen=True)
class LearnedActuator:
    network: ActuatorNetwork | None
    """None if it did not win."""
    source: str
    """`motion`, `torque`, or `torque and motion`."""
    before: float
    after: float
    """The geometric mean of the left-out windows' RMSE, beyond what their starts explain."""

    def __str__(self) -> str:
        change = (
            f"On motion that it has not seen, an actuator learned from {self.source} takes the "
            f"typical position error from {self.before:.3g} to {self.after:.3g}"
        )
        return (
            f"{change}." if self.network else f"{change}. That is no clear win, so it is not kept."
        )


def learn_actuator_network(
    config: Config,
    measurements: Sequence[LogFiles],
    values: Mapping[str, float],
    progress: Progress = lambda _: None,
) -> LearnedActuator:
    """Learn on top of the analytic model at these values. A network in the config is the rival."""
    model = with_fixed_values(config.require_simulation("a learned actuator").model, values)
    joints = logged_joints(model.rig)
    log_files = [files for files in measurements if not holds_frames(files)]
    logs = [log for files in log_files for log in read_logs(config, files) if log.aligned]
    settings = [log.settings for log in logs]
    if len({frozenset(each) for each in settings}) > 1:
        raise InputError("the logs do not all give the same settings, such as a servo's gain.")
    with closing(ReplaySimulator(model, settings, learning=True)) as rival:
        cut = _windows(logs, joints, rival)
        unseen = cut[_LEAVE_OUT_EVERY // 2 :: _LEAVE_OUT_EVERY]
        seen = [each for each in cut if not any(each is other for other in unseen)]
        full_strength = with_fixed_values(model, {catalogue.LEARNED.name("*"): 1.0})

        def simulating(network: ActuatorNetwork) -> closing[ReplaySimulator]:
            return closing(ReplaySimulator(full_strength.with_network(network), settings))

        pupil, examinee = (
            ResidualSimulation.of(simulating, [window for window, _ in each], rival)
            for each in (seen, unseen)
        )
        before = examinee.errors_in(rival)
        position, velocity, torque = np.stack([course for _, course in seen], axis=1)
        signals = pupil.signals(rival, position, velocity)
    network = blank_network(joints, signals, np.random.default_rng(config.seed))
    tried = {}
    if np.isfinite(torque).any():
        tried["torque"] = network = from_torque(network, signals, np.moveaxis(torque[:, 1:], 2, 0))
    tried["torque and motion" if tried else "motion"] = from_motion(pupil, network, progress)
    after = {source: examinee.errors(each) for source, each in tried.items()}
    # Refining fits the noise of the windows' starts too, so it must earn its place.
    first, last = next(iter(after)), next(reversed(after))
    source = last if _wins(after[last], after[first]) else first
    typical = (math.exp(log_error(each)) for each in (before, after[source]))
    return LearnedActuator(
        tried[source] if _wins(after[source], before) else None, source, *typical
    )


def _wins(errors: Sequence[Array], rival: Sequence[Array]) -> bool:
    left = math.exp(log_error(errors) - log_error(rival))
    together = np.linalg.norm(np.hstack(errors)) / np.linalg.norm(np.hstack(rival))
    return bool(left <= _WORTH_KEEPING and together <= _NO_WORSE)


def _windows(
    logs: Sequence[Log], joints: Sequence[LoggedJoint], playback: ReplaySimulator
) -> list[tuple[Window, Array]]:
    """Return windows with motion, each with its measured position, velocity and torque by step."""
    found = []
    for log in logs:
        smoothed = SmoothedMotion(log.time, log.position)
        torques = [log.signals.get(f"{joint.name}.torque") for joint in joints]
        for window in cut_windows([log], playback, WINDOW):
            if not window.moves.any() or window.steps * playback.time_step < WINDOW - 1e-9:
                continue
            time = window.start + playback.time_step * np.arange(window.steps + 1)
            middles = log.origin + time - playback.time_step / 2
            torque = [
                np.nan * time if t is None else np.interp(middles, t.time, t.values, right=np.nan)
                for t in torques
            ]
            found.append((window, np.array([*smoothed.state(time), np.transpose(torque)])))
    if (seconds := len(found) * WINDOW) < _MIN_SECONDS:
        raise InputError(
            f"the logs hold {seconds:g} s of motion, and a learned actuator needs "
            f"{_MIN_SECONDS} s. Record more: 40 s under a varied command is better."
        )
    return subsample(found, _MAX_WINDOWS)

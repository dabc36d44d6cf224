"""Learns an actuator network for a config's robot, and keeps it if it wins on unseen motion."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from adr.arrays import Array
from adr.calibrate.correction import Pupil, from_motion, from_torque, log_error
from adr.calibrate.fit import Progress
from adr.calibrate.lesson import blank_network
from adr.calibrate.replay import WINDOW, Window, cut_windows, spread_out
from adr.calibrate.smoothing import Smoothed
from adr.config import Config, held_at
from adr.config.channels import logged_joints
from adr.errors import InputError
from adr.measurements import Logs
from adr.network import Network
from adr.recordings import Joint
from adr.sim import catalogue
from adr.sim.playback import Playback
from adr.twin.reading import Recorded, read_logs

_LEAST_SECONDS = 10
_MOST_WINDOWS = 160
_LEAVE_OUT_EVERY = 5
_WORTH_KEEPING = 0.85
"""The most of the error that may remain in a typical window that was left out."""
_NO_WORSE = 1.05
"""For the error of all those together, which one push can make up nearly alone."""


@dataclass(frozen=True)
class Learned:
    network: Network | None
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


def learn_actuator(
    config: Config,
    logs: Sequence[Logs],
    values: Mapping[str, float],
    progress: Progress = lambda _: None,
) -> Learned:
    """Learn on top of the analytic model at these values. A network in the config is the rival."""
    model = held_at(config.require_simulation("a learned actuator").model, values)
    joints, recorded = logged_joints(model.rig), [read_logs(config, each) for each in logs]
    settings = [motion.settings for each in recorded for motion in each.motions]
    if len({frozenset(each) for each in settings}) > 1:
        raise InputError("the logs do not all give the same settings, such as a servo's gain.")
    with closing(Playback(model, settings, learning=True)) as rival:
        cut = _windows(recorded, joints, rival)
        unseen = cut[_LEAVE_OUT_EVERY // 2 :: _LEAVE_OUT_EVERY]
        seen = [each for each in cut if not any(each is other for other in unseen)]
        full_strength = held_at(model, {catalogue.LEARNED.name("*"): 1.0})

        def simulating(network: Network) -> closing[Playback]:
            return closing(Playback(full_strength.with_network(network), settings))

        pupil, examinee = (
            Pupil.of(simulating, [window for window, _ in each], rival) for each in (seen, unseen)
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
    return Learned(tried[source] if _wins(after[source], before) else None, source, *typical)


def _wins(errors: Sequence[Array], rival: Sequence[Array]) -> bool:
    left = math.exp(log_error(errors) - log_error(rival))
    together = np.linalg.norm(np.hstack(errors)) / np.linalg.norm(np.hstack(rival))
    return bool(left <= _WORTH_KEEPING and together <= _NO_WORSE)


def _windows(
    recorded: Sequence[Recorded], joints: Sequence[Joint], playback: Playback
) -> list[tuple[Window, Array]]:
    """Return windows with motion, each with its measured position, velocity and torque by step."""
    found = []
    for each in recorded:
        signals = {log.name: log.signals for log in each.logs}
        for motion in each.motions:
            smoothed, own = Smoothed(motion.time, motion.position), signals[motion.name]
            torques = [own.get(f"{joint.name}.torque") for joint in joints]
            for window in cut_windows([motion], playback, WINDOW):
                steps = len(window.excerpt.command) - playback.lead_steps
                if not window.moves.any() or steps * playback.time_step < WINDOW - 1e-9:
                    continue
                time = window.start + playback.time_step * np.arange(steps + 1)
                middles = motion.origin + time - playback.time_step / 2
                torque = [
                    np.nan * time
                    if t is None
                    else np.interp(middles, t.time, t.values, right=np.nan)
                    for t in torques
                ]
                found.append((window, np.array([*smoothed.state(time), np.transpose(torque)])))
    if (seconds := len(found) * WINDOW) < _LEAST_SECONDS:
        raise InputError(
            f"the logs hold {seconds:g} s of motion, and a learned actuator needs "
            f"{_LEAST_SECONDS} s. Record more: 40 s under a varied command is better."
        )
    return spread_out(found, _MOST_WINDOWS)

"""Two faults of an encoder that the simulation does not model: a wrong scale, and play."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.diagnosis.case import Candidate, LoggedRobot
from adr.sysid.replay import Simulator, Trajectories
from adr.sysid.windows import Window

SCALE = "sensor.{}.scale"
PLAY = "sensor.{}.play"
_MAX_PLAY = 0.3  # As a fraction of the joint's travel.


def encoder_candidates(robot: LoggedRobot) -> Iterator[Candidate]:
    """Yield the candidates whose values `EncoderSimulator` expects after its simulator's."""
    for joint in robot.joints:
        name = SCALE.format(joint.name)
        fault = Candidate(name, (0.4, 2.5), 1.0, "sensor", joint.name, "", probe=1.05, penalty=1.5)
        yield replace(fault, scale="log")
    travels = np.ptp(np.vstack([log.position for log in robot.logs]), axis=0).clip(0.01, 1.0)
    for joint, max_play in zip(robot.joints, (_MAX_PLAY * travels).tolist(), strict=True):
        name = PLAY.format(joint.name)
        limits = (-max_play, max_play)
        probe = max_play / 10
        yield Candidate(name, limits, 0.0, "backlash", joint.name, joint.unit, probe, penalty=1.3)


class EncoderSimulator:
    """A simulator whose positions are read through encoders with a scale and play.

    An encoder on the other side of the gears leads the joint by half the play, or lags if that is
    negative, and changes over as the joint reverses.
    """

    def __init__(self, simulator: Simulator, robot: LoggedRobot) -> None:
        self._simulator = simulator
        self.time_step = simulator.time_step
        self.lead_steps = simulator.lead_steps
        self.holds_position = simulator.holds_position
        self.affects_replay = np.r_[simulator.affects_replay, np.ones(2 * len(robot.joints), bool)]
        self.same_branch = simulator.same_branch
        self.influence = np.vstack([simulator.influence, self.same_branch, self.same_branch])

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        count = len(self._simulator.affects_replay)
        scale, play = np.split(values[:, None, count:], 2, axis=2)
        history = np.stack([window.lead_position for window in windows]) / scale
        direction = np.sign([window.lead_velocity[0] for window in windows])
        offset = _play_offset(history, play, direction * play[:, 0] / 2)
        true_windows = [
            replace(window, lead_position=position, lead_velocity=window.lead_velocity / factor)
            for window, position, factor in zip(windows, history - offset, scale, strict=True)
        ]
        paths = self._simulator.simulate(true_windows, values[:, :count])
        reading = paths.position + _play_offset(paths.position, play, offset[:, -1])
        return paths._replace(position=scale * reading, velocity=scale * paths.velocity)


def _play_offset(paths: Array, play: Array, initial: Array) -> Array:
    """Return the reading less the joint's position, along paths shaped (runs, steps, joints)."""
    offset = np.zeros_like(paths)
    if play.any():
        half = np.abs(play[:, 0]) / 2
        moves = np.sign(play) * np.diff(paths, axis=1)
        offset[:, 0] = initial
        for step in range(paths.shape[1] - 1):
            unbounded = offset[:, step] + moves[:, step]
            offset[:, step + 1] = np.minimum(np.maximum(unbounded, -half), half)
    return offset

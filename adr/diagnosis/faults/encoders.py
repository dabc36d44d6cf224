"""Two faults of an encoder that the simulation does not have: a wrong scale, and play."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.core.parameters import Parameter
from adr.diagnosis.case import Suspect
from adr.logs.log import LoggedJoint
from adr.sysid.replay import Simulator, Trajectories
from adr.sysid.windows import Window

SCALE, PLAY = "sensor.{}.scale", "sensor.{}.play"
_MAX_PLAY = 0.3


def encoder_suspects(joints: Sequence[LoggedJoint], travels: Array) -> Iterator[Suspect]:
    """Yield those that `Encoders` expects after a simulator's own."""
    for joint in joints:
        scale = Parameter(SCALE.format(joint.name), (0.4, 2.5), 1.0, "log")
        yield Suspect(scale, "sensor", joint.name, "", probe=1.05, rarity=1.5)
    for joint, travel in zip(joints, travels.tolist(), strict=True):
        most = _MAX_PLAY * min(travel, 1.0)
        play = Parameter(PLAY.format(joint.name), (-most, most), 0.0)
        yield Suspect(play, "backlash", joint.name, joint.unit, probe=most / 10, rarity=1.3)


class Encoders:
    """A simulator whose positions are read through them.

    An encoder on the other side of the gears leads the joint by half the play, or lags if that is
    negative, and changes over as the joint turns round.
    """

    def __init__(self, simulator: Simulator, joints: int) -> None:
        self._simulator, self._own = simulator, len(simulator.affects_replay)
        self.time_step, self.lead_steps = simulator.time_step, simulator.lead_steps
        self.holds_position = simulator.holds_position
        self.affects_replay = np.r_[simulator.affects_replay, np.ones(2 * joints, dtype=bool)]

    def simulate(self, windows: Sequence[Window], values: Array) -> Trajectories:
        scale, play = np.split(values[:, None, self._own :], 2, axis=2)
        past = np.stack([each.lead_position for each in windows]) / scale
        heading = np.sign([each.lead_velocity[0] for each in windows])
        lead = _lead(past, play, heading * play[:, 0] / 2)
        true = [
            replace(each, lead_position=position, lead_velocity=each.lead_velocity / factor)
            for each, position, factor in zip(windows, past - lead, scale, strict=True)
        ]
        paths = self._simulator.simulate(true, values[:, : self._own])
        read = paths.position + _lead(paths.position, play, lead[:, -1])
        return paths._replace(position=scale * read, velocity=scale * paths.velocity)


def _lead(path: Array, play: Array, first: Array) -> Array:
    """Return the reading less the joint's position along paths shaped (runs, steps, joints)."""
    lead, half = np.zeros_like(path), np.abs(play[:, 0]) / 2
    if play.any():
        lead[:, 0], moves = first, np.sign(play) * np.diff(path, axis=1)
        for step in range(1, path.shape[1]):
            lead[:, step] = np.minimum(
                np.maximum(lead[:, step - 1] + moves[:, step - 1], -half), half
            )
    return lead

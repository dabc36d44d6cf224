"""Gymnasium's Hopper as a task, with the limits of DORAEMON (Tiboni and others, ICLR 2024).

The model file, the reward, the observations and the end of an episode are those of `Hopper-v5`.
"""

from pathlib import Path

import gymnasium
import numpy as np

import adr

MJCF = Path(gymnasium.__file__).parent / "envs/mujoco/assets/hopper.xml"
SUCCESS_RETURN = 1600
PARAMETERS = {
    **{f"link.{name}.mass": {"limits": [0.25, 9.85]} for name in ("torso", "thigh", "leg", "foot")},
    **{
        f"joint.{name}_joint.damping": {"limits": [0.08, 3.02]} for name in ("thigh", "leg", "foot")
    },
    "link.foot.friction": {"limits": [0.08, 3.02]},
}
_STANDING = np.array([0, 1.25, 0, 0, 0, 0])  # x, z and pitch, and then the three motors
_GEAR = 200


class Hopper:
    duration = 8.0
    setup = adr.Setup(control="torque", control_period=0.008, actions=3)

    def __init__(self, robot) -> None:
        pass

    def start(self, rng):
        position, velocity = rng.uniform(-0.005, 0.005, (2, len(_STANDING)))
        return adr.Start(_STANDING + position, velocity)

    def command(self, action, senses):
        return np.hstack([0 * action, _GEAR * action])

    def observe(self, senses):
        return np.hstack([senses.position[:, 1:], np.clip(senses.velocity, -10, 10)])

    def reward(self, truth, action):
        return ~self.lost(truth) + truth.velocity[:, 0] - 1e-3 * (action**2).sum(axis=1)

    def on_track(self, truth):
        return ~self.lost(truth)

    def lost(self, truth):
        return (truth.position[:, 1] <= 0.7) | (np.abs(truth.position[:, 2]) >= 0.2)

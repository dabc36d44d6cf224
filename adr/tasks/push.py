"""Push a block across the table to a goal, with the fingertip of a two-joint arm.

An episode lasts 6 s. The goal is 10 to 15 cm from the block, and the finger starts on any side of
it. It succeeds if the block is within 2.5 cm of the goal throughout the last half second.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask
from adr.sim.model.robot import Robot
from adr.tasks import arm
from adr.tasks.arm import WORKSPACE_CENTER, fingertip, inverse_kinematics, length
from adr.tasks.task import Senses, Solid, Start, Truth, hold_until_end

URDF = arm.URDF
_BLOCK = Solid("block", "box", (0.06, 0.06, 0.04), mass=0.2, friction=0.5)
_STANDOFF = 0.05  # How far behind the block's center the fingertip is best placed to push.
_TOLERANCE = 0.025
_HOLD_SECONDS = 0.5


class Push(arm.ArmTask):
    """Planar pushing, with the block's pose from a tracker."""

    duration = 6.0
    setup = replace(arm.SETUP, control_period=0.05, objects=[_BLOCK])
    _name = "push"
    _action_scale = 0.04

    def start(self, rng: np.random.Generator) -> Start:
        block = WORKSPACE_CENTER + rng.uniform(-0.04, 0.04, size=2)
        finger = block + _random_offset(rng, 0.07, 0.12)
        goal = block + _random_offset(rng, 0.1, 0.15)
        pose = (*block, _BLOCK.size[2] / 2, 0, 0, rng.uniform(-np.pi, np.pi))
        return Start(inverse_kinematics(finger[None])[0], goal=goal, objects={"block": pose})

    def observe(self, senses: Senses) -> Array:
        finger = fingertip(senses.position)
        block = senses.sensors["block"]
        to_goal = senses.goal - block[:, :2]
        turn = 4 * block[:, 3:]  # A quarter turn changes nothing.
        heading = to_goal / (length(to_goal)[:, None] + _TOLERANCE)
        parts = [finger, block[:, :2] - finger, to_goal, heading, np.cos(turn), np.sin(turn)]
        return np.concatenate(parts, axis=1)

    def reward(self, truth: Truth, action: Array) -> Array:
        block = truth.objects["block"].position[:, :2]
        to_goal = truth.goal - block
        distance = length(to_goal)
        behind = block - _STANDOFF * to_goal / (distance[:, None] + 1e-9)
        arrived = np.exp(-((distance / _TOLERANCE) ** 2))
        ready = 1 - np.tanh(length(fingertip(truth.position) - behind) / 0.08)
        near = 1 - np.tanh(distance / 0.15)
        effort = 0.01 * (action**2).sum(axis=1)
        reward: Array = 0.5 * near + 0.5 * arrived + 0.2 * (1 - arrived) * ready - effort
        return reward

    def on_track(self, truth: Truth) -> Mask:
        distance = length(truth.goal - truth.objects["block"].position[:, :2])
        return hold_until_end(distance <= _TOLERANCE, truth, self.duration, _HOLD_SECONDS)


def default_parameters(robot: Robot) -> dict[str, Any]:
    return {
        "link.block.mass": {"limits": [0.05, 1.0], "scale": "log"},
        "link.block.friction": {"limits": [0.15, 1.0]},
        "link.block.com_x": {"limits": [-0.015, 0.015]},
        "actuator.*.kp": {"limits": [20, 70], "shared": True},
        "actuator.*.delay": {"limits": [0, 0.08], "shared": True},
        "sensor.block_*.noise": {"limits": [0, 0.008], "shared": True},
    }


def _random_offset(rng: np.random.Generator, nearest: float, furthest: float) -> Array:
    angle = rng.uniform(-np.pi, np.pi)
    offset: Array = rng.uniform(nearest, furthest) * np.array([np.cos(angle), np.sin(angle)])
    return offset

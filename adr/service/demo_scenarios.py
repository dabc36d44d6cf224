"""The demos: a config each, and a robot that differs from it."""

from collections.abc import Mapping
from dataclasses import dataclass

from adr.sim.model.rig import EngineName


@dataclass(frozen=True)
class Scenario:
    """What a demo trains, on which robot it tries that, and for how long."""

    config: str
    values: Mapping[str, float]
    engine: EngineName  # The robot's, which is not the training's
    episodes: int
    deadlines: tuple[float, float]  # Of the two trainings, in seconds from the start
    second_steps: int  # The least that the second takes
    target: float  # The success rate at the centers that then ends it


_WALKER = """
task: locomotion
robot: {engine: mujoco}
parameters:
  link.trunk.payload: {limits: [0, 8]}
  link.*.friction:    {limits: [0.1, 1.2], nominal: 0.8, shared: true}
  actuator.*.delay:   {limits: [0, 0.04], shared: true}
"""
SCENARIOS = {
    "pendulum": Scenario(
        "task: pendulum",
        {
            "link.arm.mass": 0.9,
            "joint.hinge.friction": 0.15,
            "joint.hinge.damping": 0.02,
            "joint.hinge.armature": 0.03,
            "actuator.hinge.delay": 0.07,
            "sensor.hinge.noise": 0.01,
        },
        "mujoco",
        episodes=40,
        deadlines=(60, 135),
        second_steps=600_000,
        target=0.97,
    ),
    "locomotion": Scenario(
        _WALKER,
        {"link.trunk.payload": 6, "link.*.friction": 0.2, "actuator.*.delay": 0.01},
        "pybullet",
        episodes=20,
        deadlines=(600, 1500),
        second_steps=2_000_000,
        target=0.9,
    ),
}

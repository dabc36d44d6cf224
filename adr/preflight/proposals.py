"""Proposes a base, a control mode and parameter limits for a robot, from its own geometry."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.kinematics import frames, joint_inertias, lowest_points, mass_matrix, rest_pose
from adr.sim.model.rig import Control, default_step
from adr.sim.model.robot import Robot

_MIN_MASS_SHARE = 0.005
_SERVO_BANDWIDTH = 50.0  # rad/s
_MAX_KD_STEP = 0.6
"""The most for kd · step / inertia. Past 2 a loop is unstable, and the limits use the margin."""


class Proposal(NamedTuple):
    """A proposed entry of the `parameters` section."""

    name: str
    limits: tuple[float, float]
    nominal: float | None = None
    shared: bool = False


def looks_mobile(robot: Robot) -> bool:
    """Tell whether the base has at least two legs or wheels, and nothing ties it to a world."""
    if robot.floating or robot.links[0].name.lower() == "world":
        return robot.floating
    limb_sizes: Counter[str] = Counter()
    for joint in robot.movable_joints:
        root = next(ancestor for ancestor in robot.chain(joint.child) if ancestor.kind != "fixed")
        is_wheel = joint.kind == "revolute" and joint.limits is None
        limb_sizes[root.name] += 2 if is_wheel else 1
    legs_and_wheels = sum(size >= 2 for size in limb_sizes.values())
    heights = lowest_points(robot, rest_pose(robot))
    lowest_link = min(heights, key=lambda name: heights[name], default=None)
    stands_on_limb = lowest_link in {link.name for link in robot.moving_links}
    return legs_and_wheels >= 2 and (stands_on_limb or len(limb_sizes) >= 4)


def propose_control(robot: Robot) -> Control:
    if not robot.floating:
        return "torque"
    only_wheels = all(
        joint.limits is None and len(robot.carried_by(joint)) == 1 for joint in robot.movable_joints
    )
    return "velocity" if only_wheels else "position"


def propose_parameters(robot: Robot, control: Control) -> dict[str, list[Proposal]]:
    """Return groups of parameters, by the comment that explains each group."""
    joints = robot.movable_joints
    total_mass = sum(link.mass for link in robot.moving_links)
    torques = _typical_torques(robot)
    groups = {}
    groups["Masses, within 30% of the URDF's. Inertias follow."] = [
        Proposal(f"link.{link.name}.mass", (0.7 * link.mass, 1.3 * link.mass))
        for link in robot.moving_links
        if link.mass >= _MIN_MASS_SHARE * total_mass
    ]
    groups["Dry friction, up to a tenth of what the joint carries."] = [
        Proposal(f"joint.{joint.name}.friction", (0, max(0.1 * torque, 2 * joint.friction)))
        for joint, torque in zip(joints, torques, strict=True)
    ]
    if not robot.floating:  # These would slow a robot that has many joints and contacts.
        drag = []
        for joint, torque, inertia in zip(joints, torques, joint_inertias(robot), strict=True):
            max_damping = max(0.03 * torque, 2 * joint.damping)
            drag.append(Proposal(f"joint.{joint.name}.damping", (0, max_damping)))
            drag.append(Proposal(f"joint.{joint.name}.armature", (0, inertia)))
        groups["Viscous friction, and the rotor's inertia. A high gear ratio needs more."] = drag
    if control != "torque":
        kp, kd = _stable_gains(robot)
        gains = {"kp": kp, "kd": kd} if control == "position" else {"kd": kd}
        note = "These gains are guesses that simulate stably. Put the robot's own in their place."
        groups[note] = [
            Proposal(f"actuator.{joint.name}.{name}", (0.7 * gain, 1.3 * gain), nominal=gain)
            for name in gains
            for joint, gain in zip(joints, gains[name], strict=True)
        ]
    groups["One draw for all motors, and one for all sensors."] = [
        Proposal("actuator.*.gain", (0.8, 1.2), shared=True),
        Proposal("actuator.*.delay", (0, 0.04), shared=True),
        Proposal("sensor.*.noise", (0, 0.02), shared=True),
    ]
    if robot.floating:
        contact = []
        if frictions := [link.friction for link in robot.links if link.collisions]:
            nominal = max(*frictions, 0.3)
            contact.append(Proposal("link.*.friction", (0.3, max(1.3, nominal)), nominal, True))
        contact.append(Proposal("world.push", (0, 5 * total_mass)))
        groups["The grip on the ground, and pushes of up to half the weight."] = contact
    return groups


def _typical_torques(robot: Robot) -> list[float]:
    """Return what it takes each joint to hold its load out level, within its effort limit."""
    link_frames = frames(robot, rest_pose(robot))
    torques = []
    for joint, inertia in zip(robot.movable_joints, joint_inertias(robot), strict=True):
        pivot = link_frames[joint.child]
        moment = 0.0
        for link in robot.carried_by(joint):
            offset = (link_frames[link.name] @ link.center_of_mass.matrix() - pivot)[:3, 3]
            lever = np.linalg.norm(np.cross(pivot[:3, :3] @ joint.axis, offset))
            moment += link.mass * (float(lever) if joint.kind == "revolute" else 1)
        torques.append(min(max(9.81 * moment, 10 * inertia), joint.effort))
    return torques


def _stable_gains(robot: Robot) -> tuple[Array, Array]:
    """Return kp and kd, as stiff as `_SERVO_BANDWIDTH` asks and the physics step allows."""
    step = default_step(robot)
    matrix = mass_matrix(robot, rest_pose(robot))
    load = np.diag(mass_matrix(replace(robot, floating=False), rest_pose(robot)))
    kd = np.minimum(1.4 * _SERVO_BANDWIDTH * load, _MAX_KD_STEP * joint_inertias(robot) / step)
    # Coupled joints can oscillate together, with less inertia than either has alone.
    fastest_mode = np.abs(np.linalg.eigvals(np.linalg.pinv(matrix) * kd)).max()
    kd *= min(_MAX_KD_STEP / (step * fastest_mode), 1)
    return np.minimum(_SERVO_BANDWIDTH**2 * load, kd / (5 * step)), kd

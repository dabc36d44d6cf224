"""Proposes limits that cover a real robot, from its geometry and from what drives are like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adr.core.arrays import Array
from adr.core.inertia import INERTIA_ENTRIES
from adr.sim.model.kinematics import joint_inertias, link_transforms, mass_matrix, rest_pose
from adr.sim.model.rig import default_step
from adr.sim.model.robot import MIN_JOINTS_OF_AN_ARM, Control, Joint, Link, Robot

_MIN_MASS_SHARE = 0.005
_SERVO_BANDWIDTH = 50.0  # rad/s
_MAX_KD_STEP = 0.6  # For a guess of kd · step / inertia
_LEAST_ARMATURE = 0.005  # For a joint that chatters, per unit of the most
_GEARED_SPEED, _LEG_SPEED = 3.0, 15.0  # A drive's top speed in rad/s, if the file has none

Entries = dict[str, str]  # By parameter name


@dataclass(frozen=True)
class _Drive:
    """A joint's motor and gear. Their losses and their inertia grow with their torque."""

    joint: Joint
    torque: float
    speed: float

    @property
    def friction(self) -> str:
        """High gear ratios, which are slow, lose most."""
        share = 0.2 if self.speed < _LEG_SPEED else 0.08
        return _entry(0, max(share * self.torque, 2 * self.joint.friction))

    @property
    def damping(self) -> str:
        """A motor without current control loses all its torque at its top speed."""
        return _entry(0, max(self.torque / self.speed, 2 * self.joint.damping))

    def armature(self, load: float, least_share: float) -> str:
        """A rotor reaches its top speed within a tenth of a second. A file's is seldom far off."""
        stated = self.joint.armature
        high = max(0.1 * self.torque / self.speed, load, 2 * stated)
        low = max(stated / 10, least_share * high)
        return _entry(low, high, low if low > stated else None)


def propose_parameters(
    robot: Robot, control: Control, is_mobile: bool, chattering: Sequence[str]
) -> dict[str, Entries]:
    """Return groups of entries, each under the comment that explains it.

    Each time that a joint is named in `chattering`, it gets softer guesses and more armature.
    """
    proposal = _Proposal(robot, control, is_mobile, chattering)
    if not robot.movable_joints:
        return {"How it slides, bounces and tumbles. No toss tells its mass.": proposal.impacts()}
    delay = max(joint.delay for joint in robot.movable_joints)
    groups = {
        "Masses, within 30% of the model's. Inertias follow.": proposal.masses(),
        "Centers of mass, within a third of each link's size.": proposal.centers(),
        "Inertia tensors, which a log of torques can tell.": proposal.tensors(),
        "Friction and the rotor's inertia, up to what such a drive can have.": proposal.losses(),
        "Offsets of the torques, or of a servo's encoder.": proposal.offsets(),
        "These gains are guesses. Put the robot's own in their place.": proposal.guessed_gains(),
        "The servos' gains. Real ones are often far softer than a file's.": proposal.file_gains(),
        "One draw for all motors, and one for all sensors.": {
            "actuator.*.gain": _entry(0.8, 1.2, shared=True),
            "actuator.*.delay": _entry(0, max(0.06, 2 * delay), delay or None, shared=True),
            "sensor.*.noise": _entry(0, 0.02, shared=True),
        },
        "The grip on the ground, and pushes of up to half the weight.": proposal.contact(),
    }
    return {comment: entries for comment, entries in groups.items() if entries}


@dataclass(frozen=True)
class _Proposal:
    """The groups of a robot's entries."""

    robot: Robot
    control: Control
    is_mobile: bool  # Also while its base is held
    chattering: Sequence[str]

    def masses(self) -> Entries:
        tool = 0.1 * self._total_mass * self._is_arm  # An arm's last link may carry one.
        tip = self.robot.tool_link(self._links)
        return {
            f"link.{link.name}.mass": _entry(
                0.7 * link.mass, 1.3 * link.mass + tool * (link is tip)
            )
            for link in self._links
        }

    def centers(self) -> Entries:
        return {
            f"link.{link.name}.com_{axis}": _around(center, self._size(link) / 3)
            for link in self._links * self._is_arm
            for axis, center in zip("xyz", link.center_of_mass.xyz, strict=True)
        }

    def tensors(self) -> Entries:
        entries = {}
        for link in self._links * (self._is_arm and self.control == "torque"):
            tensor = link.inertia_tensor()
            spread = max(np.trace(tensor) / 3, link.mass * self._size(link) ** 2 / 12)
            for name, value in zip(INERTIA_ENTRIES, tensor[np.triu_indices(3)], strict=True):
                is_moment = name[1] == name[2]
                entry = _entry(0, value + 2 * spread) if is_moment else _around(value, spread)
                entries[f"link.{link.name}.{name}"] = entry
        return entries

    def losses(self) -> Entries:
        loads = dict(zip(self.robot.joint_names, joint_inertias(self.robot), strict=True))
        entries = {}
        for drive in self._drives:
            name = drive.joint.name
            entries[f"joint.{name}.friction"] = drive.friction
            entries[f"joint.{name}.damping"] = drive.damping
            entries[f"joint.{name}.armature"] = drive.armature(
                loads[name], _LEAST_ARMATURE * self.chattering.count(name)
            )
        return entries

    def offsets(self) -> Entries:
        drives = self._driven * self._is_arm
        if self.control == "torque":
            return {
                f"actuator.{each.joint.name}.torque_offset": _around(0, 0.03 * each.torque)
                for each in drives
            }
        turning = (each.joint for each in drives if each.joint.kind == "revolute")
        return {f"sensor.{joint.name}.bias": _around(0, 0.15) for joint in turning}

    def guessed_gains(self) -> Entries:
        entries = {}
        guesses = dict(
            zip(self.robot.joint_names, np.transpose(_mild_gains(self.robot)), strict=True)
        )
        for drive in self._driven * (self.control != "torque"):
            if drive.joint.control != self.control:
                name, torque, (kp, kd) = drive.joint.name, drive.torque, guesses[drive.joint.name]
                if self.control == "position":
                    stiffest = 30 * torque / 4 ** self.chattering.count(name)
                    ends = min(kp / 2, 0.3 * torque), max(2 * kp, stiffest)
                    entries[f"actuator.{name}.kp"] = _entry(*ends, kp, log=True)
                ends = min(kd / 2, 0.01 * torque), max(2 * kd, 0.5 * torque)
                entries[f"actuator.{name}.kd"] = _entry(*ends, kd, log=True)
        return entries

    def file_gains(self) -> Entries:
        entries = {}
        for drive in self._driven:
            joint = drive.joint
            if joint.control == self.control and joint.kp:
                ends = min(joint.kp / 2, drive.torque), 1.5 * joint.kp
                entries[f"actuator.{joint.name}.kp"] = _entry(*ends, log=True)
            if joint.control == self.control and joint.kd:
                low = 0 if self.control == "position" else joint.kd / 2
                entries[f"actuator.{joint.name}.kd"] = _entry(low, 1.5 * joint.kd)
        return entries

    def contact(self) -> Entries:
        robot, entries = self.robot, {}
        frictions = [link.friction for link in robot.moving_links if link.collisions]
        if frictions and (robot.floating or (robot.has_ground and not self.is_mobile)):
            nominal = max(*frictions, 0.3)
            entries["link.*.friction"] = _entry(0.1, max(1.3, nominal), nominal, shared=True)
        if robot.floating:
            entries["world.push"] = _entry(0, 5 * self._total_mass)
        return entries

    def impacts(self) -> Entries:
        """A corner's contact rings at 30 to 1,000 rad/s. MuJoCo has no such springs."""
        mass = self._total_mass
        friction = np.clip(max(link.friction for link in self.robot.links), 0.05, 1.5)
        entries = {
            "link.*.inertia_scale": _entry(0.6, 1.7, shared=True),
            "link.*.friction": _entry(0.05, 1.5, friction, shared=True, log=True),
        }
        if not self.robot.mjcf:
            springs = {"stiffness": np.array([1e3, 1e6, 3e4]), "damping": np.array([10, 1e3, 100])}
            for name, per_mass in springs.items():
                entries[f"link.*.contact_{name}"] = _entry(*mass * per_mass, shared=True, log=True)
        return entries

    @cached_property
    def _total_mass(self) -> float:
        return sum(link.mass for link in self.robot.moving_links)

    @cached_property
    def _links(self) -> list[Link]:
        least = _MIN_MASS_SHARE * self._total_mass
        return [link for link in self.robot.moving_links if link.mass >= least]

    @cached_property
    def _is_arm(self) -> bool:
        """With few joints, a log cannot tell a center of mass from a mass."""
        stands = not (self.is_mobile or self.robot.floating)
        has_bearings = len(self._drives) == len(self.robot.movable_joints)
        return stands and has_bearings and len(self._driven) >= MIN_JOINTS_OF_AN_ARM

    @cached_property
    def _drives(self) -> list[_Drive]:
        robot, loads = self.robot, _typical_torques(self.robot)
        # A file may free a body in a plane by joints, which have no bearings and no rotor.
        frames = {link.name for link in robot.links if link.is_frame}
        usual_speed = _LEG_SPEED if self.is_mobile else _GEARED_SPEED
        drives = []
        for joint, load in zip(robot.movable_joints, loads, strict=True):
            if joint.control or joint.limits or not frames & {joint.parent, joint.child}:
                # A wrist's drive is far stronger than its load. But a file's effort may be made up.
                guess = max(2 * load, 0.2 * max(loads))
                torque = guess if joint.effort == np.inf else min(joint.effort, 30 * max(loads))
                speed = joint.speed if 0 < joint.speed < _LEG_SPEED else usual_speed
                is_free = joint.name in robot.passive_joints
                drives.append(
                    _Drive(joint, load / 2, _LEG_SPEED) if is_free else _Drive(joint, torque, speed)
                )
        return drives

    @cached_property
    def _driven(self) -> list[_Drive]:
        return [each for each in self._drives if each.joint.name not in self.robot.passive_joints]

    def _size(self, link: Link) -> float:
        """Return about how long a link is."""
        points = [link.center_of_mass.xyz, *self.robot.child_origins(link)]
        outlines = [shape.outline() for shape in link.collisions]
        gyration = np.sqrt(np.trace(link.inertia_tensor()) / link.mass)
        return float(
            max(np.ptp(np.vstack([np.zeros(3), *points, *outlines]), axis=0).max(), gyration)
        )


def _typical_torques(robot: Robot) -> list[float]:
    """Return what it takes each joint to hold its load out level, within its effort limit."""
    link_frames = link_transforms(robot, rest_pose(robot))
    torques = []
    inertias = joint_inertias(robot, [joint.armature for joint in robot.movable_joints])
    for joint, inertia in zip(robot.movable_joints, inertias, strict=True):
        pivot = link_frames[joint.child]
        moment = 0.0
        for link in robot.carried_by(joint):
            offset = (link_frames[link.name] @ link.center_of_mass.matrix() - pivot)[:3, 3]
            lever = np.linalg.norm(np.cross(pivot[:3, :3] @ joint.axis, offset))
            moment += link.mass * (float(lever) if joint.kind == "revolute" else 1)
        torques.append(min(max(9.81 * moment, 10 * inertia), joint.effort))
    return torques


def _mild_gains(robot: Robot) -> tuple[Array, Array]:
    """Return kp and kd, as stiff as `_SERVO_BANDWIDTH` asks and the physics step allows."""
    step = default_step(robot)
    matrix = mass_matrix(robot, rest_pose(robot))
    load = np.diag(mass_matrix(replace(robot, floating=False), rest_pose(robot)))
    kd = np.minimum(1.4 * _SERVO_BANDWIDTH * load, _MAX_KD_STEP * joint_inertias(robot) / step)
    # Coupled joints can oscillate together, with less inertia than either has alone.
    fastest_mode = np.abs(np.linalg.eigvals(np.linalg.pinv(matrix) * kd)).max()
    kd *= min(_MAX_KD_STEP / (step * fastest_mode), 1)
    return np.minimum(_SERVO_BANDWIDTH**2 * load, kd / (5 * step)), kd


def _around(value: float, distance: float) -> str:
    return _entry(value - distance, value + distance)


def _entry(
    low: float,
    high: float,
    nominal: float | None = None,
    *,
    shared: bool = False,
    log: bool = False,
) -> str:
    limits = f"limits: [{_format_number(low)}, {_format_number(high)}]"
    nominal_key = "" if nominal is None else f", nominal: {_format_number(nominal)}"
    options = ", scale: log" * log + ", shared: true" * shared
    return f"{{{limits}{nominal_key}{options}}}"


def _format_number(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")

"""Works out a pose to stand in, and gains that hold it, for a model file that has neither."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.kinematics import joint_inertias, link_transforms, mass_matrix, rest_pose
from adr.sim.model.robot import Joint, Robot
from adr.tasks.locomotion.legs import own_joints, sole_point, tip_point

_JOINTS_FOR_A_FLAT_FOOT = 5
_EXTENSION, _BIPED_EXTENSION = 0.75, 0.93  # The most for a leg's length, over that when straight
_FIRST_BEND, _LIMIT_MARGIN = 0.5, 0.1  # rad, and a share of the range
_STAY_WEIGHT, _DAMPING, _ITERATIONS, _PROBE = 0.03, 0.01, 30, 1e-5

_STIFFNESS = 3.5  # Per radian, in units of a leg's share of the weight times the height
_MIN_FREQUENCY = 15.0  # rad/s, for a joint whose inertia is large for its robot's weight
_DAMPING_TIME, _MIN_DAMPING_RATIO = 0.02, 0.3
_MAX_DAMPING_PER_STEP = 0.8  # kd · step / inertia. In PyBullet, a loop is unstable from 2.


def find_stance(robot: Robot, feet: Sequence[str]) -> Array:
    """Return the pose nearest to rest with bent legs, and level feet beneath the center of mass."""
    goals = _StanceGoals(robot, feet)
    pose, (low, high) = goals.start, goals.bounds
    for _ in range(_ITERATIONS):
        residual, *probed = goals.residuals(np.vstack([pose, pose + _PROBE * np.eye(len(pose))]))
        jacobian = (probed - residual).T / _PROBE * goals.is_free
        hessian = jacobian.T @ jacobian + _DAMPING * np.eye(len(pose))
        pose = np.clip(pose - np.linalg.solve(hessian, jacobian.T @ residual), low, high)
    return np.asarray(pose.round(3) + 0.0)


def stance_gains(
    robot: Robot, pose: Array, weight_moment: float, step: float
) -> tuple[Array, Array]:
    """Return kp and kd. `weight_moment` is a leg's share of the weight times the robot's height."""
    joints = robot.movable_joints
    robot = replace(robot, keyframes=(("", tuple(pose)),))
    armature = np.array([joint.armature for joint in joints])
    carried = np.diag(mass_matrix(replace(robot, floating=False), pose)) + armature
    felt = joint_inertias(replace(robot, floating=True), armature)
    kp = np.maximum(_STIFFNESS * weight_moment, _MIN_FREQUENCY**2 * carried)
    kd = np.maximum(_DAMPING_TIME * kp, 2 * _MIN_DAMPING_RATIO * np.sqrt(kp * felt))
    if robot.mjcf is None:  # A URDF has no armature, and its light links limit the gains.
        kp, kd = np.minimum(kp, felt / step**2), np.minimum(kd, _MAX_DAMPING_PER_STEP * felt / step)
    return kp, kd


class _StanceGoals:
    """What a stance should be like, as residuals in units of a leg's length."""

    def __init__(self, robot: Robot, feet: Sequence[str]) -> None:
        self._robot, self._feet = robot, feet
        self._legs = own_joints(robot, feet)
        joints = robot.movable_joints
        self.is_free = np.array([any(joint in leg for leg in self._legs) for joint in joints])
        ends = np.array([joint.limits or (-10, 10) for joint in joints]).T
        straight = np.clip([joint.rest for joint in joints], *ends)
        margins = _LIMIT_MARGIN * np.minimum(np.ptp(ends, axis=0), np.pi) * self.is_free
        self.bounds = ends + np.outer([1, -1], margins)
        self._has_soles = min(map(len, self._legs)) >= _JOINTS_FOR_A_FLAT_FOOT
        self._straight = link_transforms(robot, straight)
        self.start = np.where(self.is_free & (not self._has_soles), rest_pose(robot), straight)
        point_of = sole_point if self._has_soles else tip_point
        self._soles = [np.r_[point_of(robot, foot, self.start), 1] for foot in feet]
        self._reach = np.array(list(map(self._bend_knee, self._legs, self._points(self._straight))))
        self.start = np.clip(self.start, *self.bounds)

    def residuals(self, poses: Array) -> Array:
        frames = link_transforms(self._robot, poses)
        soles = np.stack(self._points(frames), axis=1)
        hips = np.stack([frames[_hip(leg).child][:, :3, 3] for leg in self._legs], axis=1)
        links = self._robot.links
        centers = [frames[link.name][:, :3] @ np.r_[link.center_of_mass.xyz, 1] for link in links]
        center = np.average(centers, axis=0, weights=[link.mass for link in links])
        extension = np.linalg.norm(soles - hips, axis=-1) / self._reach
        size, middle = self._reach.mean(), soles.mean(axis=1)
        parts = [
            3 * (soles[..., 2] - middle[:, 2:]) / size,
            (middle - center)[:, :2] / size,
            _STAY_WEIGHT * (poses - self.start),
        ]
        if len(self._feet) > 2:
            return np.hstack([*parts, np.maximum(extension - _EXTENSION, 0)])
        flat_feet = self._feet if self._has_soles else ()
        turns = [frames[foot][:, :3, :3] - self._straight[foot][:3, :3] for foot in flat_feet]
        spread = soles[..., 1] - np.array(self._points(self._straight))[:, 1]
        parts += [turn.reshape(len(poses), -1) for turn in turns]
        return np.hstack([*parts, spread / size, 3 * (extension - _BIPED_EXTENSION)])

    def _points(self, frames: dict[str, Array]) -> list[Array]:
        return [
            frames[foot][..., :3, :] @ sole
            for foot, sole in zip(self._feet, self._soles, strict=True)
        ]

    def _bend_knee(self, leg: list[Joint], sole: Array) -> float:
        """Start a straight knee bent, backward if it can bend both ways. Return the leg's reach."""
        hip = self._straight[_hip(leg).child][:3, 3]
        places = [self._straight[joint.child][:3, 3] for joint in leg]
        lengths = np.array(
            [[np.linalg.norm(place - end) for end in (hip, sole)] for place in places]
        )
        index = int(lengths.min(axis=1).argmax())
        column = self._robot.joint_names.index(leg[index].name)
        low, high = self.bounds[:, column] - leg[index].rest
        if abs(self.start[column] - leg[index].rest) < _FIRST_BEND:
            backward = -np.sign(self._straight[leg[index].child][1, :3] @ leg[index].axis) or 1
            direction = backward if min(-low, high) > _FIRST_BEND else np.sign(low + high)
            self.start[column] = leg[index].rest + direction * _FIRST_BEND
        return float(lengths[index].sum())


def _hip(leg: list[Joint]) -> Joint:
    """A leg of three joints or more has its first to swing it aside, and the second forward."""
    return leg[len(leg) > 2]

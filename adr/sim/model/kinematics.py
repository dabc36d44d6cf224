"""Rotations, forward kinematics and the joint-space mass matrix."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array
from adr.sim.model.robot import Robot

_SKEW = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # From a vector to its cross product


def rest_pose(robot: Robot) -> Array:
    """Return the first keyframe. Without one, a joint rests as in the file or, if that is not well
    within its limits, in their middle."""
    if robot.keyframes:
        return np.array(robot.keyframes[0][1])
    pose = []
    for joint in robot.movable_joints:
        low, high = joint.limits or (joint.rest - 1, joint.rest + 1)
        is_within = min(joint.rest - low, high - joint.rest) > 0.05 * (high - low)
        pose.append(joint.rest if is_within else (low + high) / 2)
    return np.array(pose)


def identity_transforms(*shape: int) -> Array:
    """Return homogeneous transforms that move nothing, shaped (*shape, 4, 4)."""
    return np.tile(np.eye(4), (*shape, 1, 1))


def quaternions(rotations: Array, *, scalar_first: bool = False) -> Array:
    """Convert rotation matrices to quaternions: x, y, z, w, unless `scalar_first`."""
    flat = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat(scalar_first=scalar_first)
    return np.reshape(flat, (*rotations.shape[:-2], 4))


def rotation_matrices(units: Array) -> Array:
    """Convert unit quaternions with their scalar first. SciPy takes too long for every step."""
    scalar, vector = units[..., :1, None], units[..., 1:]
    skew = (vector @ _SKEW).reshape(*units.shape[:-1], 3, 3)
    rotations: Array = np.eye(3) + 2 * (scalar * skew + skew @ skew)
    return rotations


def principal_axes(tensors: Array) -> tuple[Array, Array]:
    """Return the principal moments, and their axes as the columns of rotation matrices."""
    moments, axes = np.linalg.eigh(tensors)
    return moments, axes * np.sign(np.linalg.det(axes))[..., None, None]


def link_transforms(robot: Robot, pose: Array) -> dict[str, Array]:
    """Return each link's homogeneous transform from the root, for poses shaped (..., joints)."""
    positions = dict(zip(robot.joint_names, np.moveaxis(pose, -1, 0), strict=True))
    joint_of = {joint.child: joint for joint in robot.joints}
    transforms = {robot.links[0].name: identity_transforms(*pose.shape[:-1])}
    for link in robot.links[1:]:
        joint = joint_of[link.name]
        transforms[link.name] = transforms[joint.parent] @ joint.origin.matrix()
        if joint.kind != "fixed":
            transforms[link.name] = transforms[link.name] @ joint.motion(positions[joint.name])
    return transforms


def link_tips(robot: Robot, pose: Array) -> dict[str, Array]:
    """Return where each moving link's far end is: that of its shapes, or its center of mass."""
    transforms = link_transforms(robot, pose)
    points = {}
    for link in robot.moving_links:
        tip = np.array(link.center_of_mass.xyz)
        if shapes := link.collisions or link.visuals:
            outline = np.vstack([shape.outline() for shape in shapes])
            distance = np.linalg.norm(outline, axis=1)
            tip = outline[distance > 0.95 * distance.max()].mean(axis=0)
        points[link.name] = (transforms[link.name] @ np.r_[tip, 1])[..., :3]
    return points


def lowest_points(robot: Robot, pose: Array) -> dict[str, float]:
    """Return the height above the root of the lowest point of each link that can collide."""
    transforms = link_transforms(robot, pose)
    lowest = {}
    for link in robot.links:
        up, height = transforms[link.name][2, :3], transforms[link.name][2, 3]
        if bottoms := [(shape.outline() @ up).min() for shape in link.collisions]:
            lowest[link.name] = float(min(bottoms) + height)
    return lowest


def rigid_outline(robot: Robot) -> Array:
    """Return the points of all collision shapes of a robot without joints, in its root's frame."""
    frames = link_transforms(robot, np.empty(0))
    shapes = ((frames[link.name], shape) for link in robot.links for shape in link.collisions)
    return np.vstack([shape.outline() @ frame[:3, :3].T + frame[:3, 3] for frame, shape in shapes])


def mass_matrix(robot: Robot, pose: Array) -> Array:
    """Return the joint-space inertia shaped (joints, joints). A floating base is free to react."""
    joints = robot.movable_joints
    transforms = link_transforms(robot, pose)
    count = len(joints)
    matrix = np.zeros((count + 6, count + 6))  # The joints, and then the root's six coordinates.
    for link in robot.links:
        rotation = transforms[link.name][:3, :3]
        center = (transforms[link.name] @ link.center_of_mass.matrix())[:3, 3]
        linear, angular = np.zeros((2, count + 6, 3))  # The link's Jacobians, transposed.
        linear[-6:] = np.vstack([np.eye(3), np.cross(np.eye(3), center)])
        angular[-3:] = np.eye(3)
        for joint in robot.chain(link.name):
            axis = transforms[joint.child][:3, :3] @ joint.axis
            pivot = transforms[joint.child][:3, 3]
            if joint.kind == "prismatic":
                linear[joints.index(joint)] = axis
            elif joint.kind == "revolute":
                linear[joints.index(joint)] = np.cross(axis, center - pivot)
                angular[joints.index(joint)] = axis
        matrix += link.mass * linear @ linear.T
        matrix += angular @ rotation @ link.inertia_tensor() @ rotation.T @ angular.T
    if not robot.floating:
        return matrix[:count, :count]
    coupling, root = matrix[:count, count:], matrix[count:, count:]
    return matrix[:count, :count] - coupling @ np.linalg.pinv(root) @ coupling.T


def joint_inertias(robot: Robot, armature: ArrayLike = 0.0) -> Array:
    """Return the inertia that each joint feels at rest, while the other joints are free."""
    matrix = mass_matrix(robot, rest_pose(robot))
    matrix[np.diag_indices_from(matrix)] += np.asarray(armature, float)
    # Two joints in line, with nothing between them, leave the matrix singular.
    return 1 / np.diag(np.linalg.inv(matrix + 1e-6 * np.diag(np.diag(matrix))))

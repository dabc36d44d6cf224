"""Where a robot's links are in one pose, and how hard its joints are to move there."""

import numpy as np

from adr.core.arrays import Array
from adr.sim.model.robot import Robot


def rest_pose(robot: Robot) -> Array:
    """Return zero for each joint, or the middle of its limits if zero is not well within them."""
    pose = []
    for joint in robot.movable_joints:
        low, high = joint.limits or (-1.0, 1.0)
        pose.append(0.0 if min(-low, high) > 0.05 * (high - low) else (low + high) / 2)
    return np.array(pose)


def frames(robot: Robot, pose: Array) -> dict[str, Array]:
    """Return each link's homogeneous transform from the root, for poses shaped (..., joints)."""
    names, columns = (joint.name for joint in robot.movable_joints), np.moveaxis(pose, -1, 0)
    positions = dict(zip(names, columns[..., None], strict=True))
    unmoved = np.tile(np.eye(4), (*pose.shape[:-1], 1, 1))
    joint_of = {joint.child: joint for joint in robot.joints}
    found: dict[str, Array] = {robot.links[0].name: unmoved}
    for link in robot.links[1:]:
        joint, motion = joint_of[link.name], unmoved.copy()
        if joint.kind == "prismatic":
            motion[..., :3, 3] = np.multiply(joint.axis, positions[joint.name])
        elif joint.kind == "revolute":  # Rodrigues' formula.
            angle, cross = positions[joint.name][..., None], np.cross(np.eye(3), joint.axis)
            motion[..., :3, :3] += np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
        found[link.name] = found[joint.parent] @ joint.origin.matrix() @ motion
    return found


def tips(robot: Robot, pose: Array) -> dict[str, Array]:
    """Return where each moving link's far end is: that of its shapes, or its center of mass."""
    placed, found = frames(robot, pose), {}
    for link in robot.moving_links:
        tip = np.array(link.center_of_mass.xyz)
        if shapes := link.collisions or link.visuals:
            outline = np.vstack([shape.outline() for shape in shapes])
            reach = np.linalg.norm(outline, axis=1)
            tip = outline[reach > 0.95 * reach.max()].mean(axis=0)
        found[link.name] = (placed[link.name] @ np.r_[tip, 1])[..., :3]
    return found


def lowest_points(robot: Robot, pose: Array) -> dict[str, float]:
    """Return how high above the root each link that can collide reaches down to."""
    placed = frames(robot, pose)
    return {
        link.name: min(
            float((shape.outline() @ placed[link.name][2, :3]).min() + placed[link.name][2, 3])
            for shape in link.collisions
        )
        for link in robot.links
        if link.collisions
    }


def mass_matrix(robot: Robot, pose: Array) -> Array:
    """Return the joint-space inertia shaped (joints, joints). A floating base gives way."""
    joints, placed = robot.movable_joints, frames(robot, pose)
    count = len(joints)
    matrix = np.zeros((count + 6, count + 6))  # The joints, and then the root's six freedoms.
    for link in robot.links:
        turn = placed[link.name][:3, :3]
        center = (placed[link.name] @ link.center_of_mass.matrix())[:3, 3]
        linear, angular = np.zeros((2, count + 6, 3))
        linear[-6:], angular[-3:] = np.vstack([np.eye(3), np.cross(np.eye(3), center)]), np.eye(3)
        for joint in robot.chain(link.name):
            axis, pivot = placed[joint.child][:3, :3] @ joint.axis, placed[joint.child][:3, 3]
            if joint.kind == "prismatic":
                linear[joints.index(joint)] = axis
            elif joint.kind == "revolute":
                linear[joints.index(joint)] = np.cross(axis, center - pivot)
                angular[joints.index(joint)] = axis
        matrix += link.mass * linear @ linear.T
        matrix += angular @ turn @ link.inertia_tensor() @ turn.T @ angular.T
    own, coupling, root = matrix[:count, :count], matrix[:count, count:], matrix[count:, count:]
    return own - coupling @ np.linalg.pinv(root) @ coupling.T if robot.floating else own


def joint_inertias(robot: Robot) -> Array:
    """Return the inertia that each joint feels at rest, while the other joints are free."""
    matrix = mass_matrix(robot, rest_pose(robot))
    # Two joints in line, with nothing between them, leave the matrix singular.
    inertias: Array = 1 / np.diag(np.linalg.inv(matrix + 1e-6 * np.diag(np.diag(matrix))))
    return inertias

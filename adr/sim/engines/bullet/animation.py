"""Draws a recorded motion with PyBullet's software renderer, whichever engine simulated it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adr.core.arrays import Array, Images
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.urdf_loader import load_shapes
from adr.sim.model.camera import OBJECT_COLOR, ROBOT_COLOR, TARGET_COLOR, visible_shapes
from adr.sim.model.kinematics import link_transforms, quaternions
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Link, Pose, Robot, Shape, Vector
from adr.sim.state import BodyState

_WIDTH, _HEIGHT = 480, 360
_FIELD_OF_VIEW_DEGREES = 35
_LINK_COLORS = ((0.55, 0.6, 0.65), ROBOT_COLOR, (0.45, 0.72, 0.95))
_TILE_COLORS = ((0.97, 0.97, 0.97), (0.88, 0.89, 0.9))


@dataclass(frozen=True)
class Snapshot:
    """The pose of one robot and its objects at one moment."""

    position: Array
    bodies: BodyState
    target: Array | None  # A point that the task aims at.


def render_animation(rig: Rig, snapshots: Sequence[Snapshot]) -> Iterator[Images]:
    """Yield an RGB picture of each snapshot. The camera follows a floating base."""
    links = (replace(link, visuals=visible_shapes(rig.robot, link)) for link in rig.robot.links)
    robot = replace(rig.robot, links=tuple(links))
    sampled = snapshots[:: len(snapshots) // 30 + 1]
    points = np.vstack([_points_to_show(robot, snapshot) for snapshot in sampled])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = np.linalg.norm(points - middle, axis=1).max()
    margin = 1.25 if robot.floating else 0.95
    distance = margin * radius / np.tan(np.radians(_FIELD_OF_VIEW_DEGREES / 2))
    # From the side on which the scene is widest, and from above if things lie on the ground.
    yaw = 115 if np.ptp(points[:, 1]) > 2 * np.ptp(points[:, 0]) else 25
    pitch = -50 if rig.objects else -15

    client = pybullet.connect(pybullet.DIRECT)
    try:
        link_ids = {
            link.name: _load_shapes(client, link.visuals, _link_color(robot, link))
            for link in robot.links
            if link.visuals
        }
        objects = [_load_shapes(client, link.collisions, OBJECT_COLOR) for link in rig.objects]
        marker = None
        if snapshots[0].target is not None:
            patch = Shape("box", (0.1 * radius, 0.1 * radius, 0.01 * radius))
            marker = _load_shapes(client, [patch], TARGET_COLOR)
        if rig.ground:
            visited = [snapshot.bodies.position for snapshot in snapshots]
            _draw_checkered_floor(client, radius, np.vstack([*visited, points]))

        place = pybullet.resetBasePositionAndOrientation
        for snapshot in snapshots:
            poses = _link_poses(robot, snapshot)
            for name, body in link_ids.items():
                place(body, poses[name][:3, 3], quaternions(poses[name][:3, :3]), client)
            for index, body in enumerate(objects, -len(objects)):
                state = snapshot.bodies[index]
                place(body, state.position, quaternions(state.rotation), client)
            if marker is not None:
                place(marker, snapshot.target, (0, 0, 0, 1), client)
            yield _picture(client, middle + _followed_point(robot, snapshot), distance, yaw, pitch)
    finally:
        pybullet.disconnect(client)


def _picture(client: int, looks_at: Array, distance: float, yaw: float, pitch: float) -> Images:
    view = pybullet.computeViewMatrixFromYawPitchRoll(looks_at, distance, yaw, pitch, 0, 2)
    projection = pybullet.computeProjectionMatrixFOV(
        _FIELD_OF_VIEW_DEGREES, _WIDTH / _HEIGHT, distance / 50, 50 * distance
    )
    options = {"renderer": pybullet.ER_TINY_RENDERER, "physicsClientId": client}
    toward_light = (1, -2, 4)
    rgba = pybullet.getCameraImage(_WIDTH, _HEIGHT, view, projection, toward_light, **options)[2]
    return np.reshape(np.asarray(rgba, np.uint8), (_HEIGHT, _WIDTH, 4))[..., :3]


def _followed_point(robot: Robot, snapshot: Snapshot) -> Array:
    return snapshot.bodies.position[0] * (1, 1, 0) if robot.floating else np.zeros(3)


def _points_to_show(robot: Robot, snapshot: Snapshot) -> Array:
    """Return what must be in the picture, relative to the point that the camera follows."""
    transforms = _link_poses(robot, snapshot)
    outlines = [
        shape.outline() @ transforms[link.name][:3, :3].T + transforms[link.name][:3, 3]
        for link in robot.links
        for shape in link.visuals or [Shape("sphere", (0.01,))]
    ]
    return np.vstack([*outlines, snapshot.bodies.position]) - _followed_point(robot, snapshot)


def _load_shapes(client: int, shapes: Sequence[Shape], color: Vector) -> int:
    body = load_shapes(client, shapes)
    pybullet.changeVisualShape(body, -1, rgbaColor=(*color, 1), physicsClientId=client)
    return body


def _link_color(robot: Robot, link: Link) -> Vector:
    """The colors alternate along each chain."""
    depth = sum(joint.kind != "fixed" for joint in robot.chain(link.name))
    return _LINK_COLORS[depth % len(_LINK_COLORS)]


def _link_poses(robot: Robot, snapshot: Snapshot) -> dict[str, Array]:
    base = np.eye(4)
    if robot.floating:
        base[:3, :3], base[:3, 3] = snapshot.bodies.rotation[0], snapshot.bodies.position[0]
    return {name: base @ frame for name, frame in link_transforms(robot, snapshot.position).items()}


def _draw_checkered_floor(client: int, radius: float, visited: Array) -> None:
    low, high = visited[:, :2].min(axis=0) - 3 * radius, visited[:, :2].max(axis=0) + 3 * radius
    side = max(radius / 2, (high - low).max() / 24)
    columns, rows = (enumerate(np.arange(low[axis], high[axis], side)) for axis in (0, 1))
    tiles: tuple[list[Shape], ...] = ([], [])
    for (column, x), (row, y) in itertools.product(columns, rows):
        tiles[(column + row) % 2].append(Shape("box", (side, side, 0.002), Pose((x, y, -0.001))))
    for shapes, color in zip(tiles, _TILE_COLORS, strict=True):
        _load_shapes(client, shapes, color)

"""Draws a recorded motion with PyBullet's software renderer, whichever engine simulated it."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.loading import Blueprint
from adr.sim.model.camera import dressed
from adr.sim.model.kinematics import frames
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Link, Pose, Robot, Shape
from adr.sim.state import BodyState

_WIDTH, _HEIGHT, _FIELD_OF_VIEW = 480, 360, 35
_LINKS = ((0.55, 0.6, 0.65, 1), (0.2, 0.48, 0.8, 1), (0.45, 0.72, 0.95, 1))
_OBJECT, _TARGET = (0.95, 0.6, 0.1, 1), (0.2, 0.75, 0.3, 1)
_TILES = ((0.97, 0.97, 0.97, 1), (0.88, 0.89, 0.9, 1))


@dataclass(frozen=True)
class Snapshot:
    """Of one robot."""

    position: Array
    bodies: BodyState
    target: Array | None
    """A point that the task aims at."""


def render_animation(rig: Rig, snapshots: Sequence[Snapshot]) -> Iterator[NDArray[np.uint8]]:
    """Yield an RGB picture of each. The camera follows a floating base."""
    robot = replace(rig.robot, links=tuple(dressed(rig.robot, link) for link in rig.robot.links))
    points = np.vstack([_points(robot, each) for each in snapshots[:: len(snapshots) // 30 + 1]])
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = np.linalg.norm(points - middle, axis=1).max()
    distance = (1.25 if robot.floating else 0.95) * radius / np.tan(np.radians(_FIELD_OF_VIEW / 2))
    # From the side on which the scene is widest, and from above if things lie on the ground.
    yaw, pitch = (
        25 + 90 * (np.ptp(points[:, 1]) > 2 * np.ptp(points[:, 0])),
        -50 if rig.objects else -15,
    )
    lens = pybullet.computeProjectionMatrixFOV(
        _FIELD_OF_VIEW, _WIDTH / _HEIGHT, distance / 50, 50 * distance
    )
    client = pybullet.connect(pybullet.DIRECT)
    try:
        body, numbers = _load(client, robot, _LINKS)
        free = [body] * robot.floating
        free += (_load(client, Robot((each,), ()), [_OBJECT])[0] for each in rig.objects)
        patch = Link("", collisions=(Shape("box", (0.1 * radius, 0.1 * radius, 0.01 * radius)),))
        marker = (
            None
            if snapshots[0].target is None
            else _load(client, Robot((patch,), ()), [_TARGET])[0]
        )
        if rig.ground:
            _lay_tiles(
                client, radius, np.vstack([each.bodies.position for each in snapshots] + [points])
            )
        for snapshot in snapshots:
            for joint, angle in zip(robot.movable_joints, snapshot.position, strict=True):
                pybullet.resetJointState(body, numbers[joint.child][0], angle, 0, client)
            for index, each in enumerate(free):
                turn = Rotation.from_matrix(snapshot.bodies.rotation[index]).as_quat()
                pybullet.resetBasePositionAndOrientation(
                    each, snapshot.bodies.position[index], turn, client
                )
            if marker is not None:
                pybullet.resetBasePositionAndOrientation(
                    marker, snapshot.target, (0, 0, 0, 1), client
                )
            view = pybullet.computeViewMatrixFromYawPitchRoll(
                middle + _followed(robot, snapshot), distance, yaw, pitch, 0, 2
            )
            picture = pybullet.getCameraImage(
                _WIDTH,
                _HEIGHT,
                view,
                lens,
                (1, -2, 4),
                renderer=pybullet.ER_TINY_RENDERER,
                physicsClientId=client,
            )[2]
            yield np.reshape(np.asarray(picture, np.uint8), (_HEIGHT, _WIDTH, 4))[..., :3]
    finally:
        pybullet.disconnect(client)


def _followed(robot: Robot, snapshot: Snapshot) -> Array:
    return snapshot.bodies.position[0] * (1, 1, 0) if robot.floating else np.zeros(3)


def _points(robot: Robot, snapshot: Snapshot) -> Array:
    """Return what must be in the picture, from the point that the camera follows."""
    placed, bodies = frames(robot, snapshot.position), snapshot.bodies
    points = np.vstack(
        [
            shape.outline() @ placed[link.name][:3, :3].T + placed[link.name][:3, 3]
            for link in robot.links
            for shape in link.collisions or [Shape("sphere", (0.01,))]
        ]
    )
    if robot.floating:
        points = points @ bodies.rotation[0].T + bodies.position[0]
    return np.vstack([points, bodies.position]) - _followed(robot, snapshot)


def _load(
    client: int, robot: Robot, colors: Sequence[Sequence[float]]
) -> tuple[int, dict[str, list[int]]]:
    with closing(Blueprint(robot, {}, visible=True)) as blueprint:
        body = blueprint.load(client)
        numbers = blueprint.indices(client, body)
    for link, (number,) in numbers.items():
        color = colors[len(robot.chain(link)) % len(colors)]
        pybullet.changeVisualShape(body, number, rgbaColor=color, physicsClientId=client)
    return body, numbers


def _lay_tiles(client: int, radius: float, visited: Array) -> None:
    low, high = visited[:, :2].min(axis=0) - 3 * radius, visited[:, :2].max(axis=0) + 3 * radius
    side = max(radius / 2, (high - low).max() / 24)
    columns, rows = (enumerate(np.arange(*ends, side)) for ends in zip(low, high, strict=True))
    tiles: tuple[list[Shape], ...] = ([], [])
    for (column, x), (row, y) in itertools.product(columns, rows):
        tiles[(column + row) % 2].append(Shape("box", (side, side, 0.002), Pose((x, y, -0.001))))
    for shapes, color in zip(tiles, _TILES, strict=True):
        _load(client, Robot((Link("", collisions=tuple(shapes)),), ()), [color])

"""A camera's frames, from PyBullet's software renderer."""

import math
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.loading import Blueprint
from adr.sim.model.camera import AMBIENT, DIFFUSE, Camera, Prop, Shot
from adr.sim.model.robot import Link, Robot


class BulletRenderer:
    def __init__(self, camera: Camera, props: Sequence[Prop]) -> None:
        self._client = pybullet.connect(pybullet.DIRECT)
        self._size, self._near, self._far = camera.size, *camera.depths
        for prop in props:  # Their numbers count from 0.
            robot = Robot((Link("", collisions=prop.shapes),), ())
            with closing(Blueprint(robot, {}, visible=True)) as blueprint:
                blueprint.load(self._client)

    def draw(self, shot: Shot) -> tuple[Images, Array, Indices]:
        client, (height, width), near, far = self._client, self._size, self._near, self._far
        turns = shot.turns.tolist()
        # Its own light's color would leave the ambient part white.
        colors = np.minimum(shot.colors * shot.light / shot.light.max(), 1).tolist()
        for body, place in enumerate(shot.poses[:, :3, 3].tolist()):
            pybullet.resetBasePositionAndOrientation(body, place, turns[body], client)
            pybullet.changeVisualShape(
                body, -1, rgbaColor=(*colors[body], 1), physicsClientId=client
            )
        degrees = math.degrees(shot.field_of_view)
        lens = list(pybullet.computeProjectionMatrixFOV(degrees, width / height, near, far))
        lens[8:10] = 1 / width, 1 / height  # It samples each pixel at a corner, not in the middle.
        _, _, color, depth, prop = pybullet.getCameraImage(
            width,
            height,
            np.linalg.inv(shot.eye).T.ravel().tolist(),
            lens,
            shot.toward_light.tolist(),
            lightAmbientCoeff=AMBIENT * shot.light.max(),
            lightDiffuseCoeff=DIFFUSE * shot.light.max(),
            lightSpecularCoeff=0,
            renderer=pybullet.ER_TINY_RENDERER,
            physicsClientId=client,
        )
        # They are tuples, unless PyBullet was built with NumPy at hand.
        pixels = np.frombuffer(bytes(color), np.uint8).reshape(height, width, 4)[..., :3]
        buffer = np.asarray(depth, np.float32).reshape(height, width)
        owners = np.asarray(prop, np.intp).reshape(height, width)
        return pixels, far * near / (far - (far - near) * buffer), owners

    def close(self) -> None:
        pybullet.disconnect(self._client)

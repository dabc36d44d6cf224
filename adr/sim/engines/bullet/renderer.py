"""A camera's frames from PyBullet."""

import math
from collections.abc import Sequence

import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.sim.engines.bullet import pybullet
from adr.sim.engines.bullet.urdf_loader import load_shapes
from adr.sim.engines.protocol import AMBIENT, DIFFUSE, RenderInput
from adr.sim.model.camera import Camera, VisualBody


class BulletRenderer:
    """The `Renderer` that draws in software, and so needs no OpenGL."""

    def __init__(self, camera: Camera, bodies: Sequence[VisualBody]) -> None:
        self._client = pybullet.connect(pybullet.DIRECT)
        self._camera = camera
        for body in bodies:  # PyBullet's ids count from 0, so they are the indices into `bodies`.
            load_shapes(self._client, body.shapes)

    def draw(self, scene: RenderInput) -> tuple[Images, Array, Indices]:
        client = self._client
        height, width = self._camera.size
        near, far = self._camera.clipping_range
        # The bodies take the light's tint, since PyBullet's would leave the ambient part white.
        brightness = scene.light_color.max()
        colors = np.minimum(scene.colors * scene.light_color / brightness, 1).tolist()
        quaternions = scene.quaternions.tolist()
        for body, position in enumerate(scene.poses[:, :3, 3].tolist()):
            pybullet.resetBasePositionAndOrientation(body, position, quaternions[body], client)
            rgba = (*colors[body], 1)
            pybullet.changeVisualShape(body, -1, rgbaColor=rgba, physicsClientId=client)
        degrees = math.degrees(scene.field_of_view)
        projection = list(pybullet.computeProjectionMatrixFOV(degrees, width / height, near, far))
        projection[8:10] = 1 / width, 1 / height  # It samples a pixel's corner, not its middle.
        _, _, color, z_buffer, segmentation = pybullet.getCameraImage(
            width,
            height,
            np.linalg.inv(scene.camera_pose).T.ravel().tolist(),
            projection,
            scene.toward_light.tolist(),
            lightAmbientCoeff=AMBIENT * brightness,
            lightDiffuseCoeff=DIFFUSE * brightness,
            lightSpecularCoeff=0,
            renderer=pybullet.ER_TINY_RENDERER,
            physicsClientId=client,
        )
        # These are tuples, unless PyBullet was built with NumPy at hand.
        color = np.frombuffer(bytes(color), np.uint8).reshape(height, width, 4)[..., :3]
        z_buffer = np.asarray(z_buffer, np.float32).reshape(height, width)
        segmentation = np.asarray(segmentation, np.intp).reshape(height, width)
        return color, far * near / (far - (far - near) * z_buffer), segmentation

    def close(self) -> None:
        pybullet.disconnect(self._client)

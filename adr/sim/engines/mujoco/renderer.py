"""A camera's frames from MuJoCo, which needs OpenGL. It casts shadows, and smooths edges."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.core.errors import InputError
from adr.sim.engines.mujoco.mjcf import write_scenery
from adr.sim.model.camera import AMBIENT, DIFFUSE, Camera, Prop, Shot


class MujocoRenderer:
    def __init__(self, camera: Camera, props: Sequence[Prop]) -> None:
        self._model = mujoco.MjModel.from_xml_string(write_scenery(camera, props))
        self._data, self._camera = mujoco.MjData(self._model), camera
        try:
            self._renderer = mujoco.Renderer(self._model, *camera.size)
        except Exception as error:  # Each kind of OpenGL fails in its own way.
            raise InputError(
                f"MuJoCo cannot render here: {error}. Without a display, install libosmesa6 and "
                "set MUJOCO_GL=osmesa."
            ) from None

    def draw(self, shot: Shot) -> tuple[Images, Array, Indices]:
        model, data, renderer = self._model, self._data, self._renderer
        data.mocap_pos, data.mocap_quat = shot.poses[:, :3, 3], np.roll(shot.turns, 1, axis=1)
        model.geom_rgba[:, :3] = shot.colors[model.geom_bodyid - 1]
        model.cam_pos[0] = shot.eye[:3, 3]
        mujoco.mju_mat2Quat(model.cam_quat[0], shot.eye[:3, :3].ravel())
        model.cam_fovy[0] = math.degrees(shot.field_of_view)
        model.light_dir[0] = -shot.toward_light
        model.light_pos[0] = self._camera.looks_at + self._camera.distance * shot.toward_light
        model.light_diffuse[0] = DIFFUSE * shot.light
        model.vis.headlight.ambient = AMBIENT * shot.light
        mujoco.mj_forward(model, data)
        renderer.update_scene(data, 0)
        color = renderer.render()
        renderer.enable_depth_rendering()
        depth = renderer.render()
        renderer.enable_segmentation_rendering()
        geom = renderer.render()[..., 0]
        renderer.disable_segmentation_rendering()
        return color, depth, np.where(geom < 0, -1, model.geom_bodyid[geom] - 1)

    def close(self) -> None:
        self._renderer.close()

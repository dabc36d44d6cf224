"""A camera's frames from MuJoCo."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from adr.core.arrays import Array, Images, Indices
from adr.core.errors import InputError
from adr.sim.engines.protocol import AMBIENT, DIFFUSE, RenderInput
from adr.sim.model.camera import Camera, VisualBody
from adr.sim.model.mjcf.specs import Compiled, Spec, compiled
from adr.sim.model.mjcf.write import add_geoms


class MujocoRenderer:
    """The `Renderer` that needs OpenGL. It casts shadows, and smooths edges."""

    def __init__(self, camera: Camera, bodies: Sequence[VisualBody]) -> None:
        self._model = _compile(camera, bodies)
        self._data = mujoco.MjData(self._model)
        self._camera = camera
        try:
            self._renderer = mujoco.Renderer(self._model, *camera.size)
        except Exception as error:  # Each kind of OpenGL fails in its own way.
            raise InputError(
                f"MuJoCo cannot render here: {error}. Without a display, install libosmesa6 and "
                "set MUJOCO_GL=osmesa."
            ) from None
        self.close = self._renderer.close

    def draw(self, scene: RenderInput) -> tuple[Images, Array, Indices]:
        model, data, renderer = self._model, self._data, self._renderer
        data.mocap_pos = scene.poses[:, :3, 3]
        data.mocap_quat = np.roll(scene.quaternions, 1, axis=1)  # MuJoCo has the scalar first.
        model.geom_rgba[:, :3] = scene.colors[model.geom_bodyid - 1]
        model.cam_pos[0] = scene.camera_pose[:3, 3]
        mujoco.mju_mat2Quat(model.cam_quat[0], scene.camera_pose[:3, :3].ravel())
        model.cam_fovy[0] = math.degrees(scene.field_of_view)
        model.light_dir[0] = -scene.toward_light
        model.light_pos[0] = self._camera.looks_at + self._camera.distance * scene.toward_light
        model.light_diffuse[0] = DIFFUSE * scene.light_color
        model.vis.headlight.ambient = AMBIENT * scene.light_color
        mujoco.mj_forward(model, data)
        renderer.update_scene(data, 0)
        color = renderer.render()
        renderer.enable_depth_rendering()
        depth = renderer.render()
        renderer.enable_segmentation_rendering()
        geom = renderer.render()[..., 0]
        renderer.disable_segmentation_rendering()
        return color, depth, np.where(geom < 0, -1, model.geom_bodyid[geom] - 1)


def _compile(camera: Camera, bodies: Sequence[VisualBody]) -> Compiled:
    """Return a model with a mocap body for each visual body, one camera and one light."""
    spec = Spec()
    spec.default.geom.contype = spec.default.geom.conaffinity = 0
    spec.stat.extent, spec.stat.center = camera.distance, camera.looks_at
    # The headlight gives the ambient light, which shadows would take from the directional one.
    spec.visual.headlight.diffuse = spec.visual.headlight.specular = (0, 0, 0)
    spec.visual.quality.shadowsize = 512
    spec.visual.map.znear, spec.visual.map.zfar = np.divide(camera.clipping_range, camera.distance)
    spec.worldbody.add_camera()
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, specular=(0, 0, 0))
    for body in bodies:
        add_geoms(spec, spec.worldbody.add_body(mocap=True), body.shapes)
    return compiled(spec)

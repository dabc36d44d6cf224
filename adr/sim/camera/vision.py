"""A camera's frames for many robots at once: delayed or dropped, rendered, textured and noisy."""

import math
from typing import cast

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array, Images, Indices
from adr.sim.camera import optics
from adr.sim.delay import DelayLine
from adr.sim.engines.protocol import RenderInput
from adr.sim.engines.registry import make_renderer
from adr.sim.model import catalogue
from adr.sim.model.camera import GROUND, TARGET, Camera
from adr.sim.model.kinematics import identity_transforms, link_transforms, quaternions
from adr.sim.model.physics import Model, Physics
from adr.sim.model.rig import EngineName
from adr.sim.state import BodyState, JointState, Seeds

_OPTICS = (catalogue.DISTORTION, catalogue.BLUR, catalogue.CAMERA_NOISE, *catalogue.EXPOSURE)
_NEGLIGIBLE_BLUR = 0.1  # pixels
_WAVES_PER_TEXTURE = 2
_MIN_WAVELENGTH, _MAX_WAVELENGTH = 0.05, 0.5  # A texture's, as fractions of `Camera.distance`.


class SimulatedCamera:
    """The simulated camera of every robot. Rendering is costly, so frames are made on demand."""

    def __init__(self, model: Model, robots: int, renderer: EngineName) -> None:
        self._camera = cast(Camera, model.rig.camera)
        self._renderer = make_renderer(renderer, self._camera, model.rig.visual_bodies)
        self.close = self._renderer.close
        self._physics = model.nominal_physics(robots)
        bodies = len(model.rig.visual_bodies)
        self._poses = identity_transforms(robots, bodies)
        steps = model.maximum(catalogue.CAMERA_DELAY)[0] / model.minimum(catalogue.PERIOD)[0]
        self._delay = DelayLine(robots, self._poses[0].size, steps)
        self._waves = np.zeros((robots, bodies, _WAVES_PER_TEXTURE, 4))
        self._rngs: dict[int, np.random.Generator] = {}
        self._noisy = model.uses(catalogue.CAMERA_NOISE).any()
        self._frames = np.zeros((robots, *self._camera.size, 3), np.uint8)
        self._stale, self._has_frame = np.zeros((2, robots), dtype=bool)

    def reset(self, robots: Indices, physics: Physics, seeds: Seeds, poses: Array) -> None:
        """Start these robots' episodes, with `poses` from `visual_poses`."""
        self._physics.table[robots] = physics.table
        self._poses[robots] = poses
        steps = physics[catalogue.CAMERA_DELAY] / physics[catalogue.PERIOD]
        flat = poses.reshape(len(robots), -1)
        self._delay.reset(robots, np.broadcast_to(steps, flat.shape), flat)
        for robot, seed in zip(robots.tolist(), seeds, strict=True):
            self._rngs[robot] = rng = np.random.default_rng([seed, int.from_bytes(b"view")])
            self._waves[robot] = _random_waves(rng, self._waves.shape[1:3], self._camera.distance)
        self._stale[robots] = True
        self._has_frame[robots] = False

    def advance(self, poses: Array) -> None:
        """Take every robot's poses after a control period."""
        self._poses = self._delay.advance(poses.reshape(len(poses), -1)).reshape(poses.shape)
        self._stale[:] = True

    def render(self, robots: Indices) -> Images:
        """Return these robots' frames, shaped (robots, height, width, 3)."""
        # An episode's first frame is never dropped.
        dropout = self._physics[catalogue.CAMERA_DROPOUT][:, 0] * self._has_frame
        stale = robots[self._stale[robots]].tolist()
        if fresh := [robot for robot in stale if self._rngs[robot].random() >= dropout[robot]]:
            self._frames[fresh] = self._capture(fresh)
        self._stale[robots] = False
        self._has_frame[robots] = True
        return self._frames[robots]

    def _capture(self, robots: list[int]) -> list[Images]:
        physics = self._physics.select(robots)
        scenes = _render_inputs(self._camera, physics, self._poses[robots])
        faults = physics.stack(_OPTICS)[:, 0].tolist()
        return list(map(self._frame, robots, scenes, physics[catalogue.TEXTURE], faults))

    def _frame(self, robot: int, scene: RenderInput, texture: Array, faults: list[float]) -> Images:
        distortion, blur, noise, *exposure = faults
        color, depth, segmentation = self._renderer.draw(scene)
        image: Array = np.ascontiguousarray(np.moveaxis(color, 2, 0), np.float32) / 255
        if texture.any():
            image *= _texture(scene, self._waves[robot], texture, depth, segmentation)
        if distortion:
            image = optics.distort(image, distortion)
        if blur > _NEGLIGIBLE_BLUR:
            image = optics.blur(image, blur)
        image = optics.expose(image, *exposure)
        if self._noisy:  # Also at 0, so that the draws after it do not depend on its value.
            image += noise * self._rngs[robot].standard_normal(image.shape, np.float32)
        return np.moveaxis(np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8), 0, 2)


def visual_poses(model: Model, joints: JointState, bodies: BodyState, target: Array) -> Array:
    """Return each visual body's transform in the world, shaped (robots, bodies, 4, 4)."""
    rig = model.rig
    names = [*(body.name for body in rig.free_bodies), GROUND, TARGET]
    free = identity_transforms(len(joints.position), len(names))
    free[:, :-2, :3, :3] = bodies.rotation
    free[:, :-2, :3, 3] = bodies.position
    free[:, -1, :3, 3] = target
    base = free[:, 0] if rig.robot.floating else np.eye(4)
    poses = dict(zip(names, free.swapaxes(0, 1), strict=True))
    poses |= {
        name: base @ frame for name, frame in link_transforms(rig.robot, joints.position).items()
    }
    return np.stack([poses[body.name] for body in rig.visual_bodies], axis=1)


def _render_inputs(camera: Camera, physics: Physics, poses: Array) -> list[RenderInput]:
    cameras = identity_transforms(len(poses))
    misalignment = Rotation.from_euler("zxy", physics.stack(catalogue.CAMERA_ROTATION)[:, 0])
    cameras[:, :3, :3] = camera.rotation() @ misalignment.as_matrix()
    cameras[:, :3, 3] = physics.stack(catalogue.CAMERA_POSITION)[:, 0]
    fields_of_view = physics[catalogue.FIELD_OF_VIEW][:, 0].tolist()

    azimuth, elevation = physics[catalogue.AZIMUTH], physics[catalogue.ELEVATION]
    level = np.cos(elevation)
    toward = np.hstack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    light = physics[catalogue.LIGHT_STRENGTH] * physics.stack(catalogue.LIGHT_COLOR)[:, 0]

    colors = physics.stack(catalogue.COLOR)
    rotations = quaternions(poses[..., :3, :3])
    return list(map(RenderInput, poses, rotations, colors, cameras, fields_of_view, toward, light))


def _random_waves(rng: np.random.Generator, shape: tuple[int, ...], distance: float) -> Array:
    """Return plane waves: the phase at a point is the wave times its homogeneous coordinates."""
    heading = rng.normal(size=(*shape, 3))
    log_uniform = (_MAX_WAVELENGTH / _MIN_WAVELENGTH) ** rng.random((*shape, 1))
    wavelength = distance * _MIN_WAVELENGTH * log_uniform
    heading *= 2 * np.pi / wavelength / np.linalg.norm(heading, axis=-1, keepdims=True)
    return np.concatenate([heading, rng.uniform(0, 2 * np.pi, (*shape, 1))], axis=-1)


def _texture(
    scene: RenderInput, waves: Array, strength: Array, depth: Array, segmentation: Indices
) -> Array:
    """Return a factor for each pixel. It is a solid texture, so it fits any shape."""
    across = optics.pixel_coordinates(*depth.shape) * (math.tan(scene.field_of_view / 2) * depth)
    points = np.array([*across, -depth, np.ones_like(depth)], np.float32).reshape(4, -1)
    camera_waves = (waves @ np.linalg.inv(scene.poses) @ scene.camera_pose).astype(np.float32)
    phases = (camera_waves.swapaxes(0, 1).reshape(-1, 4) @ points).reshape(_WAVES_PER_TEXTURE, -1)
    # Each pixel has a phase for every body, and takes that of the body which it shows.
    shown = np.maximum(segmentation.ravel(), 0) * depth.size + np.arange(depth.size)
    pattern = np.sin(phases.take(shown, axis=1)).prod(axis=0).reshape(depth.shape)
    factor: Array = 1 + np.append(strength, 0).astype(np.float32)[segmentation] * pattern
    return factor

"""A camera's frames for many robots at once: late or dropped, rendered, textured and spoiled."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.spatial.transform import Rotation

from adr.core.arrays import Array, Images, Indices
from adr.sim.camera import optics
from adr.sim.delay import DelayLine
from adr.sim.engines.protocol import EngineName
from adr.sim.model import catalogue
from adr.sim.model.camera import GROUND, TARGET, Camera, Renderer, Shot
from adr.sim.model.kinematics import frames
from adr.sim.model.physics import Model, Physics
from adr.sim.state import BodyState, JointState

_LENS = (catalogue.DISTORTION, catalogue.BLUR, catalogue.GRAIN, *catalogue.EXPOSURE)
_SHARP = 0.1
_WAVES = 2
_SHORTEST, _LONGEST = 0.05, 0.5
"""Of a texture's waves, in distances from the camera to what it looks at."""


class Vision:
    """Rendering is most of the cost, so a frame is made only for a robot that looks."""

    def __init__(self, model: Model, robots: int, renderer: EngineName) -> None:
        self._model, self._camera = model, cast(Camera, model.rig.camera)
        self._renderer, props = _make_renderer(renderer, model), len(model.rig.props)
        self._physics = model.physics(np.tile(model.space.nominal, (robots, 1)))
        steps = model.maximum(catalogue.CAMERA_DELAY)[0] / model.minimum(catalogue.PERIOD)[0]
        self._line = DelayLine(robots, 16 * props, steps)
        self._poses: Array = np.tile(np.eye(4), (robots, props, 1, 1))
        self._waves = np.zeros((robots, props, _WAVES, 4))
        self._generators: dict[int, np.random.Generator] = {}
        self._noisy = model.uses(catalogue.GRAIN).any()
        self._last = np.zeros((robots, *self._camera.size, 3), np.uint8)
        self._due, self._seen = np.zeros((2, robots), dtype=bool)

    def reset(self, robots: Indices, physics: Physics, seeds: Sequence[int], poses: Array) -> None:
        """`poses` are from `poses_of`."""
        self._physics.table[robots], self._poses[robots] = physics.table, poses
        steps = physics[catalogue.CAMERA_DELAY] / physics[catalogue.PERIOD]
        flat = poses.reshape(len(robots), -1)
        self._line.reset(robots, np.broadcast_to(steps, flat.shape), flat)
        for robot, seed in zip(robots.tolist(), seeds, strict=True):
            self._generators[robot] = rng = np.random.default_rng([seed, int.from_bytes(b"view")])
            self._waves[robot] = _waves(rng, self._waves.shape[1:3], self._camera.distance)
        self._due[robots], self._seen[robots] = True, False

    def advance(self, poses: Array) -> None:
        """Take every robot's poses after a control period."""
        self._poses = self._line.advance(poses.reshape(len(poses), -1)).reshape(poses.shape)
        self._due[:] = True

    def render(self, robots: Indices) -> Images:
        """Return these robots' frames, shaped (robots, height, width, 3)."""
        chance = self._physics[catalogue.CAMERA_DROPOUT][:, 0]
        fresh = [
            robot
            for robot in robots[self._due[robots]].tolist()
            if self._generators[robot].random() >= chance[robot] * self._seen[robot]
        ]
        if fresh:
            self._last[fresh] = self._frames(fresh)
        self._due[robots], self._seen[robots] = False, True
        return self._last[robots]

    def close(self) -> None:
        self._renderer.close()

    def _frames(self, robots: list[int]) -> list[Images]:
        physics = Physics(self._model, self._physics.table[robots], self._physics.time_step[robots])
        shots = _shots(self._camera, physics, self._poses[robots])
        lens = np.hstack([physics[each] for each in _LENS]).tolist()
        return list(map(self._frame, robots, shots, physics[catalogue.TEXTURE], lens))

    def _frame(self, robot: int, shot: Shot, textures: Array, lens: list[float]) -> Images:
        distortion, blur, noise, *exposure = lens
        color, depth, prop = self._renderer.draw(shot)
        image: Array = np.ascontiguousarray(np.moveaxis(color, 2, 0), np.float32) / 255
        if textures.any():
            image *= _texture(shot, self._waves[robot], textures, depth, prop)
        if distortion:
            image = optics.distorted(image, distortion)
        if blur > _SHARP:
            image = optics.blurred(image, blur)
        image = optics.exposed(image, *exposure)
        if self._noisy:  # Also at 0, so that the draws after it do not depend on its value.
            image += noise * self._generators[robot].standard_normal(image.shape, np.float32)
        return np.moveaxis(np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8), 0, 2)


def poses_of(model: Model, joints: JointState, bodies: BodyState, target: Array) -> Array:
    """Return where each prop is, shaped (robots, props, 4, 4)."""
    rig, count = model.rig, len(joints.position)
    free = np.tile(np.eye(4), (count, len(rig.free_bodies) + 2, 1, 1))
    free[:, :-2, :3, :3], free[:, :-2, :3, 3] = bodies.rotation, bodies.position
    free[:, -1, :3, 3] = target
    names = [*(body.name for body in rig.free_bodies), GROUND, TARGET]
    base = free[:, 0] if rig.robot.floating else np.eye(4)
    placed = dict(zip(names, free.swapaxes(0, 1), strict=True))
    placed |= {name: base @ frame for name, frame in frames(rig.robot, joints.position).items()}
    return np.stack([placed[prop.name] for prop in rig.props], axis=1)


def _shots(camera: Camera, physics: Physics, poses: Array) -> list[Shot]:
    def columns(quantities: Sequence[catalogue.Quantity]) -> Array:
        return np.stack([physics[each] for each in quantities], axis=-1)

    eyes = np.tile(np.eye(4), (len(poses), 1, 1))
    turns = Rotation.from_euler("zxy", columns(catalogue.CAMERA_TURN)[:, 0]).as_matrix()
    eyes[:, :3, :3], eyes[:, :3, 3] = camera.rotation() @ turns, columns(catalogue.EYE)[:, 0]
    azimuth, elevation = physics[catalogue.AZIMUTH], physics[catalogue.ELEVATION]
    level = np.cos(elevation)
    toward = np.hstack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    light = physics[catalogue.LIGHT] * columns(catalogue.LIGHT_COLOR)[:, 0]
    views = physics[catalogue.FIELD_OF_VIEW][:, 0].tolist()
    quaternions = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3)).as_quat()
    placed = poses, quaternions.reshape(len(poses), -1, 4)
    return list(map(Shot, *placed, columns(catalogue.COLOR), eyes, views, toward, light))


def _waves(rng: np.random.Generator, shape: tuple[int, ...], distance: float) -> Array:
    """Return plane waves: the phase at a point is the wave times its homogeneous coordinates."""
    heading = rng.normal(size=(*shape, 3))
    length = distance * _SHORTEST * (_LONGEST / _SHORTEST) ** rng.random((*shape, 1))
    heading *= 2 * np.pi / length / np.linalg.norm(heading, axis=-1, keepdims=True)
    return np.concatenate([heading, rng.uniform(0, 2 * np.pi, (*shape, 1))], axis=-1)


def _texture(shot: Shot, waves: Array, strength: Array, depth: Array, prop: Indices) -> Array:
    """Return a factor for each pixel. The pattern fills each prop, so it fits any shape."""
    across = optics.rays(*depth.shape) * (math.tan(shot.field_of_view / 2) * depth)
    points = np.array([*across, -depth, np.ones_like(depth)], np.float32).reshape(4, -1)
    seen = (waves @ np.linalg.inv(shot.poses) @ shot.eye).astype(np.float32)
    phases = (seen.swapaxes(0, 1).reshape(-1, 4) @ points).reshape(_WAVES, -1)
    own = np.maximum(prop.ravel(), 0) * prop.size + np.arange(prop.size)
    pattern = np.sin(phases.take(own, axis=1)).prod(axis=0).reshape(depth.shape)
    factor: Array = 1 + np.append(strength, 0).astype(np.float32)[prop] * pattern
    return factor


def _make_renderer(name: EngineName, model: Model) -> Renderer:
    camera = cast(Camera, model.rig.camera)
    if name == "mujoco":
        from adr.sim.engines.mujoco.renderer import MujocoRenderer

        return MujocoRenderer(camera, model.rig.props)
    from adr.sim.engines.bullet.renderer import BulletRenderer

    return BulletRenderer(camera, model.rig.props)

"""Makes an engine or a renderer by name. Imports are late, so only the one in use is loaded."""

from collections.abc import Sequence

from adr.sim.engines.protocol import Engine, Renderer
from adr.sim.engines.refusals import check_engine
from adr.sim.model.camera import Camera, VisualBody
from adr.sim.model.physics import Model
from adr.sim.model.rig import EngineName


def make_engine(model: Model, robots: int, time_step: float) -> Engine:
    check_engine(model)
    if model.rig.engine == "mujoco":
        from adr.sim.engines.mujoco.engine import MujocoEngine

        return MujocoEngine(model, robots, time_step)
    from adr.sim.engines.bullet.engine import BulletEngine

    return BulletEngine(model, robots, time_step)


def make_renderer(name: EngineName, camera: Camera, bodies: Sequence[VisualBody]) -> Renderer:
    if name == "mujoco":
        from adr.sim.engines.mujoco.renderer import MujocoRenderer

        return MujocoRenderer(camera, bodies)
    from adr.sim.engines.bullet.renderer import BulletRenderer

    return BulletRenderer(camera, bodies)

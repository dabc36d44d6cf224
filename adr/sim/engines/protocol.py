"""What a simulator must provide: a physics engine, and a renderer for tasks with a camera."""

from typing import NamedTuple, Protocol

from adr.core.arrays import Array, Images, Indices
from adr.sim.model.physics import Physics
from adr.sim.state import BodyState, JointState

AMBIENT, DIFFUSE = 0.5, 0.4  # The fractions of the light from all around, and from its direction.


class StepInput(NamedTuple):
    """What acts on the robots for one physics step. None leaves what the episode began with."""

    torque: Array  # In N·m or N, shaped (robots, joints), as are `friction` and `armature`.
    friction: Array | None = None
    armature: Array | None = None
    push: Array | None = None  # In N on the center of mass of `Rig.pushed_link`, (robots, 3).


class Engine(Protocol):
    """A physics engine for a batch of robots: rigid bodies, contact, friction and armature."""

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        """Give these robots new values and a new state. The arrays have a row for each."""

    def step(self, inputs: StepInput, read_joints: bool) -> JointState | None:
        """Advance each robot by its own time step. Reading the joints with it is cheaper."""

    def joints(self, robots: Indices | None = None) -> JointState:
        """Return the state of these robots, or of all."""

    def bodies(self) -> BodyState: ...

    def contact_forces(self) -> Array:
        """Return the normal force on each collider at present, shaped (robots, colliders)."""

    def close(self) -> None: ...


class RenderInput(NamedTuple):
    """The state of the scene, the camera and the light for one frame."""

    poses: Array  # Each visual body's transform.
    quaternions: Array  # The rotations of `poses`, as x, y, z, w.
    colors: Array  # Each visual body's RGB, from 0 to 1.
    camera_pose: Array
    field_of_view: float
    toward_light: Array
    light_color: Array  # Red, green and blue, which are 1 in the usual light.


class Renderer(Protocol):
    """An ideal pinhole camera."""

    def draw(self, scene: RenderInput) -> tuple[Images, Array, Indices]:
        """Return each pixel's color, its depth along the view, and its visual body or −1."""

    def close(self) -> None: ...

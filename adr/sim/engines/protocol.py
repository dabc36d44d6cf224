"""What a physics engine must provide."""

from typing import Literal, Protocol

from adr.core.arrays import Array, Indices
from adr.sim.model.physics import Physics
from adr.sim.state import BodyState, Drive, JointState

EngineName = Literal["pybullet", "mujoco"]


class Engine(Protocol):
    """Rigid bodies, contact, and the joints' friction, damping and armature."""

    def reset(
        self, robots: Indices, physics: Physics, joints: JointState, bodies: BodyState
    ) -> None:
        """Give these robots new values and a new state. The arrays have a row for each."""

    def step(self, drive: Drive, read: bool) -> JointState | None:
        """Advance each robot by its own time step. Reading the joints with it is cheaper."""

    def joints(self, robots: Indices | None = None) -> JointState:
        """Return the state of these robots, or of all."""

    def bodies(self) -> BodyState: ...

    def contact_forces(self) -> Array:
        """Return the normal force on each collider in the last step, shaped (robots, colliders)."""

    def close(self) -> None: ...

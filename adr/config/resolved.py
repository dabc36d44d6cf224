"""A config with every default filled in, every pattern expanded and the URDF read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from adr.config.schema import Adaptation
from adr.core.errors import InputError
from adr.core.parameters import Space
from adr.sim.model.actuator_network import ActuatorNetwork
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.urdf.reader import Urdf
from adr.tasks.task import Task


@dataclass(frozen=True)
class Simulation:
    """The simulated robot of a config, and the files that it came from."""

    model: Model
    urdf: Urdf
    urdf_path: Path | None  # None for a built-in task's own robot.
    actuator_name: str | None
    network_path: Path | None


@dataclass(frozen=True)
class Config:
    """A checked and resolved config, as `adr.load_config` makes it. Its fields are private.

    The `require_*` methods refuse a config that lacks something, and name the `purpose` it is for.
    """

    source: str  # The file or built-in task that it came from, for messages.
    name: str
    seed: int
    space: Space
    adaptation: Adaptation
    columns: Mapping[str, str]
    simulation: Simulation | None
    task_name: str | None
    task: Task | None
    local_modules: tuple[Path, ...]  # The user's task, strategy and actuator, if not installed.
    tracking_uri: str | None

    def with_network(self, network: ActuatorNetwork, path: Path) -> "Config":
        simulation = self.require_simulation("a learned actuator")
        model = simulation.model.with_network(network)
        return replace(self, simulation=replace(simulation, model=model, network_path=path))

    def require_simulation(self, purpose: str) -> Simulation:
        if self.simulation is None:
            raise InputError(f"{self.source}: {purpose} needs a robot. Add robot: {{urdf: FILE}}.")
        return self.simulation

    def require_model(self, purpose: str) -> Model:
        return self.require_simulation(purpose).model

    def require_rig(self, purpose: str) -> Rig:
        return self.require_model(purpose).rig

    def require_task(self, purpose: str) -> tuple[Task, Simulation]:
        if self.task is None:
            raise InputError(
                f"{self.source}: {purpose} needs a task, such as task: pendulum. "
                "To train with your own code, use adr serve."
            )
        return self.task, self.require_simulation(purpose)

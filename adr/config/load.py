"""A resolved config, with defaults filled in and its model file read, and how one is loaded."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from adr.config.channels import channels_of
from adr.config.parameters import resolve_parameters
from adr.config.policy import OwnPolicy, replaced_methods, resolve_policy
from adr.config.rig import resolve_rig
from adr.config.schema import (
    Adaptation,
    Document,
    RobotSection,
    parse_document,
    validate,
)
from adr.core import plugins
from adr.core.errors import InputError, error_prefix, join_names, suggest
from adr.core.files import decode_text, read_file
from adr.core.parameters import Space
from adr.core.randomization import CUSTOM
from adr.logs.mapping import check_mapping
from adr.ranges.strategies import STRATEGIES
from adr.sim.engines.refusals import check_engine
from adr.sim.model.actuator_network import ActuatorNetwork, unpack_network
from adr.sim.model.formats import read_model
from adr.sim.model.locking import lock
from adr.sim.model.model_file import ModelFile, ModelFormat
from adr.sim.model.names import unmet_needs
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig
from adr.sim.model.robot import Robot
from adr.tasks.locomotion import Locomotion
from adr.tasks.locomotion.settings import Settings
from adr.tasks.registry import BUILT_INS, make_task
from adr.tasks.task import Task, setup_of

_MAX_MEBIBYTES = 1


@dataclass(frozen=True)
class Simulation:
    """The simulated robot of a config, and the files that it came from."""

    model: Model
    file: ModelFile
    path: Path | None  # None for a built-in task's own robot.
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
    policy: OwnPolicy | None = None

    def __getstate__(self) -> dict[str, object]:
        """Configs go to other processes, and a task may hold lambdas, which pickle refuses."""
        return vars(self) | {"task": cloudpickle.dumps(self.task)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, task=cloudpickle.loads(state["task"]))

    def with_network(self, network: ActuatorNetwork, path: Path) -> "Config":
        simulation = self.require_simulation("a learned actuator")
        model = simulation.model.with_network(network)
        return replace(self, simulation=replace(simulation, model=model, network_path=path))

    @property
    def custom_names(self) -> list[str]:
        """The parameters that only the user's own trainer applies."""
        return [name for name in self.space.names if name.startswith(CUSTOM)]

    def require_simulation(self, purpose: str) -> Simulation:
        if self.simulation is None:
            raise InputError(
                f"{self.source}: {purpose} needs a robot. Add robot.urdf or robot.mjcf."
            )
        return self.simulation

    def require_model(self, purpose: str) -> Model:
        return self.require_simulation(purpose).model

    def require_rig(self, purpose: str) -> Rig:
        return self.require_model(purpose).rig

    def require_built_in_training(self, purpose: str) -> None:
        self.require_task(purpose)
        if own := ["the policy"] * (self.policy is not None) + self.custom_names:
            raise InputError(
                f"{self.source}: {purpose} trains in adr's own simulation, and {join_names(own)} "
                "is for your own trainer. Use adr serve."
            )

    def require_task(self, purpose: str) -> tuple[Task, Simulation]:
        if self.task is None:
            raise InputError(
                f"{self.source}: {purpose} needs a task, such as task: pendulum. "
                "To train with your own code, use adr serve."
            )
        return self.task, self.require_simulation(purpose)


def load_config(source: str | os.PathLike[str]) -> Config:
    """Load a YAML file or a built-in task's name. Raises `InputError` if anything is wrong."""
    path = Path(source)
    if str(source) in BUILT_INS and not path.is_file():
        return _resolve(Document(task=str(source)), path)
    if not path.exists():
        choices = suggest(str(source), BUILT_INS, "Built-in tasks")
        raise InputError(f"{source}: no such file or built-in task. {choices}")
    return parse_config(decode_text(read_file(path, _MAX_MEBIBYTES)), path)


def parse_config(text: str, path: Path) -> Config:
    """Load YAML as if it were the content of the file at `path`."""
    with error_prefix(str(path)):
        return _resolve(parse_document(text), path)


def _resolve(document: Document, path: Path) -> Config:
    strategy = document.adaptation.strategy
    actuator = document.robot.actuator if document.robot else None
    modules = plugins.local_modules(filter(None, (document.task, strategy, actuator)), path.parent)
    with error_prefix("adaptation.strategy"):
        plugins.check_name(strategy, STRATEGIES, "strategy")
        if strategy not in STRATEGIES:
            plugins.load(strategy)
    if document.locomotion is not None and document.task != "locomotion":
        raise InputError("locomotion: this section does nothing without task: locomotion.")
    simulation = task = rig = None
    if document.robot is None and document.task is None:
        space, _ = resolve_parameters(document.parameters or {}, rig=None)
        if not space:
            raise InputError("the config has no task, robot or parameters. Try task: pendulum.")
    else:
        simulation, task = _resolve_robot(document, path.parent)
        space, rig = simulation.model.space, simulation.model.rig
    policy = None
    if document.policy is not None:
        if task is None or rig is None:
            raise InputError("policy: it needs a task, which says how episodes start and succeed.")
        with error_prefix("policy"):
            policy, task = resolve_policy(document.policy, task, rig, path.parent)
    with error_prefix("columns"):
        check_mapping(document.columns, channels_of(rig, space))
    return Config(
        source=str(path),
        name=document.name or path.stem,
        seed=document.seed,
        space=space,
        adaptation=document.adaptation,
        columns=document.columns,
        simulation=simulation,
        task_name=document.task,
        task=task,
        local_modules=modules,
        tracking_uri=document.tracking_uri,
        policy=policy,
    )


def _resolve_robot(document: Document, folder: Path) -> tuple[Simulation, Task | None]:
    if document.task is not None:
        with error_prefix("task"):
            plugins.check_name(document.task, BUILT_INS, "task")
    built_in = BUILT_INS.get(document.task or "")
    section = document.robot or RobotSection()
    model_format: ModelFormat = "urdf" if section.mjcf is None else "mjcf"
    if (name := getattr(section, model_format)) is None and built_in is None:
        raise InputError("robot.urdf: missing. Give it or robot.mjcf, relative to this file.")
    user_path = None if name is None else folder / Path(name).expanduser()
    with error_prefix(f"robot.{model_format}"):
        file = read_model(user_path or BUILT_INS[str(document.task)].URDF, model_format)
    with error_prefix("robot.locked"):
        robot = lock(file.robot, section.locked)
    task = _make_task(document, robot)
    rig = resolve_rig(section, robot, setup_of(task))
    network_path = None
    if section.network is not None:
        network_path = folder / Path(section.network).expanduser()
        with error_prefix("robot.network"):
            rig = replace(rig, network=read_network(network_path, rig))

    sections = document.parameters
    if sections is None and built_in is not None:
        sections = validate({"parameters": built_in.default_parameters(robot)}).parameters
    model = Model(rig, *resolve_parameters(sections or {}, rig))
    if errors := unmet_needs(model):
        raise InputError("\n".join(errors))
    with error_prefix("robot.engine"):
        check_engine(model)
    path = user_path and user_path.resolve()
    return Simulation(model, file, path, section.actuator, network_path), task


def _make_task(document: Document, robot: Robot) -> Task | None:
    if document.task == "locomotion":
        settings = document.locomotion.model_dump() if document.locomotion else {}
        with error_prefix("locomotion"):
            return Locomotion(robot, Settings(**settings))
    with error_prefix("task"):
        if document.task is None:
            return None
        return make_task(document.task, robot, optional=replaced_methods(document.policy))


def read_network(path: Path, rig: Rig) -> ActuatorNetwork:
    """Read a learned actuator, which must be for the joints of this rig."""
    content = read_file(path)
    with error_prefix(str(path)):
        return unpack_network(content, rig.robot.joint_names)

"""Packages a run's network with all that a robot needs to use it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from adr.config import Config
from adr.config.channels import logged_joints
from adr.config.policy import observation_size
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.policy.formulas import Formulas
from adr.policy.network import PolicyNetwork
from adr.policy.onnx_network import OnnxNetwork
from adr.policy.robot_policy import ACTION_CONTROL, JOINT_READINGS, Manifest, pack_policy
from adr.policy.tracing import formulas_of, symbolic_input
from adr.sim.model import catalogue
from adr.sim.model.names import gains_of
from adr.tasks.task import Senses, Task

_CHECKS = 50


@dataclass(frozen=True)
class PackagedPolicy:
    """A trained network with its manifest."""

    manifest: Manifest
    network: PolicyNetwork | OnnxNetwork
    tracing_error: str  # Why the task's `observe` and `command` are left out, if they are

    def npz(self) -> bytes:
        return pack_policy(self.manifest, self.network)


def package_policy(checkpoint: Mapping[str, Array], config: Config) -> PackagedPolicy:
    network = PolicyNetwork.from_checkpoint(checkpoint)
    return _package(network, int(checkpoint["features/count"]), config)


def package_latest(config: Config, checkpoint: Callable[[], Mapping[str, Array]]) -> PackagedPolicy:
    """Package the config's own policy, of unknown steps, or else the checkpoint's."""
    if config.policy is None:
        return package_policy(checkpoint(), config)
    return _package(config.policy.load(), 0, config)


def _package(network: PolicyNetwork | OnnxNetwork, steps: int, config: Config) -> PackagedPolicy:
    task, simulation = config.require_task("a policy")
    model, rig = simulation.model, simulation.model.rig
    joints = rig.robot.movable_joints
    sizes = dict.fromkeys(JOINT_READINGS, len(joints))
    sizes |= {f"sensor_{name}": len(axes) for name, axes in rig.sensors.items()}
    sizes["goal"] = np.size(task.start(np.random.default_rng(0)).goal)
    sizes["base_velocity"] = 3
    tracing_error = ""
    try:
        observe, command = _trace(task, sizes | {"time": 1, "action": network.action_size})
    except Exception as error:  # A user's code may fail on symbols in any way.
        tracing_error = str(error) or repr(error)
        sizes = {"observation": observation_size(task, rig)}
        observe = formulas_of(symbolic_input("observation", sizes["observation"]))
        command = formulas_of(symbolic_input("action", network.action_size))
    used_inputs = observe.inputs | command.inputs
    quantities = (*gains_of(rig), *catalogue.user_actuator_quantities(rig))
    gains = {quantity.key: model.nominal(quantity).tolist() for quantity in quantities}
    manifest = Manifest(
        experiment=config.name,
        task=str(config.task_name),
        steps=steps,
        joints=[joint.name for joint in joints],
        units=[joint.unit for joint in logged_joints(rig)],
        control=ACTION_CONTROL if tracing_error else rig.control,
        control_period=model.nominal(catalogue.PERIOD).item(),
        kp=gains.get(catalogue.KP.key, [0.0] * len(joints)),
        kd=gains.get(catalogue.KD.key, [0.0] * len(joints)),
        inputs={name: size for name, size in sizes.items() if name in used_inputs},
        history=network.history,
        observe=observe,
        command=command,
        image=[*rig.camera.size, 3] if rig.camera else None,
    )
    return PackagedPolicy(manifest, network, tracing_error)


def _trace(task: Task, sizes: Mapping[str, int]) -> tuple[Formulas, Formulas]:
    """Return the formulas of `observe` and `command`, once they agree with the task on numbers."""
    symbols = {name: symbolic_input(name, size) for name, size in sizes.items()}
    observe, command = map(formulas_of, _call_task(task, symbols))
    rng = np.random.default_rng(0)
    for scale in np.geomspace(0.01, 10, _CHECKS):
        inputs = {name: scale * rng.normal(size=size) for name, size in sizes.items()}
        inputs["time"] = rng.uniform(0, task.duration, 1)
        inputs["action"] = np.clip(inputs["action"], -1, 1)
        with np.errstate(all="ignore"):
            outputs = _call_task(task, {name: row[None].copy() for name, row in inputs.items()})
        for formulas, expected in zip((observe, command), outputs, strict=True):
            if not np.allclose(formulas(inputs), expected[0], 1e-7, 1e-7, equal_nan=True):
                raise InputError("its results depend on more than the readings")
    return observe, command


def _call_task(task: Task, inputs: Mapping[str, Array]) -> tuple[Array, Array]:
    sensor_names = [name for name in inputs if name.startswith("sensor_")]
    sensors = {name.removeprefix("sensor_"): inputs[name] for name in sensor_names}
    time = inputs["time"][:, 0]
    senses = Senses(
        inputs["position"],
        inputs["velocity"],
        sensors,
        time,
        inputs["goal"],
        inputs["base_velocity"],
    )
    return task.observe(senses), task.command(inputs["action"], senses)

"""Gives a run's network all that a robot needs to use it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from adr.config import Config
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.policy.formulas import Formulas
from adr.policy.network import PolicyNetwork
from adr.policy.robot_policy import BARE, BY_JOINT, Manifest, pack_policy
from adr.policy.runner import HISTORY_LENGTH
from adr.policy.tracing import formulas_of, unknown
from adr.sim.model import catalogue
from adr.sim.model.names import gains_of
from adr.tasks.task import Senses, Task

_COMPARISONS = 50


@dataclass(frozen=True)
class PackagedPolicy:
    manifest: Manifest
    network: PolicyNetwork
    why_bare: str
    """What kept the task's formulas out, if anything did."""

    def npz(self) -> bytes:
        return pack_policy(self.manifest, self.network)


def package_policy(checkpoint: Mapping[str, Array], config: Config) -> PackagedPolicy:
    """Return the policy of a trained checkpoint, as a robot runs it."""
    network = PolicyNetwork.from_checkpoint(checkpoint)
    task, simulation = config.require_task("a policy")
    model, rig = simulation.model, simulation.model.rig
    joints, actions = rig.robot.movable_joints, len(network.log_std)
    sizes = {
        **dict.fromkeys(BY_JOINT, len(joints)),
        **{f"sensor_{name}": len(axes) for name, axes in rig.sensors.items()},
        "goal": np.size(task.start(np.random.default_rng(0)).goal),
    }
    control: str = rig.control
    try:
        observe, command = _traced(task, sizes | {"time": 1, "action": actions})
        why_bare = ""
    except Exception as error:  # A user's code may fail on terms in any way.
        why_bare, control = str(error) or repr(error), BARE
        sizes = {"observation": len(network.feature_mean) // HISTORY_LENGTH - actions}
        observe = formulas_of(unknown("observation", sizes["observation"]))
        command = formulas_of(unknown("action", actions))
    settable = (*gains_of(rig), *catalogue.own_quantities(rig))
    gains = {gain.key: model.nominal(gain).tolist() for gain in settable}
    unused = [0.0] * len(joints)
    manifest = Manifest(
        experiment=config.name,
        task=str(config.task_name),
        steps=int(checkpoint["features/count"]),
        joints=[joint.name for joint in joints],
        units=["rad" if joint.kind == "revolute" else "m" for joint in joints],
        control=control,
        control_period=model.nominal(catalogue.PERIOD).item(),
        kp=gains.get(catalogue.KP.key, unused),
        kd=gains.get(catalogue.KD.key, unused),
        inputs={
            name: size for name, size in sizes.items() if name in observe.inputs | command.inputs
        },
        history=HISTORY_LENGTH,
        observe=observe,
        command=command,
        image=[*rig.camera.size, 3] if rig.camera else None,
    )
    return PackagedPolicy(manifest, network, why_bare)


def _traced(task: Task, sizes: Mapping[str, int]) -> tuple[Formulas, Formulas]:
    """Return the formulas of `observe` and `command`, once they agree with the task on numbers."""
    terms = {name: unknown(name, size) for name, size in sizes.items()}
    observe, command = map(formulas_of, _answers(task, terms))
    rng = np.random.default_rng(0)
    for scale in np.geomspace(0.01, 10, _COMPARISONS):
        numbers = {name: scale * rng.normal(size=size) for name, size in sizes.items()}
        numbers["time"] = rng.uniform(0, task.duration, 1)
        numbers["action"] = np.clip(numbers["action"], -1, 1)
        with np.errstate(all="ignore"):
            wanted = _answers(task, {name: each[None].copy() for name, each in numbers.items()})
        for formulas, answer in zip((observe, command), wanted, strict=True):
            if not np.allclose(formulas(numbers), answer[0], 1e-7, 1e-7, equal_nan=True):
                raise InputError("its results depend on more than the readings")
    return observe, command


def _answers(task: Task, inputs: Mapping[str, Array]) -> tuple[Array, Array]:
    sensors = {
        name.removeprefix("sensor_"): each
        for name, each in inputs.items()
        if name.startswith("sensor_")
    }
    time = inputs["time"][:, 0]
    senses = Senses(inputs["position"], inputs["velocity"], sensors, time, inputs["goal"])
    return task.observe(senses), task.command(inputs["action"], senses)

"""Sensors or dynamics: tries a policy with each half of what the logs showed of the robot."""

from collections.abc import Mapping

import numpy as np

from adr.config import Config
from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.diagnosis.checks.divergence import Parting
from adr.diagnosis.diagnose import Diagnosis
from adr.diagnosis.findings import Cell, Check
from adr.policy.network import PolicyNetwork
from adr.policy.runner import PolicyRunner
from adr.rl.evaluation import Score, score
from adr.sim.model.catalogue import CATALOGUE
from adr.sim.model.physics import Model
from adr.tasks.checked import CheckedTask
from adr.tasks.starts import stack_starts
from adr.tasks.task import Senses

NAME = "Sensors or dynamics"
_EPISODES = 128
_HARM = 0.1
"""The loss of success that is worth naming."""


def check_policy(config: Config, diagnosis: Diagnosis, policy: PolicyNetwork | None) -> Check:
    if policy is None or config.task is None:
        return Check(NAME, lacks="There is no policy. Give a trained run's directory as CONFIG.")
    rig = config.require_simulation("a rehearsal").model.rig
    sensors = {name: v for name, v in diagnosis.real.items() if name.startswith("sensor.")}
    clean = {
        quantity.name(part): default
        for quantity in CATALOGUE
        for part, default in quantity.defaults(rig).items()
        if quantity.kind == "sensor"
    }
    trials = {
        "as assumed": {},
        "the real sensors on the assumed dynamics": sensors,
        "clean sensors on the real dynamics": {**diagnosis.real, **clean},
        "the real sensors on the real dynamics": diagnosis.real,
    }
    scores = [success(config, diagnosis, values, policy) for values in trials.values()]
    rows: list[dict[str, Cell]] = [
        {
            "Measure": f"success, {name}",
            "Value": each.success_rate,
            "Low": each.low,
            "High": each.high,
        }
        for name, each in zip(trials, scores, strict=True)
    ]
    lacks = "Actions were not compared: the task reads sensors that are not replayed."
    if not (rig.sensors or rig.camera):
        rows, lacks = rows + _actions(config, diagnosis, policy), ""
    return Check(NAME, _verdict(*(each.success_rate for each in scores)), rows, lacks)


def success(
    config: Config, diagnosis: Diagnosis, values: Mapping[str, float], policy: PolicyNetwork
) -> Score:
    """Score a policy on the robot as assumed, but for these values."""
    task, simulation = config.require_task("a rehearsal")
    model = Model(simulation.model.rig, Space([]), {**diagnosis.robot.assumed, **values})
    return score(task, model, policy, "pybullet", _EPISODES, config.seed)


def _verdict(assumed: float, sensors: float, dynamics: float, both: float) -> str:
    rates = {"sensors": sensors, "dynamics": dynamics}
    blamed = " and the ".join(name for name, rate in rates.items() if rate < assumed - _HARM)
    fall = f"Success goes from {assumed:.0%} to {both:.0%} on the robot as found"
    if blamed:
        return f"{fall}. The {blamed} harm the policy{', each alone' if ' ' in blamed else ''}."
    if both < assumed - _HARM:
        return f"{fall}. Only its sensors and its dynamics together harm the policy."
    return f"{fall}, so neither its sensors nor its dynamics harm the policy."


def _actions(config: Config, diagnosis: Diagnosis, policy: PolicyNetwork) -> list[dict[str, Cell]]:
    """Show the policy the recorded stream, and the simulation's under the same commands."""
    parting, robot = diagnosis.partings[0], diagnosis.robot
    # Once they have parted, the policy is right to act otherwise.
    end = max(parting.mended_moment or parting.time[-1], parting.time[0] + 1)
    period = config.require_simulation("a rehearsal").model.rig.control_period
    time = np.arange(parting.time[0], min(end, parting.time[-1]), period)
    log = next(log for log in robot.logs if log.name == parting.log)
    (real, speed), simulated = (
        _stream(parting, path, time) for path in (parting.real, parting.mended)
    )
    for column, joint in enumerate(robot.joints):
        if (logged := log.channel_at(f"{joint.name}.velocity", time)) is not None:
            speed[:, column] = logged
    actions = _acted(config, policy, time - time[0], *np.stack([(real, speed), simulated], axis=2))
    chatter = np.sqrt(np.mean(np.diff(actions, axis=0) ** 2, axis=(0, 2)))
    figures = {
        "RMS difference of the actions, recorded less simulated": np.sqrt(
            np.mean(np.diff(actions, axis=1) ** 2)
        ),
        "RMS change from one action to the next, recorded": chatter[0],
        "RMS change from one action to the next, simulated": chatter[1],
    }
    return [
        {"Measure": name, "Value": float(v), "Low": None, "High": None}
        for name, v in figures.items()
    ]


def _stream(parting: Parting, path: Array, time: Array) -> tuple[Array, Array]:
    position = np.transpose([np.interp(time, parting.time, each) for each in path.T])
    return position, np.gradient(position, time, axis=0)


def _acted(
    config: Config, policy: PolicyNetwork, time: Array, position: Array, velocity: Array
) -> Array:
    """The readings are shaped (steps, streams, joints), and the actions likewise."""
    task, simulation = config.require_task("a rehearsal")
    streams, rules = position.shape[1], CheckedTask(task)
    start = task.start(np.random.default_rng(config.seed))
    goal = stack_starts([start] * streams, simulation.model.rig)[2]
    runner = PolicyRunner(len(policy.log_std))
    actions = []
    for now, angles, speeds in zip(time, position, velocity, strict=True):
        runner.observe(rules.observe(Senses(angles, speeds, {}, np.full(streams, now), goal)))
        actions.append(runner.act(policy))
    return np.array(actions)

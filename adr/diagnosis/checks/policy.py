"""Tells whether sensors or dynamics harm a policy, by simulating each as the logs showed it."""

from collections.abc import Mapping, Sequence

import numpy as np

from adr.config import Config
from adr.core.parameters import Space
from adr.diagnosis.case import LoggedRobot
from adr.diagnosis.findings import Check, Divergence, Row
from adr.policy.network import Network
from adr.policy.runner import PolicyRunner
from adr.rl.evaluation import Score, score
from adr.sim.model.catalogue import CATALOGUE
from adr.sim.model.physics import Model
from adr.sysid.smoothing import interpolate
from adr.tasks.checked import CheckedTask
from adr.tasks.starts import stack_starts
from adr.tasks.task import Senses

_NAME = "Sensors or dynamics"
_EPISODES = 128
_MIN_HARM = 0.1  # The loss of success that is worth naming.


def check_policy(
    config: Config,
    policy: Network | None,
    robot: LoggedRobot,
    real: Mapping[str, float],
    divergences: Sequence[Divergence],
) -> Check:
    """Score a policy with parts of the `real` values in place of the assumed ones."""
    if policy is None or config.task is None:
        return Check(_NAME, lacks="There is no policy. Give a trained run's directory as CONFIG.")
    real_sensors = {name: value for name, value in real.items() if name.startswith("sensor.")}
    clean_sensors = {
        quantity.name(part): default
        for quantity in CATALOGUE
        for part, default in quantity.defaults(robot.rig).items()
        if quantity.kind == "sensor"
    }
    trials = {
        "as assumed": {},
        "the real sensors on the assumed dynamics": real_sensors,
        "clean sensors on the real dynamics": {**real, **clean_sensors},
        "the real sensors on the real dynamics": real,
    }
    rows, rates = [], []
    for name, values in trials.items():
        result = score_policy(config, {**robot.assumed, **values}, policy)
        rates.append(result.success_rate)
        rows.append(_row(f"success, {name}", result.success_rate, result.low, result.high))
    if robot.rig.sensors or robot.rig.camera:
        lacks = "Actions were not compared: the task reads sensors that are not replayed."
        return Check(_NAME, _verdict(*rates), rows, lacks)
    rows += _compare_actions(config, robot, divergences[0], policy)
    return Check(_NAME, _verdict(*rates), rows)


def score_policy(config: Config, values: Mapping[str, float], policy: Network) -> Score:
    """Score a policy on the robot whose quantities have these values."""
    _, simulation = config.require_task("scoring a policy")
    model = Model(simulation.model.rig, Space([]), values)
    return score(config, model, policy, model.rig.engine, _EPISODES, config.seed)


def _row(measure: str, value: float, low: float | None = None, high: float | None = None) -> Row:
    return {"Measure": measure, "Value": float(value), "Low": low, "High": high}


def _verdict(assumed: float, sensors: float, dynamics: float, both: float) -> str:
    rates = {"sensors": sensors, "dynamics": dynamics}
    harmful = [name for name, rate in rates.items() if rate < assumed - _MIN_HARM]
    change = f"Success goes from {assumed:.0%} to {both:.0%} on the robot as found"
    if len(harmful) == 2:
        return f"{change}. The sensors and the dynamics harm the policy, each alone."
    if harmful:
        return f"{change}. The {harmful[0]} harm the policy."
    if both < assumed - _MIN_HARM:
        return f"{change}. Only its sensors and its dynamics together harm the policy."
    return f"{change}, so neither its sensors nor its dynamics harm the policy."


def _compare_actions(
    config: Config, robot: LoggedRobot, replay: Divergence, policy: Network
) -> list[Row]:
    """Show the policy the recorded readings, and the simulation's under the same commands."""
    # Once the two have diverged, the policy is right to act otherwise.
    end = max(replay.corrected_moment or replay.time[-1], replay.time[0] + 1)
    time = np.arange(replay.time[0], min(end, replay.time[-1]), robot.rig.control_period)
    paths = [interpolate(time, replay.time, path) for path in (replay.real, replay.corrected)]
    positions = np.stack(paths, axis=1)  # Shaped (steps, recorded and simulated, joints).
    velocities = np.gradient(positions, time, axis=0)
    log = next(log for log in robot.logs if log.name == replay.log)
    for column, joint in enumerate(robot.joints):
        if (logged := log.channel_at(f"{joint.name}.velocity", time)) is not None:
            velocities[:, 0, column] = logged

    task, _ = config.require_task("scoring a policy")
    observe = CheckedTask(task).observe
    start = task.start(np.random.default_rng(config.seed))
    goals = stack_starts([start, start], robot.rig).goals
    runner = PolicyRunner(policy.action_size, policy.history)
    actions = []
    for step, elapsed in enumerate(time - time[0]):
        senses = Senses(positions[step], velocities[step], {}, np.full(2, elapsed), goals)
        runner.observe(observe(senses))
        actions.append(runner.act(policy))
    difference = np.sqrt(np.mean(np.diff(actions, axis=1) ** 2))
    recorded, simulated = np.sqrt(np.mean(np.diff(actions, axis=0) ** 2, axis=(0, 2)))
    return [
        _row("RMS difference of the actions, recorded less simulated", difference),
        _row("RMS change from one action to the next, recorded", recorded),
        _row("RMS change from one action to the next, simulated", simulated),
    ]

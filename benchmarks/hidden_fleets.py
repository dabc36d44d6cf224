"""Fleets that no trainer sees, on tasks whose limits no policy masters."""

import os
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from hard_tasks import LIMITS
from scipy.stats import qmc
from transfer_methods import set_ranges

import adr
from adr.config import Config, config_document, dump_config, parse_config
from adr.policy.network import PolicyNetwork
from adr.rl.sampler import run_episodes
from adr.robot import commands, program
from adr.robot.stand_in import StandIn, hidden_model
from adr.tasks.environment import Environment

ROBOTS, MEASURED, EPISODES = 8, 4, 64  # Of a fleet, and of each of its robots
SPREAD = 0.04  # The standard deviation between robots, as a share of the limits
_SWEEP_SECONDS, _ROLLOUTS = 30, 4
_CUBE, _SEED = 8, 1


@dataclass(frozen=True)
class HardTask:
    """A config, its budget, and where its fleets are."""

    document: dict
    steps: int
    fleets: int
    engine: str  # Of the hidden robots
    reach: float  # How far from the nominal values toward the limits a fleet may be
    logs: str  # "sweep" or "rollouts"
    weighed: tuple[str, ...] = ()  # What no log shows, and a scale does


_GO2 = {
    "task": "locomotion",
    "robot": {"mjcf": str(Path(os.environ.get("ADR_HARDWARE_LOGS", ""), "go2/go2.xml"))},
    "parameters": {
        "link.base.payload": {"limits": [-2, 25]},
        "link.*_calf.friction": {"limits": [0.02, 1.5], "shared": True},
        "actuator.*.gain": {"limits": [0.3, 1.5], "shared": True},
        "actuator.*.delay": {"limits": [0, 0.15], "shared": True},
    },
}
TASKS = {
    "pendulum": HardTask(
        {"task": "pendulum", "parameters": LIMITS["pendulum"]},
        1_000_000,
        5,
        "mujoco",
        1,
        "sweep",
    ),
    "push": HardTask(
        {"task": "push", "parameters": LIMITS["push"]},
        1_500_000,
        2,
        "mujoco",
        0.5,
        "sweep",
        ("link.block.mass",),
    ),
    "locomotion": HardTask(_GO2, 4_000_000, 2, "pybullet", 0.7, "rollouts"),
}


def make_config(
    task: str, seed: int, at: dict | None = None, width: float | None = None, **adaptation
) -> Config:
    document = config_document(parse_config(dump_config(TASKS[task].document), Path(task)), None)
    document["robot"] = TASKS[task].document.get("robot")
    set_ranges(document, at, width)
    document |= {"seed": seed, "adaptation": adaptation}
    return parse_config(dump_config(document), Path(task))


@dataclass(frozen=True)
class HiddenFleet:
    """Some robots of one make, which differ a little from each other."""

    task: str
    number: int

    @cached_property
    def config(self) -> Config:
        return make_config(self.task, 0)

    @cached_property
    def center(self) -> np.ndarray:
        """Each eight fleets are a Latin hypercube."""
        space, (cube, row) = self.config.space, divmod(self.number, _CUBE)
        sampler = qmc.LatinHypercube(len(space), rng=np.random.default_rng([_SEED, cube]))
        drawn = space.from_unit(sampler.random(_CUBE)[row])
        return space.nominal + TASKS[self.task].reach * (drawn - space.nominal)

    @cached_property
    def robots(self) -> list[dict[str, float]]:
        space, rng = self.config.space, np.random.default_rng([_SEED, self.number])
        values = rng.normal(self.center, SPREAD * space.span, (ROBOTS, len(space)))
        return [space.named(row) for row in np.clip(values, space.lower, space.upper)]

    def measure(
        self, controller: adr.Controller, folder: Path, policy: adr.RobotPolicy | None = None
    ) -> None:
        """The first robots each send their logs as `adr robot` would, and what was weighed."""
        task, rng = TASKS[self.task], np.random.default_rng(self.number)
        for index, values in enumerate(self.robots[:MEASURED]):
            outbox = adr.Outbox(folder / str(index), robot=f"robot-{index}")
            hardware = StandIn(self.config, values, 1000 * self.number + index, task.engine)
            if task.logs == "sweep":
                program.record(hardware, commands.sweep(self.config, _SWEEP_SECONDS), outbox)
            else:
                program.try_policy(hardware, policy, _ROLLOUTS, outbox, logged=True)
            for name in task.weighed:
                stderr = 0.02 * values[name]
                outbox.submit_value(name, rng.normal(values[name], stderr), stderr=stderr)
            for receipt in outbox.send(controller):
                controller.wait(receipt.id)

    def success(self, policy: PolicyNetwork, robots: list[dict] | None = None) -> list[float]:
        """Return the rate on each robot. It is the stand-in, many at a time."""
        seeds = np.random.default_rng([_SEED, self.number]).integers(2**32, size=EPISODES).tolist()
        rates = []
        for values in robots or self.robots:
            model, engine = hidden_model(self.config, values), TASKS[self.task].engine
            with closing(Environment(self.config.task, model, EPISODES, engine)) as environment:
                outcomes = run_episodes(environment, policy, np.empty((EPISODES, 0)), seeds)
            rates.append(float(outcomes.mean()))
        return rates

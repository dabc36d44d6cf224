"""Tasks with limits so wide that no policy masters them, and one run of a strategy on each."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import hopper
import numpy as np
import swing_up

import adr
from adr.config import Config, dump_config, parse_config
from adr.core.episodes import AssignmentArrays
from adr.policy.network import PolicyNetwork
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.learner_config import LearnerConfig
from adr.rl.sampler import Sampler, run_episodes
from adr.rl.training import STEPS_PER_UPDATE, Trainer, TrainingOptions

STEPS = 1_500_000
EPISODES = 1024
LIMITS = {
    "pendulum": {
        "link.arm.mass": {"limits": [0.1, 3]},
        "joint.hinge.friction": {"limits": [0, 1]},
        "joint.hinge.damping": {"limits": [0, 0.6]},
        "joint.hinge.armature": {"limits": [0, 0.5]},
        "actuator.hinge.delay": {"limits": [0, 0.3]},
        "actuator.hinge.gain": {"limits": [0.3, 3]},
        "actuator.hinge.lag": {"limits": [0, 0.2]},
        "sensor.hinge.noise": {"limits": [0, 0.3]},
    },
    "cartpole": {
        "link.cart.mass": {"limits": [0.3, 4]},
        "link.pole.mass": {"limits": [0.05, 1]},
        "joint.slider.friction": {"limits": [0, 6]},
        "joint.hinge.friction": {"limits": [0, 0.05]},
        "actuator.slider.gain": {"limits": [0.4, 2.5]},
        "actuator.slider.delay": {"limits": [0, 0.15]},
        "actuator.slider.lag": {"limits": [0, 0.1]},
        "sensor.hinge.noise": {"limits": [0, 0.1]},
    },
    "push": {
        "link.block.mass": {"limits": [0.05, 8]},
        "link.block.friction": {"limits": [0.05, 1.5]},
        "link.block.com_x": {"limits": [-0.025, 0.025]},
        "actuator.*.kp": {"limits": [5, 120], "shared": True},
        "actuator.*.delay": {"limits": [0, 0.4], "shared": True},
        "sensor.block_*.noise": {"limits": [0, 0.03], "shared": True},
    },
    "swing-up": swing_up.PARAMETERS,
    "hopper": hopper.PARAMETERS,
}


@dataclass(frozen=True)
class Result:
    """The exported policy's success on uniform draws, and what the status said of it."""

    in_limits: float
    in_ranges: float
    shown: float


class WithoutEvaluations(adr.Controller):
    """A rival at its strongest: every step trains, and every episode moves the ranges."""

    def assign_arrays(self, count: int) -> AssignmentArrays:
        return replace(super().assign_arrays(count), evaluation=np.zeros(count, bool))

    def report(self, results: Iterable[adr.EpisodeResult]) -> int:
        return super().report(replace(result, explored=False) for result in results)


def make_config(task: str, adaptation: dict, seed: int) -> Config:
    """The strategy `fixed` gets the whole limits."""
    parameters = {name: dict(section) for name, section in LIMITS[task].items()}
    for section in parameters.values() if adaptation.get("strategy") == "fixed" else ():
        section["range"] = list(section["limits"])
    document = {"seed": seed, "parameters": parameters, "adaptation": dict(adaptation)}
    if task == "swing-up":
        document["adaptation"]["success_return"] = swing_up.SUCCESS_RETURN
    elif task == "hopper":
        document |= {"task": "hopper:Hopper", "robot": {"mjcf": str(hopper.MJCF)}}
        document["adaptation"]["success_return"] = hopper.SUCCESS_RETURN
    else:
        document["task"] = task
    return parse_config(dump_config(document), Path(__file__).with_name(task))


def environment_of(config: Config):
    if config.task_name is None:
        return swing_up.SwingUp(ROBOTS_PER_WORKER)
    return make_environment(config, ROBOTS_PER_WORKER)


def make_sampler(config: Config, seed: Sequence[int]) -> Sampler:
    return Sampler(environment_of(config), config.space, seed)


def success_between(config: Config, policy: PolicyNetwork, low: list, high: list) -> float:
    space = config.space
    points = np.random.default_rng(0).uniform(*space.to_unit([low, high]), (EPISODES, len(space)))
    values, batches = space.from_unit(points), np.arange(EPISODES).reshape(-1, ROBOTS_PER_WORKER)
    with closing(environment_of(config)) as environment:
        outcomes = [run_episodes(environment, policy, values[rows], rows) for rows in batches]
    return float(np.mean(outcomes))


def trial(task: str, adaptation: dict, seed: int) -> Result:
    config = make_config(task, adaptation, seed)
    learner = LearnerConfig(swing_up.PERIOD, seed) if task == "swing-up" else None
    options = TrainingOptions(learner, make_sampler=make_sampler)
    is_rival = config.adaptation.strategy != "adaptive"
    with (WithoutEvaluations if is_rival else adr.Controller)(config) as controller:
        with closing(Trainer(config, controller, {}, options)) as trainer:
            trainer.run(lambda: trainer.updates < STEPS // STEPS_PER_UPDATE)
        status, policy = controller.status(), trainer.learner.policies().policy
    low, high = zip(*((row.low, row.high) for row in status.parameters.values()), strict=True)
    in_limits = success_between(config, policy, config.space.lower, config.space.upper)
    return Result(in_limits, success_between(config, policy, low, high), status.success_rate)

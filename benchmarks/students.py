"""A student beside its teacher, PPO, and PPO without a history, over wide ranges at equal steps.

python benchmarks/students.py [SEED...]
"""

import os
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

os.environ.update(OMP_NUM_THREADS="1", NPROC="1")  # A process for each core, so a thread for each.

import numpy as np

import adr
from adr.config import Config, dump_config, parse_config
from adr.policy.network import HISTORY_LENGTH, PolicyNetwork
from adr.policy.runner import PolicyRunner
from adr.rl import sampler
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.learner_config import learner_config_for
from adr.rl.training import STEPS_PER_UPDATE, Trainer, TrainingOptions

STEPS, BATCHES = 1_500_000, 8
WIDE = {
    "pendulum": {
        "link.arm.mass": [0.2, 1.1],
        "joint.hinge.friction": [0, 0.3],
        "joint.hinge.damping": [0, 0.12],
        "joint.hinge.armature": [0, 0.08],
        "actuator.hinge.gain": [0.7, 1.4],
        "actuator.hinge.delay": [0, 0.12],
        "sensor.hinge.noise": [0, 0.08],
        "sensor.hinge.velocity_noise": [0, 0.5],
    },
    "cartpole": {
        "link.cart.mass": [0.5, 2.0],
        "link.pole.mass": [0.1, 0.4],
        "joint.slider.friction": [0, 2],
        "joint.hinge.friction": [0, 0.01],
        "actuator.slider.gain": [0.7, 1.4],
        "actuator.slider.delay": [0, 0.08],
        "sensor.hinge.noise": [0, 0.05],
        "sensor.hinge.velocity_noise": [0, 0.5],
    },
}
LEARNERS = {
    "PPO without a history": ("ppo", 1),
    "PPO": ("ppo", HISTORY_LENGTH),
    "The student": ("student", HISTORY_LENGTH),
}


def success(config: Config, policy: PolicyNetwork, history: int, privileged: bool) -> float:
    rng, everyone, outcomes = np.random.default_rng(0), np.arange(ROBOTS_PER_WORKER), []
    with closing(make_environment(config, len(everyone))) as environment:
        for _ in range(BATCHES):
            unit = rng.random((len(everyone), len(config.space)))
            seeds = rng.integers(2**32, size=len(everyone)).tolist()
            values = config.space.from_unit(unit)
            observation, state = environment.reset(everyone, values, seeds)
            runner = PolicyRunner(environment.action_size, history)
            runner.observe(observation)
            done, succeeded = np.zeros((2, len(everyone)), dtype=bool)
            while not done.all():
                inputs = runner.features()
                if privileged:
                    inputs = np.hstack([inputs, state, unit])
                step = environment.step(runner.record_action(policy.mean(inputs)))
                runner.observe(step.observation)
                state = step.state
                succeeded |= step.success & ~done
                done |= step.done
                # Such a robot would tumble on, and might diverge.
                if len(terminated := np.flatnonzero(step.terminated)):
                    environment.reset(terminated, values[terminated], [0] * len(terminated))
            outcomes.append(succeeded)
    return float(np.mean(outcomes))


def trial(task: str, name: str, seed: int) -> dict[str, float]:
    method, history = LEARNERS[name]
    parameters = {name: {"limits": ends, "range": ends} for name, ends in WIDE[task].items()}
    document = {"task": task, "seed": seed, "adaptation": {"strategy": "fixed"}}
    config = parse_config(dump_config(document | {"parameters": parameters}), Path("wide"))
    options = TrainingOptions(learner_config_for(config, {}, method))
    with (
        adr.Controller(config) as controller,
        mock.patch.object(sampler, "PolicyRunner", partial(PolicyRunner, history_length=history)),
        closing(Trainer(config, controller, {}, options)) as trainer,
    ):
        trainer.run(lambda: trainer.updates < STEPS // STEPS_PER_UPDATE)
    policies = trainer.learner.policies()
    scores = {name: success(config, policies.policy, history, privileged=False)}
    if policies.teacher:
        scores["Its teacher"] = success(config, policies.teacher, history, privileged=True)
    return scores


if __name__ == "__main__":
    seeds, rates = list(map(int, sys.argv[1:])) or [0, 1, 2], defaultdict(list)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        trials = list(product(WIDE, LEARNERS, seeds))
        for scores in pool.map(trial, *zip(*trials, strict=True)):
            for name, rate in scores.items():
                rates[name].append(100 * rate)
    print(f"| Learner | {' | '.join(WIDE)} | Mean |\n|---|---|---|---|")
    for name, every in rates.items():
        cells = (
            f"{by_seed.mean():.1f} ({', '.join(f'{rate:.0f}' for rate in by_seed)})"
            for by_seed in np.reshape(every, (-1, len(seeds)))
        )
        print(f"| {name} | {' | '.join(cells)} | {np.mean(every):.1f} |")

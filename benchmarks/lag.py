"""What it costs in samples when rollouts come from a policy that is some updates old.

python benchmarks/lag.py

One process trains the cart-pole with a fixed lag, on updates of the size that two workers make.
"""

import os
import statistics
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", NPROC="1")

import adr
from adr.config import parse_config
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.evaluation import score
from adr.rl.learner import Learner
from adr.rl.learner_config import RolloutPolicies, learner_config_for
from adr.rl.pace import MIN_ROLLOUTS
from adr.rl.sampler import Sampler
from adr.rl.training import STEPS_PER_UPDATE

LAGS, SEEDS = (0, 1, 2, 5), (0, 1, 2)
MAX_UPDATES, SCORED_EVERY = 300, 5
NOMINAL = parse_config("{task: cartpole, parameters: {}}", Path("nominal"))


def steps_to_succeed(lag: int, seed: int) -> str:
    """Return the thousands of steps until the policy succeeds in 90% at the nominal values."""
    config = parse_config(f"{{task: cartpole, seed: {seed}}}", Path("lag"))
    environment = make_environment(config, MIN_ROLLOUTS * ROBOTS_PER_WORKER)
    sampler = Sampler(environment, config.space, [seed])
    learner = Learner(sampler.shapes, learner_config_for(config, {}), {})
    recent = deque(maxlen=lag + 1)
    with adr.Controller(config) as controller:
        for updates in range(MAX_UPDATES):
            recent.append(RolloutPolicies.from_checkpoint(learner.checkpoint(), config.space.names))
            if updates % SCORED_EVERY == 0:
                model, policy = NOMINAL.simulation.model, recent[-1].policy
                if score(NOMINAL, model, policy, "pybullet", 64, seed).success_rate >= 0.9:
                    return str(updates * MIN_ROLLOUTS * STEPS_PER_UPDATE // 1000)
            batch = sampler.collect(recent[0], controller.assign(sampler.assignments_needed()))
            controller.report(batch.results)
            successes = [result.success for result in batch.results]
            learner.update(batch.rollout, statistics.fmean(successes or [0]))
    return "never"


if __name__ == "__main__":
    print("| Lag, in updates | Thousands of steps to 90%, by seed |\n|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        rows = [pool.map(steps_to_succeed, [lag] * len(SEEDS), SEEDS) for lag in LAGS]
        for lag, row in zip(LAGS, rows, strict=True):
            print(f"| {lag} | {', '.join(row)} |", flush=True)

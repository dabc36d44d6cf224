"""Scores a run's policy at fixed parameter values."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from adr.config import load_config
from adr.errors import InputError
from adr.learn.sampler import play
from adr.policy import Policy
from adr.runtime.workers import ROBOTS_PER_WORKER, make_environment
from adr.store import RunDirectory


@dataclass(frozen=True)
class Evaluation:
    success_rate: float
    low: float
    high: float
    """`low` to `high` is the exact (Clopper-Pearson) 95% interval."""
    episodes: int
    values: dict[str, float]


def evaluate(directory: RunDirectory, at: Mapping[str, float], episodes: int) -> Evaluation:
    """Run episodes without exploration, with each parameter at its center unless `at` has it."""
    status = directory.read_status()
    if not (checkpoint := directory.load_checkpoint()):
        raise InputError(f"{directory.path}: has no policy yet. Train one with adr run.")
    config = load_config(directory.config)
    centers = {name: parameter.center for name, parameter in status.parameters.items()}
    values = config.space.vector(centers | dict(at))
    policy = Policy.from_checkpoint(checkpoint)
    batches = math.ceil(episodes / ROBOTS_PER_WORKER)
    robots = math.ceil(episodes / batches)
    seeds = np.random.default_rng(config.seed).integers(2**32, size=(batches, robots)).tolist()
    with closing(make_environment(config, robots)) as environment:
        outcomes = [play(environment, policy, np.tile(values, (robots, 1)), each) for each in seeds]
    wins = int(np.concatenate(outcomes)[:episodes].sum())
    losses = episodes - wins
    return Evaluation(
        success_rate=wins / episodes,
        low=float(betaincinv(wins, losses + 1, 0.025)) if wins else 0.0,
        high=float(betaincinv(wins + 1, losses, 0.975)) if losses else 1.0,
        episodes=episodes,
        values=config.space.named(values),
    )

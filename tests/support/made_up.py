"""Trainers of made-up policies, whose chance of success is a known function of the parameters."""

from collections import defaultdict

import numpy as np


def unit_parameters(count, **section):
    return {f"p{index}": {"limits": [0, 1], **section} for index in range(count)}


def edges_of(controller):
    """Return the ranges, shaped (sides, parameters)."""
    return np.transpose([(range_.low, range_.high) for range_ in controller.ranges().values()])


def train(controller, chance, batches, size=64, seed=0):
    """Return the edges after each batch, shaped (batches, sides, parameters)."""
    rng, history = np.random.default_rng(seed), []
    for _ in range(batches):
        batch = controller.assign_arrays(size)
        controller.report_arrays(batch.ids, rng.random(size) < chance(batch.values))
        history.append(edges_of(controller))
    return np.array(history)


def train_in_environments(controller, chance, environments, episodes, duration, lost=0.0):
    """Have each environment report when its episode ends, and then ask for another.

    `duration(success, rng)` gives each episode's ticks. A share of the results is never reported.
    """
    rng, ends, idle, reported = np.random.default_rng(0), defaultdict(list), environments, 0
    tick = 0
    while reported < episodes:
        batch = controller.assign_arrays(idle)
        success = rng.random(idle) < chance(batch.values)
        ticks = np.broadcast_to(duration(success, rng), idle)
        for id, succeeded, length in zip(batch.ids, success, ticks, strict=True):
            ends[tick + length].append((id, succeeded))
        tick = min(ends)
        ids, success = map(np.array, zip(*ends.pop(tick), strict=True))
        arrives, idle = rng.random(len(ids)) >= lost, len(ids)
        reported += controller.report_arrays(ids[arrives], success[arrives])


def true_rate(chance, edges):
    """Return the success of uniform draws between the edges."""
    return chance(np.random.default_rng(0).uniform(*edges, (20_000, edges.shape[1]))).mean()

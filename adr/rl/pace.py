"""Matches the learner's work to the rate at which workers deliver."""

import math
from dataclasses import dataclass

from adr.rl.learner_config import EPOCHS

MIN_ROLLOUTS = 2  # In an update of the full number of epochs
_MAX_LOAD = 0.9  # The share of its time that the learner is planned to work
_MAX_UPDATES_PER_ROLLOUT = 2  # Each update that passes during a rollout slows learning.


@dataclass(frozen=True)
class Pace:
    """How many workers collect at once, and how many rollouts and epochs an update takes."""

    workers: int
    rollouts: int  # A power of two, since the update compiles anew for each number
    epochs: int


def choose_pace(workers: int, rollout_seconds: float, epoch_seconds: float) -> Pace:
    """Return the pace for so many workers. `epoch_seconds` is the learner's time for a rollout.

    A learner that falls behind takes fresh rollouts in place of further epochs. Workers that it
    cannot serve even then stay idle, since they would only make each update larger and later.
    """
    served_in_one_epoch = rollout_seconds / epoch_seconds
    epochs = EPOCHS
    while epochs > 1 and workers * epochs > _MAX_LOAD * served_in_one_epoch:
        epochs //= 2
    busy = min(workers, math.ceil(served_in_one_epoch / _MAX_LOAD))
    rollouts = MIN_ROLLOUTS * EPOCHS // epochs
    while rollouts * _MAX_UPDATES_PER_ROLLOUT < busy:
        rollouts *= 2
    return Pace(busy, rollouts, epochs)

"""Shows that each parameter does something. One that does not would pass for robustness."""

from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from adr.arrays import Array
from adr.checkup.trial import make_trial, waver
from adr.config import Config

_ROUNDS = ((1, 0.6), (3, 1), (10, 1), (30, 1), (3, 4), (10, 4), (30, 4), (100, 4))
"""Vigor and seconds. A torque limit shows only under a hard command, and a rare push in time."""
_LEAST_MOTION = 1e-4
"""In rad or m. The solver's own tolerance leaves differences of up to a tenth of this."""
_LEAST_READING = 1e-9


@dataclass(frozen=True)
class Effect:
    changes: Literal["motion", "readings"] | None
    size: float
    """The largest difference that it made to any position, or else to any observation."""


def effects(config: Config) -> dict[str, Effect]:
    """Move each parameter to a limit, alone, and compare the episode with the one without.

    Later rounds start from other values than the nominal ones, at which one parameter may hide
    another, as a push of 0 N hides its duration.
    """
    space, rng = config.space, np.random.default_rng(0)
    found = dict.fromkeys(space.names, Effect(None, 0.0))
    for round, (vigor, seconds) in enumerate(_ROUNDS):
        pending = [index for index, name in enumerate(space.names) if found[name].changes is None]
        if not pending:
            break
        base = space.from_unit(rng.uniform(0.2, 0.8, len(space))) if round % 2 else space.nominal
        upward = (
            space.to_unit(base) <= 0.5 if round % 2 == 0 else np.full(len(space), round % 4 == 1)
        )
        values = np.tile(base, (1 + len(pending), 1))
        values[1 + np.arange(len(pending)), pending] = np.where(upward, space.upper, space.lower)[
            pending
        ]
        for index, motion, reading in zip(
            pending, *_differences(config, values, round, vigor, seconds), strict=True
        ):
            name = space.names[index]
            if motion > _LEAST_MOTION:
                found[name] = Effect("motion", motion)
            elif name.startswith("sensor.") and reading > _LEAST_READING:
                found[name] = Effect("readings", reading)
    return found


def _differences(
    config: Config, values: Array, seed: int, vigor: float, seconds: float
) -> list[list[float]]:
    """Return how far every row after the first strayed from it: in motion, and in observations."""
    period = config.require_simulation("a check").model.rig.control_period
    most = np.zeros((2, len(values) - 1))
    with closing(make_trial(config, len(values), vigor, seconds)) as environment:
        for observation in waver(environment, values, seed, period):
            bodies = environment.world.bodies()
            places = np.concatenate([bodies.position[..., None], bodies.rotation], axis=-1)
            motion = np.hstack(
                [environment.world.joints().position, places.reshape(len(values), -1)]
            )
            strayed = [np.abs(each[1:] - each[0]).max(axis=1) for each in (motion, observation)]
            most = np.fmax(most, strayed)
    differences: list[list[float]] = most.tolist()
    return differences

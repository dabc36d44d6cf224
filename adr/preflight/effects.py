"""Shows that each parameter does something. One that does not would pass for robustness."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from adr.config import Config
from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.preflight.probe import make_probe_environment, run_probe
from adr.sim.model.catalogue import OF_CAMERA

_ROUNDS = ((1, 0.6), (3, 1), (10, 1), (30, 1), (3, 4), (10, 4), (30, 4), (100, 4))
"""Vigor and seconds. A torque limit shows only under a hard command, and a rare push in time."""
_MIN_MOTION = 1e-4
"""In rad or m. The solver's own tolerance leaves differences of up to a tenth of this."""
_MIN_READING = 1e-9


@dataclass(frozen=True)
class Effect:
    changes: Literal["motion", "readings"] | None
    size: float
    """The largest difference that it made to any position, or else to any observation."""


def effects(config: Config) -> dict[str, Effect]:
    return _effects(config, config.space, config.space.names)


def dead_halves(config: Config) -> dict[str, float]:
    """Return the middle of each limit on torque or on readings that is never reached above it."""
    middle = config.space.named(config.space.from_unit(np.full(len(config.space), 0.5)))
    caps = [name for name in middle if name.endswith((".torque_limit", ".saturation"))]
    upper_halves = Space(
        replace(each, limits=(middle[each.name], each.limits[1]), nominal=each.limits[1])
        if each.name in caps
        else each
        for each in config.space.parameters
    )
    found = _effects(config, upper_halves, caps)
    return {name: middle[name] for name in caps if found[name].changes is None}


def _effects(config: Config, space: Space, names: Sequence[str]) -> dict[str, Effect]:
    """Move each parameter to a limit, alone, and compare the episode with the one without.

    Later rounds start from other values than the nominal ones, at which one parameter may hide
    another, as a push of 0 N hides its duration.
    """
    found, rng = dict.fromkeys(names, Effect(None, 0.0)), np.random.default_rng(0)
    for round, (vigor, seconds) in enumerate(_ROUNDS):
        pending = [name for name in names if found[name].changes is None]
        if not pending:
            break
        if round % 2:
            base = space.from_unit(rng.uniform(0.2, 0.8, len(space)))
            limit = space.upper if round % 4 == 1 else space.lower
        else:
            base = space.nominal
            limit = np.where(space.to_unit(base) <= 0.5, space.upper, space.lower)
        alone = np.equal.outer(pending, space.names)
        values = np.vstack([base, np.where(alone, limit, base)])
        differences = _differences(config, values, round, vigor, seconds)
        for name, motion, reading in zip(pending, *differences, strict=True):
            if motion > _MIN_MOTION:
                found[name] = Effect("motion", motion)
            elif _is_sensed(name) and reading > _MIN_READING:
                found[name] = Effect("readings", reading)
    return found


def _is_sensed(name: str) -> bool:
    kind, attribute = name.partition(".")[0], name.rpartition(".")[2]
    return kind == "sensor" or any(each.key == f"{kind}.{attribute}" for each in OF_CAMERA)


def _differences(
    config: Config, values: Array, seed: int, vigor: float, seconds: float
) -> list[list[float]]:
    """Return how far every row after the first strayed from it: in motion, and in observations."""
    period = config.require_simulation("a check").model.rig.control_period
    most, running = np.zeros((2, len(values) - 1)), np.ones(len(values), dtype=bool)
    with closing(make_probe_environment(config, len(values), vigor, seconds)) as environment:
        for step in run_probe(environment, values, seed, period):
            bodies = environment.world.bodies()
            places = np.concatenate([bodies.position[..., None], bodies.rotation], axis=-1)
            motion = np.hstack(
                [environment.world.joints().position, places.reshape(len(values), -1)]
            )
            frames = environment.render(np.arange(len(values))).reshape(len(values), -1)
            readings = np.hstack([step.observation, frames / 255])
            strayed = [np.abs(each[1:] - each[0]).max(axis=1) for each in (motion, readings)]
            most = np.where(running[0] & running[1:], np.fmax(most, strayed), most)
            running &= ~step.done  # What happens after an episode's end never reaches training.
            if not running[0]:
                break
    differences: list[list[float]] = most.tolist()
    return differences

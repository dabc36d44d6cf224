"""Tests that each parameter has an effect. One that has none would pass for robustness."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from adr.config import Config
from adr.core.arrays import Array
from adr.core.parameters import Space
from adr.sim.model.catalogue import CAMERA_QUANTITIES
from adr.tasks.probe import Probe, ProbeTask

# Each probe's intensity and seconds. A torque limit shows only under a hard command, and a rare
# push only in a long episode.
_ROUNDS = ((1, 0.6), (3, 1), (10, 1), (30, 1), (3, 4), (10, 4), (30, 4), (100, 4))
_MIN_MOTION = 1e-4  # In rad or m: ten times the differences that the solver's tolerance leaves.
_MIN_READING = 1e-9


@dataclass(frozen=True)
class Effect:
    """The effect that a parameter was seen to have, if any."""

    changes: Literal["motion", "readings"] | None
    size: float  # The largest difference that it made to any position, or else to any observation.


def find_effects(config: Config) -> dict[str, Effect]:
    names = [name for name in config.space.names if name not in config.custom_names]
    return _probe_one_at_a_time(config, config.space, names)


def find_unreached_caps(config: Config) -> dict[str, float]:
    """Return the midpoints of the torque limits and saturations that have no effect above them."""
    space = config.space
    midpoints = space.named(space.from_unit(np.full(len(space), 0.5)))
    simulated = (parameter.name for parameter in space.parameters if parameter.targets)
    caps = [name for name in simulated if name.endswith((".torque_limit", ".saturation"))]
    upper_halves = list(space.parameters)
    for name in caps:
        cap = upper_halves[space.index(name)]
        high = cap.limits[1]
        upper_halves[space.index(name)] = replace(cap, limits=(midpoints[name], high), nominal=high)
    effects = _probe_one_at_a_time(config, Space(upper_halves), caps)
    return {name: midpoints[name] for name in caps if effects[name].changes is None}


def _probe_one_at_a_time(config: Config, space: Space, names: Sequence[str]) -> dict[str, Effect]:
    """Move each parameter to a limit, alone, and compare the episode with the baseline's.

    Odd rounds have a random baseline, since at the nominal values one parameter may hide
    another, as a push of 0 N hides its duration.
    """
    effects = dict.fromkeys(names, Effect(None, 0.0))
    rng = np.random.default_rng(0)
    for index, (intensity, seconds) in enumerate(_ROUNDS):
        pending = [name for name in names if effects[name].changes is None]
        if not pending:
            break
        if index % 2:
            baseline = space.from_unit(rng.uniform(0.2, 0.8, len(space)))
            limit = space.upper if index % 4 == 1 else space.lower
        else:
            baseline = space.nominal
            limit = np.where(space.to_unit(baseline) <= 0.5, space.upper, space.lower)
        moved = np.equal.outer(pending, space.names)
        values = np.vstack([baseline, np.where(moved, limit, baseline)])
        deviations = _max_deviations(config, values, index, intensity, seconds)
        for name, (motion, reading) in zip(pending, deviations.tolist(), strict=True):
            if motion > _MIN_MOTION:
                effects[name] = Effect("motion", motion)
            elif _affects_sensors(name) and reading > _MIN_READING:
                effects[name] = Effect("readings", reading)
    return effects


def _affects_sensors(name: str) -> bool:
    kind, *_, attribute = name.split(".")
    return kind == "sensor" or any(
        quantity.key == f"{kind}.{attribute}" for quantity in CAMERA_QUANTITIES
    )


def _max_deviations(
    config: Config, values: Array, seed: int, intensity: float, seconds: float
) -> Array:
    """Return how far each later row's episode gets from the first's: in motion, and in readings."""
    model = config.require_model("a check")
    # A random baseline has more friction and armature than the gentlest torques overcome.
    suited = values[0] if seed % 2 else None
    task = config.task or ProbeTask(model, intensity, seconds, suited)  # Only what it uses counts.
    robots = len(values)
    largest = np.zeros((2, robots - 1))
    running = np.ones(robots, dtype=bool)
    with closing(Probe(task, model, robots)) as probe:
        for step in probe.run(values, seed):
            bodies = probe.world.bodies()
            poses = np.concatenate([bodies.position[..., None], bodies.rotation], axis=-1)
            motion = np.hstack([probe.world.joints().position, poses.reshape(robots, -1)])
            frames = probe.render(np.arange(robots)).reshape(robots, -1)
            readings = np.hstack([step.observation, frames / 255])
            deviations = [np.abs(rows[1:] - rows[0]).max(axis=1) for rows in (motion, readings)]
            largest = np.where(running[0] & running[1:], np.fmax(largest, deviations), largest)
            running &= ~step.done  # What happens after an episode's end never reaches training.
            if not running[0]:
                break
    return largest.T

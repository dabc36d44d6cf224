"""Trains briefly with the ranges doubled and halved, and scores each on the robot as found."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from adr.client.endpoint import Endpoint
from adr.config import Adaptation, Config
from adr.core.arrays import Array
from adr.core.parameters import Range, Space
from adr.diagnosis.checks.policy import success
from adr.diagnosis.diagnose import Diagnosis
from adr.diagnosis.findings import Cell, Check
from adr.rl.training import STEPS_PER_UPDATE, Trainer
from adr.sysid.fit.stages import Progress

NOT_ASKED = Check("Width", lacks="It trains three policies, and so runs only with --width.")
_FACTORS = {"as they are": 1.0, "doubled": 2.0, "halved": 0.5}
_HOPELESS = 0.2


@dataclass(frozen=True)
class WidthRequest:
    """The steps to train at each width, and what opens a controller for a config."""

    steps: int
    open_controller: Callable[[Config], Endpoint]


def check_width(
    config: Config,
    diagnosis: Diagnosis,
    ranges: Mapping[str, Range],
    checkpoint: Mapping[str, Array],
    request: WidthRequest,
    progress: Progress,
) -> Check:
    """Each goes on from the checkpoint, for as many steps and from the same seed."""
    updates, scores = math.ceil(request.steps / STEPS_PER_UPDATE), {}

    def keep_going(trainer: Trainer, done: int) -> bool:
        progress((done + trainer.updates / updates) / len(_FACTORS))
        return trainer.updates < updates

    for done, (name, factor) in enumerate(_FACTORS.items()):
        scaled = _scaled(config, ranges, factor)
        with (
            request.open_controller(scaled) as controller,
            closing(Trainer(scaled, controller, checkpoint)) as trainer,
        ):
            trainer.run(partial(keep_going, trainer, done))
        policy = trainer.learner.policies().policy
        scores[name] = success(config, diagnosis, diagnosis.real, policy)
    rows: list[dict[str, Cell]] = [
        {"Ranges": name, "Success": each.success_rate, "Low": each.low, "High": each.high}
        for name, each in scores.items()
    ]
    best = max(scores, key=lambda name: scores[name].success_rate)
    if scores[best].success_rate < _HOPELESS:
        verdict = "No width helps. Mend the findings first, or train for longer, with --steps."
    elif scores[best].low <= scores["as they are"].high:
        verdict = "Keep the ranges as they are: no other width is clearly better."
    else:
        verdict = f"Train with the ranges {best}: {scores[best].success_rate:.0%} succeed then."
    return Check(NOT_ASKED.name, verdict, rows)


def _scaled(config: Config, ranges: Mapping[str, Range], factor: float) -> Config:
    space = config.space
    table = np.array([list(vars(ranges[name]).values()) for name in space.names]).reshape(-1, 3).T
    unit = space.to_unit(table)
    edges = space.from_unit(unit[2] + factor * (unit[:2] - unit[2]))
    scaled = Space(
        replace(each, nominal=center, start=(min(low, center), max(high, center)))
        for each, low, high, center in zip(
            space.parameters, *edges.tolist(), table[2].tolist(), strict=True
        )
    )
    return replace(config, space=scaled, adaptation=Adaptation(strategy="fixed"))

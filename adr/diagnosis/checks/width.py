"""Trains briefly with the ranges doubled and halved, and scores each on the robot as found."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np

from adr.client.endpoint import Endpoint
from adr.config import Adaptation, Config
from adr.core.arrays import Array
from adr.core.parameters import Range, Space
from adr.core.progress import Progress
from adr.diagnosis.checks.policy import score_policy
from adr.diagnosis.findings import Check, Row
from adr.rl.evaluation import Score
from adr.rl.training import STEPS_PER_UPDATE, Trainer

NOT_REQUESTED = Check("Width", lacks="It trains three policies, and so runs only with --width.")
_FACTORS = {"as they are": 1.0, "doubled": 2.0, "halved": 0.5}
_MIN_SUCCESS = 0.2


@dataclass(frozen=True)
class WidthRequest:
    """The steps to train at each width, and what opens a controller for a config."""

    steps: int
    open_controller: Callable[[Config], Endpoint]


def check_width(
    config: Config,
    ranges: Mapping[str, Range],
    checkpoint: Mapping[str, Array],
    values: Mapping[str, float],
    request: WidthRequest,
    progress: Progress,
) -> Check:
    """Train each width alike from the checkpoint, and score it on the robot with these `values`."""
    updates = math.ceil(request.steps / STEPS_PER_UPDATE)
    scores: dict[str, Score] = {}

    def keep_going(trainer: Trainer) -> bool:
        progress((len(scores) + trainer.updates / updates) / len(_FACTORS))
        return trainer.updates < updates

    for name, factor in _FACTORS.items():
        scaled = _scale_ranges(config, ranges, factor)
        with (
            request.open_controller(scaled) as controller,
            closing(Trainer(scaled, controller, checkpoint)) as trainer,
        ):
            trainer.run(partial(keep_going, trainer))
        scores[name] = score_policy(config, values, trainer.learner.policies().policy)
    rows: list[Row] = [
        {"Ranges": name, "Success": score.success_rate, "Low": score.low, "High": score.high}
        for name, score in scores.items()
    ]
    best = max(scores, key=lambda name: scores[name].success_rate)
    if scores[best].success_rate < _MIN_SUCCESS:
        verdict = "No width helps. Fix the findings first, or train for longer, with --steps."
    elif scores[best].low <= scores["as they are"].high:
        verdict = "Keep the ranges as they are: no other width is clearly better."
    else:
        verdict = f"Train with the ranges {best}: {scores[best].success_rate:.0%} succeed then."
    return Check(NOT_REQUESTED.name, verdict, rows)


def _scale_ranges(config: Config, ranges: Mapping[str, Range], factor: float) -> Config:
    """Return the config with fixed ranges that are `factor` times as wide about their centers."""
    space = config.space
    unit = space.to_unit(np.reshape([astuple(ranges[name]) for name in space.names], (-1, 3)).T)
    edges, centers = unit[:2], unit[2]
    lows, highs = space.from_unit(centers + factor * (edges - centers)).tolist()
    parameters = []
    for parameter, low, high in zip(space.parameters, lows, highs, strict=True):
        center = float(ranges[parameter.name].center)
        start = (min(low, center), max(high, center))
        parameters.append(replace(parameter, nominal=center, start=start))
    return replace(config, space=Space(parameters), adaptation=Adaptation(strategy="fixed"))

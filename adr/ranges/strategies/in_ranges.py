"""Runs a plain `Strategy`, which draws within the ranges and judges one side at a time."""

import math
from typing import Any

import numpy as np

from adr.core import plugins
from adr.core.arrays import Array, NamedArrays
from adr.core.errors import InputError
from adr.ranges.episodes import OTHER, UNIFORM, Draws, Outcomes, roles_of
from adr.ranges.strategies import IN_RANGE_STRATEGIES
from adr.ranges.strategies.protocol import Box, Proposal, Settings, Strategy

_UNIFORM_SHARE = 0.15  # Added to a strategy's own draws, unless those are uniform
# The shares that are evaluations. The strategy learns from no episode that has explored.
_EVALUATED_PROBES, _EVALUATED_OTHERS = 0.5, 0.2


class InRanges:
    """A `Strategy` as the curriculum drives it, with its draws and its verdicts checked."""

    def __init__(self, name: str, box: Box, settings: Settings) -> None:
        self._name = name
        class_name = IN_RANGE_STRATEGIES.get(name, name)
        self._strategy: Strategy = plugins.build(class_name, Strategy, box, settings)

    def follow(self, box: Box, next_id: int) -> None:
        pass

    def draw(self, box: Box, count: int, rng: np.random.Generator) -> Draws:
        points = self._checked_draw(box, count, rng)
        if getattr(self._strategy, "draws_uniformly", False):
            roles = roles_of(box.edges, points)
        else:
            is_uniform = rng.random(count) < _UNIFORM_SHARE
            points[is_uniform] = box.uniform(int(is_uniform.sum()), rng)
            roles = np.where(is_uniform, UNIFORM, OTHER)
        evaluated = np.where(roles >= 0, _EVALUATED_PROBES, _EVALUATED_OTHERS)
        return Draws(points, roles, rng.random(count) < evaluated)

    def learn(self, box: Box, outcomes: Outcomes) -> Proposal | None:
        outcomes = outcomes[~outcomes.explored]
        if getattr(self._strategy, "ignores_uniform_draws", False):
            outcomes = outcomes[outcomes.roles != UNIFORM]
        if not outcomes:
            return None
        edges, evidence = np.full(box.edges.shape, np.nan), {}
        verdicts = self._strategy.learn(box, outcomes.points, outcomes.success)
        for side, parameter, edge, reason in verdicts:
            if not math.isfinite(edge):
                raise InputError(f"{self._name}: a verdict's edge is {edge}.")
            edges[side, parameter] = edge
            evidence[side, parameter] = reason
        return Proposal(edges, lambda side, parameter: evidence.get((side, parameter), ""))

    def state(self) -> Any:
        return self._strategy.state()

    def restore(self, state: Any) -> None:
        self._strategy.restore(state)

    def arrays(self) -> NamedArrays:
        return {}

    def restore_arrays(self, arrays: NamedArrays) -> None:
        pass

    def _checked_draw(self, box: Box, count: int, rng: np.random.Generator) -> Array:
        points = np.asarray(self._strategy.draw(box, count, rng), dtype=float)
        if points.shape != (count, len(box.center)) or np.isnan(points).any():
            raise InputError(f"{self._name}: draw must return {count} × {len(box.center)} numbers.")
        clipped: Array = np.clip(points, *box.edges)
        return clipped

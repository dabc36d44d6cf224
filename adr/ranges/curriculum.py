"""Draws the episodes, and takes their outcomes to the strategy, the rule and the record."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array, Indices, Mask
from adr.core.errors import InputError
from adr.core.estimate import TRIES
from adr.core.status import SIDES, ParameterStatus, Side
from adr.ranges.bounds import RangeBounds
from adr.ranges.performance import CENTER, SPECIAL, RecentEpisodes, roles_of
from adr.ranges.reasons import conflicts, reasons
from adr.ranges.strategies.protocol import OUTWARD, Settings
from adr.ranges.strategies.registry import make_strategy

_CENTER_SHARE = 0.1
_ESTIMATE_SHARE = 0.15
_CONFLICT_SHARE = 0.25
_EPISODES_PER_STRIDE = 4
_STRIDE = 0.05
"""How far a center travels at once, in unit coordinates, when all episodes at it succeed."""
_RECENT_AT_CENTER, _MIN_AT_CENTER = 30, 10


@dataclass(frozen=True)
class Draws:
    values: Array
    """In SI units, shaped (episodes, parameters)."""
    points: Array
    """The same in unit coordinates."""
    roles: Indices


class Curriculum:
    def __init__(self, rule: RangeBounds, settings: Settings) -> None:
        self.rule = rule
        self.record = RecentEpisodes(rule.space)
        self._settings = settings
        self.start_over()

    def start_over(self) -> None:
        """Forget what the strategy has learned, so that the present edges are tested anew."""
        self._strategy = make_strategy(self.rule.box, self._settings)
        # For each side, the edge at its last verdict and the edge which that wished for.
        self._verdicts = np.full((2, *self.rule.edges.shape), np.nan)
        self._at_center: deque[bool] = deque(maxlen=_RECENT_AT_CENTER)
        self._on_the_way: list[bool] = []

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        rule, box = self.rule, self.rule.box
        points = np.asarray(self._strategy.draw(box, count, rng), dtype=float)
        if points.shape != (count, len(rule.space)) or np.isnan(points).any():
            raise InputError(
                f"{self._settings.strategy}: draw must return {count} × {len(rule.space)} numbers."
            )
        points = np.clip(points, *box.edges)
        roles, lot = roles_of(box, points), rng.random(count)
        points[lot < _CENTER_SHARE], roles[lot < _CENTER_SHARE] = box.center, CENTER
        if rule.belief.located.any():
            strained = conflicts(rule, self._wishes, self._center_fails)
            chosen = lot > 1 - _ESTIMATE_SHARE - _CONFLICT_SHARE * strained.any()
            likely = self._draw_likely(int(chosen.sum()), strained[0] | strained[1], rng)
            points[chosen], roles[chosen] = np.clip(likely, *box.edges), SPECIAL
        values = np.clip(rule.space.from_unit(points), *rule.edges)
        for unit, exact in zip([*box.edges, box.center], [*rule.edges, rule.center], strict=True):
            np.copyto(values, exact, where=points == unit)
        return Draws(values, points, roles)

    def learn(self, points: Array, roles: Indices, success: Mask, returns: Array) -> list[str]:
        """Take the outcomes of episodes. Return a line for each change that they make."""
        self.record.add(points, roles, success, returns)
        self._at_center.extend(success[roles == CENTER].tolist())
        at_todays_center = success[(points == self.rule.box.center).all(axis=1)]
        return [*self._adapt(points, success), *self._travel(at_todays_center)]

    def parameters(self) -> dict[str, ParameterStatus]:
        rule, survey = self.rule, self.record.survey(self.rule.box)
        ranges, estimates = rule.ranges(), rule.belief.estimates(rule.space)
        why = reasons(rule, self._wishes, self._center_fails)
        strained = conflicts(rule, self._wishes, self._center_fails).tolist()
        return {
            each.name: ParameterStatus(
                **vars(ranges[each.name]),
                limits=each.limits,
                scale=each.scale,
                estimate=estimates[each.name],
                no_effect=survey.shows_no_effect(index),
                sides={
                    name: Side(
                        why[side][index],
                        strained[side][index],
                        survey.at_edge(side, index, rule.edges[side, index]),
                    )
                    for side, name in enumerate(SIDES)
                },
                bins=survey.bins(index, rule.edges[:, index]),
            )
            for index, each in enumerate(rule.space.parameters)
        }

    def state(self) -> dict[str, Any]:
        """Return what a resumed run needs, beyond the ranges, to decide as this one would."""
        return {
            "strategy": self._strategy.state(),
            "verdicts": self._verdicts.tolist(),
            "at_center": list(self._at_center),
            "on_the_way": self._on_the_way,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._strategy.restore(state["strategy"])
        self._verdicts = np.array(state["verdicts"])
        self._at_center.extend(state["at_center"])
        self._on_the_way = state["on_the_way"]

    @property
    def _wishes(self) -> Array:
        """A verdict holds only while its edge stays where it was judged."""
        judged, wished = self._verdicts
        return np.where(judged == self.rule.box.edges, wished, np.nan)

    @property
    def _center_fails(self) -> bool:
        count = len(self._at_center)
        return (
            count >= _MIN_AT_CENTER and sum(self._at_center) < self._settings.narrow_below * count
        )

    def _draw_likely(self, count: int, strained: Mask, rng: np.random.Generator) -> Array:
        """Draw robots like the real one, with the estimate's correlations, about the center.

        In a conflict they lean toward the measured robot, all along the way from the center.
        """
        rule, belief, space, tries = self.rule, self.rule.belief, self.rule.space, count * TRIES
        scatter = belief.scatter(tries, rng)
        lean = strained * (belief.mean - rule.center) * rng.random((tries, 1))
        even = space.from_unit(rule.box.uniform(tries, rng))
        return space.to_unit(belief.reconciled(rule.center + lean + scatter, even, rule.edges))

    def _adapt(self, points: Array, success: Mask) -> list[str]:
        rule, before = self.rule, self.rule.edges
        wished, evidence = np.full(before.shape, np.nan), {}
        for side, parameter, edge, why in self._strategy.learn(rule.box, points, success):
            if not math.isfinite(edge):
                raise InputError(f"{self._settings.strategy}: a verdict's edge is {edge}.")
            wished[side, parameter], evidence[side, parameter] = edge, why
        silent = np.isnan(wished)
        self._verdicts = np.where(silent, self._verdicts, [rule.box.edges, wished])
        edges = np.where(silent, rule.box.edges, wished)
        if (
            np.clip(edges, *np.sort([rule.box.inner, rule.box.outer], axis=0)) == rule.box.edges
        ).all():
            return []
        rule.move(edges)
        outward = OUTWARD * (rule.edges - before)
        return [
            f"{'widened' if outward[at] > 0 else 'narrowed'} {rule.space.names[at[1]]} "
            f"{SIDES[at[0]]} from {before[at]:.4g} to {rule.edges[at]:.4g}{why and ': '}{why}"
            for at, why in evidence.items()
            if outward[at]
        ]

    def _travel(self, success: Mask) -> list[str]:
        """Move the centers one stride, whose length follows the success of episodes at them.

        Where the policy fails they wait, so that the ranges keep what it can still learn from.
        """
        rule, before = self.rule, self.rule.center
        if (before == rule.destination()).all():
            return []
        self._on_the_way += success.tolist()
        wins, count = sum(self._on_the_way), len(self._on_the_way)
        if count < _EPISODES_PER_STRIDE:
            return []
        self._on_the_way = []
        if wins:
            rule.travel(_STRIDE * wins / count)
        return [
            f"recentered {name} from {old:.4g} to {new:.4g}: "
            f"{wins} of {count} episodes at the center succeeded"
            for name, old, new in zip(rule.space.names, before, rule.center, strict=True)
            if old != new
        ]

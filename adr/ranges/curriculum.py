"""The curriculum: draws each episode's parameter values, and adapts the ranges to the outcomes."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from adr.core.arrays import Array, Indices, Mask
from adr.core.errors import InputError
from adr.core.estimate import OVERSAMPLING
from adr.core.status import SIDES, ParameterStatus, Side
from adr.ranges.bounds import RangeBounds
from adr.ranges.performance import CENTER, OTHER, RecentEpisodes, roles_of
from adr.ranges.strategies.protocol import Settings
from adr.ranges.widening import EdgeUpdater

# The shares of the episodes that do not come from the strategy.
_CENTER_SHARE = 0.1
_ESTIMATE_SHARE = 0.15
_CONFLICT_SHARE = 0.25
# How many recent episodes at the center tell whether the policy fails there.
_MIN_AT_CENTER, _MAX_AT_CENTER = 10, 30
_EPISODES_PER_CENTER_STEP = 4
_MAX_CENTER_STEP = 0.05  # In unit coordinates, taken when all episodes at the center succeed.


@dataclass(frozen=True)
class Draws:
    """The parameter values of a batch of episodes, shaped (episodes, parameters)."""

    values: Array  # In SI units.
    points: Array  # In unit coordinates.
    roles: Indices


class Curriculum:
    """The loop of automatic domain randomization: `draw` episodes, then `learn` from them."""

    def __init__(self, bounds: RangeBounds, settings: Settings) -> None:
        self.bounds = bounds
        self.recent_episodes = RecentEpisodes(bounds.space)
        self._settings = settings
        self.reset_strategy()

    def reset_strategy(self) -> None:
        """Forget what the strategy has learned, so that the current edges are tested anew."""
        self._edge_updater = EdgeUpdater(self.bounds, self._settings)
        self._outcomes_since_recentering: list[bool] = []
        self._center_outcomes: deque[bool] = deque(maxlen=_MAX_AT_CENTER)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Draw most episodes from the strategy, some at the center and some from the estimate."""
        bounds, box = self.bounds, self.bounds.box
        points = np.asarray(self._edge_updater.strategy.draw(box, count, rng), dtype=float)
        if points.shape != (count, len(bounds.space)) or np.isnan(points).any():
            shape = f"{count} × {len(bounds.space)}"
            raise InputError(f"{self._settings.strategy}: draw must return {shape} numbers.")
        points = np.clip(points, *box.edges)
        roles = roles_of(box, points)

        selector = rng.random(count)
        at_center = selector < _CENTER_SHARE
        points[at_center] = box.center
        roles[at_center] = CENTER
        if bounds.estimate.constrained.any():
            in_conflict = np.logical_or(*self._edge_updater.conflicts(self._fails_at_center()))
            conflict_share = _CONFLICT_SHARE if in_conflict.any() else 0
            from_estimate = selector > 1 - _ESTIMATE_SHARE - conflict_share
            replaced = int(from_estimate.sum())
            points[from_estimate] = self._draw_from_estimate(replaced, in_conflict, rng)
            roles[from_estimate] = OTHER

        values = np.clip(bounds.space.from_unit(points), *bounds.edges)
        # Converting from unit coordinates rounds, but an edge or a center must come out exact.
        for side in range(len(SIDES)):
            np.copyto(values, bounds.edges[side], where=points == box.edges[side])
        np.copyto(values, bounds.center, where=points == box.center)
        return Draws(values, points, roles)

    def learn(self, points: Array, roles: Indices, success: Mask, returns: Array) -> list[str]:
        """Take the outcomes of episodes. Return a line for each change that they make."""
        self.recent_episodes.add(points, roles, success, returns)
        self._center_outcomes.extend(success[roles == CENTER].tolist())
        causes = self._edge_updater.update(points, success)
        return causes + self._recenter(points, success)

    def parameter_statuses(self) -> dict[str, ParameterStatus]:
        """Return each parameter's range, its estimate, and the policy's performance along it."""
        bounds = self.bounds
        profile = self.recent_episodes.profile(bounds.box)
        ranges = bounds.ranges()
        estimates = bounds.estimate.estimates(bounds.space)
        reasons = self._edge_updater.reasons(self._fails_at_center())
        conflicts = self._edge_updater.conflicts(self._fails_at_center()).tolist()
        return {
            parameter.name: ParameterStatus(
                **vars(ranges[parameter.name]),
                limits=parameter.limits,
                scale=parameter.scale,
                estimate=estimates[parameter.name],
                no_effect=profile.shows_no_effect(index),
                sides={
                    name: Side(
                        reasons[side][index],
                        conflicts[side][index],
                        profile.at_edge(side, index, bounds.edges[side, index]),
                    )
                    for side, name in enumerate(SIDES)
                },
                bins=profile.bins(index, bounds.edges[:, index]),
            )
            for index, parameter in enumerate(bounds.space.parameters)
        }

    def state(self) -> dict[str, Any]:
        """Return what a resumed run needs, beyond the ranges, to decide as this one would."""
        return {
            "strategy": self._edge_updater.strategy.state(),
            "verdicts": self._edge_updater.verdicts.tolist(),
            "at_center": list(self._center_outcomes),
            "on_the_way": self._outcomes_since_recentering,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._edge_updater.strategy.restore(state["strategy"])
        self._edge_updater.verdicts = np.array(state["verdicts"])
        self._center_outcomes.extend(state["at_center"])
        self._outcomes_since_recentering = state["on_the_way"]

    def _recenter(self, points: Array, success: Mask) -> list[str]:
        """Move the centers toward the estimate, by a step in proportion to the success at them.

        Where the policy fails they wait, so that the ranges keep what it can still learn from.
        """
        bounds, before = self.bounds, self.bounds.center
        if (before == bounds.target_center()).all():
            return []
        at_center = (points == bounds.box.center).all(axis=1)
        outcomes = self._outcomes_since_recentering
        outcomes += success[at_center].tolist()
        successes, episodes = sum(outcomes), len(outcomes)
        if episodes < _EPISODES_PER_CENTER_STEP:
            return []
        self._outcomes_since_recentering = []
        if successes:
            bounds.move_center(_MAX_CENTER_STEP * successes / episodes)
        return [
            f"recentered {name} from {old:.4g} to {new:.4g}: "
            f"{successes} of {episodes} episodes at the center succeeded"
            for name, old, new in zip(bounds.space.names, before, bounds.center, strict=True)
            if old != new
        ]

    def _fails_at_center(self) -> bool:
        successes, episodes = sum(self._center_outcomes), len(self._center_outcomes)
        return episodes >= _MIN_AT_CENTER and successes < self._settings.narrow_below * episodes

    def _draw_from_estimate(self, count: int, in_conflict: Mask, rng: np.random.Generator) -> Array:
        """Draw points about the center, with the estimate's covariance.

        Parameters in conflict are shifted toward the measured robot, by any share of the way.
        """
        bounds, estimate = self.bounds, self.bounds.estimate
        candidates = count * OVERSAMPLING
        deviations = estimate.draw_deviations(candidates, rng)
        shift = in_conflict * (estimate.mean - bounds.center) * rng.random((candidates, 1))
        uniform = bounds.space.from_unit(bounds.box.uniform(candidates, rng))
        values = estimate.condition(uniform, bounds.center + shift + deviations, bounds.edges)
        return np.clip(bounds.space.to_unit(values), *bounds.box.edges)

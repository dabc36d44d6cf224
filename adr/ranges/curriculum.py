"""The curriculum: draws each episode's parameter values, and adapts the ranges to the outcomes."""

from typing import Any

import numpy as np

from adr.core.arrays import Array, Mask, NamedArrays, nested, part_of
from adr.core.estimate import OVERSAMPLING, HardwareEstimate
from adr.core.status import SIDES, ParameterStatus, Side
from adr.ranges.bounds import RangeBounds
from adr.ranges.effects import Effects
from adr.ranges.episodes import CENTER, OTHER, ROBOT, UNIFORM, Draws, Outcomes
from adr.ranges.performance import PerformanceProfile
from adr.ranges.robot_draws import RobotDraws
from adr.ranges.strategies.adaptive.strategy import Adaptive
from adr.ranges.strategies.in_ranges import InRanges
from adr.ranges.strategies.protocol import Box, CurriculumStrategy, Settings
from adr.ranges.success_rates import SuccessRates
from adr.ranges.widening import EdgeUpdater
from adr.ranges.window import Window

# The shares of the episodes that do not come from the strategy.
_CENTER_SHARE = 0.1
_ESTIMATE_SHARE = 0.15
_CONFLICT_SHARE = 0.25
_ROBOT_SHARE = 0.7  # Of `adaptive`'s draws, once a robot is measured. The rest move the edges.
_EVALUATED_AT_CENTER = 0.4  # While the centers travel, all are, since those set the pace.
_FIRST_UNIFORM = 16  # A run starts with these evaluations, so that it has a success rate at once.
_PROFILE_EPISODES = 2048
# How many recent episodes at the center tell whether the policy fails there.
_MIN_AT_CENTER, _MAX_AT_CENTER = 10, 30
_EPISODES_PER_CENTER_STEP = 4
_MAX_CENTER_STEP = 0.05  # In unit coordinates, taken when all episodes at the center succeed.


class Curriculum:
    """The loop of automatic domain randomization: `draw` episodes, then `learn` from them."""

    def __init__(self, bounds: RangeBounds, settings: Settings) -> None:
        self.bounds = bounds
        self.rates = SuccessRates(bounds.box)
        self._settings = settings
        self._effects = Effects(len(bounds.space))
        self._profile_episodes = Window(len(bounds.space), _PROFILE_EPISODES)
        self.reset_strategy()

    def reset_strategy(self) -> None:
        """Forget what the strategy has learned, so that the current edges are tested anew."""
        self._strategy = _make_strategy(self.bounds.box, self._settings)
        self._followed_box: Box | None = None
        self._edge_updater = EdgeUpdater(self.bounds)
        self._robots = RobotDraws(self.bounds, self._settings.widen_above)
        self._outcomes_since_recentering: list[bool] = []
        self._center_outcomes: list[bool] = []

    def withdraw_to(self, estimate: HardwareEstimate) -> None:
        """Go to the estimate that is left when a measurement has ceased to count."""
        center = self.bounds.center
        self.bounds.withdraw_to(estimate)
        if (self.bounds.center != center).any():
            self._center_outcomes, self._outcomes_since_recentering = [], []

    def draw(self, first_id: int, count: int, rng: np.random.Generator) -> Draws:
        """Draw most episodes from the strategy, some at the center and some from the estimate."""
        bounds, box = self.bounds, self.bounds.box
        if box is not self._followed_box:
            for follower in (self._strategy, self._effects, self.rates):
                follower.follow(box, first_id)
            self._followed_box = box
        draws = self._strategy.draw(box, count, rng)

        def replace(rows: Mask, points: Array, role: int, evaluated: float) -> None:
            draws.points[rows], draws.roles[rows] = points, role
            draws.evaluation[rows] = rng.random(rows.sum()) < evaluated

        if bounds.estimate.constrained.any() and isinstance(self._strategy, Adaptive):
            rows = rng.random(count) < _ROBOT_SHARE
            if rows.any() and (box.inner != box.outer).any():
                brink = self._strategy.draw_for_training(box, int(rows.sum()), rng)
                replace(rows, self._robots.draw(brink.points, rng), ROBOT, 0)
        selector = rng.random(count)
        evaluated = 1 if self._is_recentering() else _EVALUATED_AT_CENTER
        replace(selector < _CENTER_SHARE, box.center, CENTER, evaluated)
        if bounds.estimate.constrained.any():
            in_conflict = np.logical_or(*self._edge_updater.conflicts(self._fails_at_center()))
            conflict_share = _CONFLICT_SHARE if in_conflict.any() else 0
            rows = selector > 1 - _ESTIMATE_SHARE - conflict_share
            replace(rows, self._draw_from_estimate(int(rows.sum()), in_conflict, rng), OTHER, 0)
        if first_id <= _FIRST_UNIFORM:
            rows = first_id + np.arange(count) <= _FIRST_UNIFORM
            replace(rows, box.uniform(int(rows.sum()), rng), UNIFORM, 1)
        return draws

    def learn(self, outcomes: Outcomes) -> list[str]:
        """Take the outcomes of episodes. Return a line for each change that they make."""
        self.rates.add(outcomes)
        self._effects.add(outcomes)
        self._robots.learn(outcomes)
        clean = ~outcomes.explored
        self._profile_episodes.add(outcomes[clean & (outcomes.roles >= UNIFORM)])
        self._center_outcomes += outcomes.success[clean & (outcomes.roles == CENTER)].tolist()
        del self._center_outcomes[:-_MAX_AT_CENTER]
        proposal = self._strategy.learn(self.bounds.box, outcomes)
        causes = self._edge_updater.update(proposal) if proposal else []
        if self._is_recentering():
            causes += self._recenter(outcomes[clean])
        return causes

    def parameter_statuses(self) -> dict[str, ParameterStatus]:
        """Return each parameter's range, its estimate, and the policy's performance along it."""
        bounds = self.bounds
        profile = PerformanceProfile(bounds, self._profile_episodes.episodes())
        no_effect = self._effects.without_effect(bounds.box).tolist()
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
                no_effect=no_effect[index],
                sides={
                    name: Side(
                        reasons[side][index], conflicts[side][index], profile.at_edge(side, index)
                    )
                    for side, name in enumerate(SIDES)
                },
                bins=profile.bins(index),
            )
            for index, parameter in enumerate(bounds.space.parameters)
        }

    def state(self) -> dict[str, Any]:
        """Return what a run needs, beyond the ranges, to go on after a crash."""
        return {
            "strategy": self._strategy.state(),
            "verdicts": self._edge_updater.verdicts.tolist(),
            "at_center": self._center_outcomes,
            "on_the_way": self._outcomes_since_recentering,
            "rates": self.rates.state(),
            "scatter": self._robots.scatter,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._strategy.restore(state["strategy"])
        self._edge_updater.verdicts = np.array(state["verdicts"])
        self._center_outcomes = state["at_center"]
        self._outcomes_since_recentering = state["on_the_way"]
        self.rates.restore(state["rates"])
        self._robots.scatter = state.get("scatter", 0.0)

    def arrays(self) -> NamedArrays:
        """Return what it also needs to decide exactly as this one would."""
        return nested(**{name: part.arrays() for name, part in self._large_parts().items()})

    def restore_arrays(self, arrays: NamedArrays) -> None:
        for name, part in self._large_parts().items():
            if saved := part_of(arrays, name):
                part.restore_arrays(saved)

    def _large_parts(self) -> dict[str, CurriculumStrategy | Effects | Window]:
        profile = self._profile_episodes
        return {"strategy": self._strategy, "effects": self._effects, "profile": profile}

    def _is_recentering(self) -> bool:
        return bool((self.bounds.center != self.bounds.target_center()).any())

    def _recenter(self, episodes_ended: Outcomes) -> list[str]:
        """Move the centers toward the estimate, by a step in proportion to the success at them.

        Where the policy fails they wait, so that the ranges keep what it can still learn from.
        """
        bounds, before = self.bounds, self.bounds.center
        at_center = (episodes_ended.points == bounds.box.center).all(axis=1)
        outcomes = self._outcomes_since_recentering
        outcomes += episodes_ended.success[at_center].tolist()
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


def _make_strategy(box: Box, settings: Settings) -> CurriculumStrategy:
    if settings.strategy != "adaptive":
        return InRanges(settings.strategy, box, settings)
    # Without parameters there is nothing to model.
    return Adaptive(box, settings) if len(box.center) else InRanges("fixed", box, settings)

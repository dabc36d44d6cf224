"""Keeps the learner in a process of its own. If that dies, it costs one update."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from adr.arrays import Array
from adr.child import Child
from adr.errors import AdrError, DiedError
from adr.learn.recipe import Players, Recipe
from adr.learn.rollout import Rollout, Shapes

_MOST_DEATHS_IN_A_ROW = 3
_LONGEST_SECONDS = 600

_log = logging.getLogger(__name__)


class HostedLearner:
    """Made before the shapes are known, so that JAX loads while the simulation does."""

    def __init__(self, on_death: Callable[[], None]) -> None:
        self._child = Child(_Guest)
        self._on_death = on_death
        self._deaths = 0

    def start(self, shapes: Shapes, recipe: Recipe, checkpoint: Mapping[str, Array]) -> None:
        self._settings, self.checkpoint = (shapes, recipe), checkpoint
        while True:
            try:
                self._child.receive(_LONGEST_SECONDS)
                self._call(_Guest.start, *self._settings, self.checkpoint)
                return
            except DiedError as error:
                self._replace(error)

    def players(self) -> Players:
        return Players.from_checkpoint(self.checkpoint, self._settings[0].parameters)

    def update(self, rollout: Rollout, success_rate: float) -> None:
        try:
            self._call(_Guest.update, rollout, success_rate)
            self._deaths = 0
        except DiedError as error:
            self._replace(error)
            self.start(*self._settings, self.checkpoint)

    def close(self) -> None:
        self._child.close()

    def _call(self, method: Callable[..., object], *arguments: object) -> None:
        self._child.send(method, *arguments)
        self.checkpoint = self._child.receive(_LONGEST_SECONDS)

    def _replace(self, error: DiedError) -> None:
        self._on_death()
        self._deaths += 1
        if self._deaths >= _MOST_DEATHS_IN_A_ROW:
            raise AdrError(
                f"the learner died {self._deaths} times in a row, and the run was saved and "
                f"stopped: {error}. If memory ran out, use fewer workers."
            ) from None
        _log.warning("The learner died, and starts again from its last update: %s.", error)
        self._child = Child(_Guest)


class _Guest:
    def __init__(self) -> None:
        from adr.learn.learner import Learner

        self._make = Learner

    def start(self, *arguments: Any) -> dict[str, Array]:
        self._learner = self._make(*arguments)
        return self._learner.checkpoint()

    def update(self, rollout: Rollout, success_rate: float) -> dict[str, Array]:
        self._learner.update(rollout, success_rate)
        return self._learner.checkpoint()

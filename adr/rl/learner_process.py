"""Keeps the learner in a process of its own. If that dies, it costs one update."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from adr.core.arrays import Array
from adr.core.errors import AdrError, ProcessDiedError
from adr.core.process import ChildProcess
from adr.rl.learner_config import LearnerConfig, RolloutPolicies
from adr.rl.rollout import Rollout, Shapes

_MAX_DEATHS_IN_A_ROW = 3
_LONGEST_SECONDS = 600

_log = logging.getLogger(__name__)


class LearnerProcess:
    """Made before the shapes are known, so that JAX loads while the simulation does."""

    def __init__(self, on_death: Callable[[], None]) -> None:
        self._child = ChildProcess(_Guest)
        self._on_death = on_death
        self._deaths = 0

    def start(self, shapes: Shapes, recipe: LearnerConfig, checkpoint: Mapping[str, Array]) -> None:
        self._settings, self.checkpoint = (shapes, recipe), checkpoint
        while True:
            try:
                self._child.receive(_LONGEST_SECONDS)
                self._call(_Guest.start, *self._settings, self.checkpoint)
                return
            except ProcessDiedError as error:
                self._replace(error)

    def players(self) -> RolloutPolicies:
        return RolloutPolicies.from_checkpoint(self.checkpoint, self._settings[0].parameters)

    def update(self, rollout: Rollout, success_rate: float) -> None:
        try:
            self._call(_Guest.update, rollout, success_rate)
            self._deaths = 0
        except ProcessDiedError as error:
            self._replace(error)
            self.start(*self._settings, self.checkpoint)

    def close(self) -> None:
        self._child.close()

    def _call(self, method: Callable[..., object], *arguments: object) -> None:
        self._child.send(method, *arguments)
        self.checkpoint = self._child.receive(_LONGEST_SECONDS)

    def _replace(self, error: ProcessDiedError) -> None:
        self._on_death()
        self._deaths += 1
        if self._deaths >= _MAX_DEATHS_IN_A_ROW:
            raise AdrError(
                f"the learner died {self._deaths} times in a row, and the run was saved and "
                f"stopped: {error}. If memory ran out, use fewer workers."
            ) from None
        _log.warning("The learner died, and starts again from its last update: %s.", error)
        self._child = ChildProcess(_Guest)


class _Guest:
    def __init__(self) -> None:
        from adr.rl.learner import Learner

        self._make = Learner

    def start(self, *arguments: Any) -> dict[str, Array]:
        self._learner = self._make(*arguments)
        return self._learner.checkpoint()

    def update(self, rollout: Rollout, success_rate: float) -> dict[str, Array]:
        self._learner.update(rollout, success_rate)
        return self._learner.checkpoint()

"""Keeps the learner in a process of its own. If that dies, it costs one update."""

import logging
from collections.abc import Callable, Mapping
from itertools import repeat
from typing import Any

from adr.core.arrays import Array
from adr.core.errors import AdrError, ProcessDiedError
from adr.core.process import ChildProcess
from adr.core.retry import retry
from adr.rl.hooks import TrainingHooks
from adr.rl.learner_config import LearnerConfig, RolloutPolicies
from adr.rl.rollout import Rollout, Shapes

_MAX_DEATHS_IN_A_ROW = 3
_TIMEOUT_SECONDS = 600

_log = logging.getLogger(__name__)


class LearnerProcess:
    """A learner in a child process, which is restarted from the last checkpoint if it dies."""

    def __init__(self, hooks: TrainingHooks) -> None:
        self._child = ChildProcess(_RemoteLearner)
        self._hooks = hooks
        self._deaths = 0

    def start(self, shapes: Shapes, config: LearnerConfig, checkpoint: Mapping[str, Array]) -> None:
        self._shapes = shapes
        self._config = config
        self.checkpoint = checkpoint
        self._load_checkpoint()

    def policies(self) -> RolloutPolicies:
        return RolloutPolicies.from_checkpoint(self.checkpoint, self._shapes.parameters)

    def update(self, rollout: Rollout, success_rate: float) -> None:
        try:
            self._call(_RemoteLearner.update, rollout, success_rate)
            self._deaths = 0
        except ProcessDiedError:
            self._load_checkpoint()

    def close(self) -> None:
        self._child.close()

    def _load_checkpoint(self) -> None:
        arguments = (self._shapes, self._config, self.checkpoint)
        retry(lambda: self._call(_RemoteLearner.start, *arguments), ProcessDiedError, repeat(0))

    def _call(self, method: Callable[..., object], *arguments: object) -> None:
        """Call the child, and keep the checkpoint that it returns. A dead child is replaced."""
        try:
            self._child.receive(_TIMEOUT_SECONDS)  # A child that is starting reads nothing yet.
            self._child.send(method, *arguments)
            self.checkpoint = self._child.receive(_TIMEOUT_SECONDS)
        except ProcessDiedError as error:
            self._hooks.on_death("learner")
            self._deaths += 1
            if self._deaths >= _MAX_DEATHS_IN_A_ROW:
                raise AdrError(
                    f"the learner died {self._deaths} times in a row, and the run was saved and "
                    f"stopped: {error}. If memory ran out, use fewer workers."
                ) from None
            _log.warning("The learner died, and starts again from its last update: %s.", error)
            self._child = ChildProcess(_RemoteLearner)
            raise


class _RemoteLearner:
    """The learner in the child process. Each call returns the new checkpoint."""

    def __init__(self) -> None:
        from adr.rl.learner import Learner  # Here, so that only the child loads JAX.

        self._learner_class = Learner

    def start(self, *arguments: Any) -> dict[str, Array]:
        self._learner = self._learner_class(*arguments)
        return self._learner.checkpoint()

    def update(self, rollout: Rollout, success_rate: float) -> dict[str, Array]:
        self._learner.update(rollout, success_rate)
        return self._learner.checkpoint()

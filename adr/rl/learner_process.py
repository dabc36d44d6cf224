"""Keeps the learner in a process of its own. If that dies, it costs one update."""

import importlib
import logging
from collections.abc import Callable, Mapping
from itertools import repeat
from typing import TYPE_CHECKING, Any

from adr.core.arrays import Array
from adr.core.errors import AdrError, ProcessDiedError
from adr.core.process import ChildProcess
from adr.core.retry import retry
from adr.rl.learner_config import LearnerConfig, RolloutPolicies
from adr.rl.rollout import Rollout, Shapes

if TYPE_CHECKING:
    from adr.rl.learner import Learner

_MAX_DEATHS_IN_A_ROW = 3
TIMEOUT_SECONDS = 600

_log = logging.getLogger(__name__)


class LearnerProcess:
    """A learner in a child process, which is restarted from the last checkpoint if it dies."""

    def __init__(self, on_death: Callable[[], None] = lambda: None) -> None:
        self._child = ChildProcess(_RemoteLearner)
        self._on_death = on_death
        self._deaths = 0

    def start(self, shapes: Shapes, config: LearnerConfig, checkpoint: Mapping[str, Array]) -> None:
        self.shapes = shapes
        self.config = config
        self.checkpoint = checkpoint
        self._load_checkpoint()

    def policies(self) -> RolloutPolicies:
        return RolloutPolicies.from_checkpoint(self.checkpoint, self.shapes.parameters)

    def adopt(self, checkpoint: Mapping[str, Array]) -> None:
        """Go on from a checkpoint that another learner has made."""
        self.checkpoint = checkpoint
        self._is_loaded = False

    def update(self, rollout: Rollout, success_rate: float) -> None:
        if not self._is_loaded:
            self._load_checkpoint()
        try:
            self._call(_RemoteLearner.update, rollout, success_rate)
            self._deaths = 0
        except ProcessDiedError:
            self._load_checkpoint()

    def close(self) -> None:
        self._child.close()

    def _load_checkpoint(self) -> None:
        arguments = (self.shapes, self.config, self.checkpoint)
        retry(lambda: self._call(_RemoteLearner.start, *arguments), ProcessDiedError, repeat(0))
        self._is_loaded = True

    def _call(self, method: Callable[..., object], *arguments: object) -> None:
        """Call the child, and keep the checkpoint that it returns. A dead child is replaced."""
        try:
            self._child.receive(TIMEOUT_SECONDS)  # A child that is starting reads nothing yet.
            self._child.send(method, *arguments)
            self.checkpoint = self._child.receive(TIMEOUT_SECONDS)
        except ProcessDiedError as error:
            self._on_death()
            self._deaths += 1
            check_deaths(self._deaths, error)
            self._child = ChildProcess(_RemoteLearner)
            raise


def check_deaths(in_a_row: int, last: ProcessDiedError) -> None:
    """Warn that a learner has died, or stop the run if that keeps happening."""
    if in_a_row >= _MAX_DEATHS_IN_A_ROW:
        raise AdrError(
            f"the learner died {in_a_row} times in a row, and the run was saved and "
            f"stopped: {last}. If memory ran out, use fewer workers."
        ) from None
    _log.warning("The learner died, and starts again from its last update: %s.", last)


def make_learner(shapes: Shapes, config: LearnerConfig, saved: Mapping[str, Array]) -> "Learner":
    """Make a learner. A process can send this function without loading JAX itself."""
    from adr.rl.learner import Learner

    return Learner(shapes, config, saved)


class _RemoteLearner:
    """The learner in the child process. Each call returns the new checkpoint."""

    def __init__(self) -> None:
        importlib.import_module("adr.rl.learner")  # Now, while the parent loads its simulation.

    def start(self, *arguments: Any) -> dict[str, Array]:
        self._learner = make_learner(*arguments)
        return self._learner.checkpoint()

    def update(self, rollout: Rollout, success_rate: float) -> dict[str, Array]:
        self._learner.update(rollout, success_rate)
        return self._learner.checkpoint()

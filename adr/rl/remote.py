"""What asynchronous training needs of a cluster: workers and a learner in other processes."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays, EpisodeResult
from adr.core.errors import ProcessDiedError
from adr.rl.learner_config import RolloutPolicies

Reference = object
"""A handle to data on the cluster. Passing it on does not move the data through this process."""


@dataclass(frozen=True)
class RolloutSummary:
    """All that a worker tells of a rollout, whose arrays go to the learner alone."""

    results: list[EpisodeResult]
    assignments_needed: int  # For the next rollout
    seconds: float


class DataLostError(ProcessDiedError):
    """A call's argument was lost with its node. The process that was called lives on."""


class RemoteWorker(Protocol):
    """A handle to a `Sampler` in another process."""

    def start(self, seed: Sequence[int]) -> Future[Any]:
        """Ask how many assignments it needs, which it answers once it has a place to run."""

    def collect(
        self, policies: Reference, assignments: AssignmentArrays
    ) -> tuple[Future[Any], Reference]:
        """Ask for a `RolloutSummary` and its rollout."""

    def stop(self) -> None: ...


class RemoteLearner(Protocol):
    """A handle to a `Learner` in another process. Its calls run in the order they were made."""

    waits_for_gpu: bool  # It may then take any time to start.

    def start(self) -> Future[Any]:
        """Have it compile its update."""

    def load(self, checkpoint: Mapping[str, Array]) -> Future[Any]: ...

    def update(self, rollouts: list[Reference], success_rate: float, epochs: int) -> Future[Any]:
        """Ask for an update, and for the checkpoint after it."""

    def stop(self) -> None: ...


class Actors(Protocol):
    """A cluster's means to make workers and a learner, and to pass data between them."""

    def worker(self) -> RemoteWorker: ...

    def learner(self) -> RemoteLearner: ...

    def share(self, policies: RolloutPolicies) -> Reference:
        """Store the policies once for all workers."""

    def result_of(self, call: Future[Any]) -> Any:
        """Return a finished call's result, or raise `ProcessDiedError` if its process is gone."""

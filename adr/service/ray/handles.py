"""The driver's handles to Ray's actors, and the meaning of Ray's errors."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, cast

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays
from adr.core.errors import AdrError, ProcessDiedError
from adr.rl.learner_config import RolloutPolicies
from adr.rl.remote import DataLostError, Reference
from adr.service.ray import actors
from adr.service.ray.job import TrainingJob

_WORKER: Any = ray.remote(num_cpus=1)(actors.Worker)
_LEARNER: Any = ray.remote(num_cpus=0)(actors.Learner)


class NodeDiedError(ProcessDiedError):
    """An actor ended with its whole node."""


def result_of(call: Future[Any]) -> Any:
    """Return the result. A death, whose work can be done again, is told from code that raised."""
    errors = ray.exceptions
    try:
        return call.result()
    except errors.ActorUnschedulableError:
        raise  # The driver's own node is gone, which no other actor would mend.
    except errors.RuntimeEnvSetupError as error:
        raise ProcessDiedError(f"its node could not set up its environment: {error}") from None
    except errors.RayTaskError as error:
        if isinstance(cause := getattr(error, "cause", None), AdrError):
            raise cause from None
        if not isinstance(cause, errors.ObjectLostError):
            raise AdrError(f"the work failed on a Ray node.\n{error}") from None
        raise DataLostError("a node was lost") from None
    except errors.ObjectLostError:
        raise DataLostError("a node was lost") from None
    except errors.RayError as error:
        if getattr(error, "actor_init_failed", False):
            raise AdrError(f"a worker cannot start. Has every node this adr?\n{error}") from None
        if isinstance(error, errors.OutOfMemoryError):
            raise ProcessDiedError("its process ran out of memory") from None
        if re.search("node (has )?died|node is dead", str(error)):
            raise NodeDiedError("its node died") from None
        raise ProcessDiedError("its process died") from None


@dataclass
class RayActors:
    """The `Actors` of a Ray cluster. An autoscaler sees those that wait for room as demand."""

    job: TrainingJob
    learner_gpu: bool

    def worker(self) -> "_RayWorker":
        return _RayWorker(_WORKER.remote(), self.job)

    def learner(self) -> "_RayLearner":
        """Without a GPU it stays on the controller's node, and leaves the CPUs to the workers."""
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        placement = {"num_gpus": 1} if self.learner_gpu else {"scheduling_strategy": here}
        return _RayLearner(_LEARNER.options(**placement).remote(), self.job, self.learner_gpu)

    def share(self, policies: RolloutPolicies) -> Reference:
        return ray.put(policies)

    result_of = staticmethod(result_of)


@dataclass
class _RayWorker:
    """The handle of a worker actor."""

    actor: Any
    job: TrainingJob

    def __post_init__(self) -> None:
        self._collect = self.actor.collect.options(num_returns=2)

    def start(self, seed: Sequence[int]) -> Future[Any]:
        return _future(self.actor.start.remote(self.job.make_sampler, seed))

    def collect(
        self, policies: Reference, assignments: AssignmentArrays
    ) -> tuple[Future[Any], Reference]:
        summary, rollout = self._collect.remote(policies, assignments)
        return _future(summary), rollout

    def stop(self) -> None:
        ray.kill(self.actor)


@dataclass
class _RayLearner:
    """The handle of the learner actor."""

    actor: Any
    job: TrainingJob
    waits_for_gpu: bool

    def start(self) -> Future[Any]:
        return _future(self.actor.start.remote(self.job, self.waits_for_gpu))

    def load(self, checkpoint: Mapping[str, Array]) -> Future[Any]:
        return _future(self.actor.load.remote(checkpoint))

    def update(self, rollouts: list[Reference], success_rate: float, epochs: int) -> Future[Any]:
        return _future(self.actor.update.remote(success_rate, epochs, *rollouts))

    def stop(self) -> None:
        ray.kill(self.actor)


def _future(reference: Any) -> Future[Any]:
    return cast(Future[Any], reference.future())

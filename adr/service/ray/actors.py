"""What runs on Ray's nodes: rollout workers, the learner, and fits.

Whatever holds the user's code arrives pickled, so that the driver passes it on without loading
it. Each imports its heavy modules late, and so no others. The actors have no constructors, since
Ray reports a failure there as a death.
"""

import os
import pickle
import time
from collections.abc import Mapping, Sequence
from itertools import islice

from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays
from adr.core.measurements import LogFile, LogFiles
from adr.rl.learner_config import EPOCHS, RolloutPolicies
from adr.rl.pace import MIN_ROLLOUTS
from adr.rl.remote import RolloutSummary
from adr.rl.rollout import Rollout
from adr.service.ray.job import TrainingJob

_NICENESS = 4  # Where they share cores with the learner, it comes first.


class Worker:
    """A rollout worker."""

    def start(self, make_sampler: bytes, seed: Sequence[int]) -> int:
        os.nice(_NICENESS)
        self._sampler = pickle.loads(make_sampler)(seed)
        return int(self._sampler.assignments_needed())

    def collect(
        self, policies: RolloutPolicies, assignments: AssignmentArrays
    ) -> tuple[RolloutSummary, Rollout]:
        began = time.monotonic()
        batch = self._sampler.collect(policies, assignments.rows())
        seconds = time.monotonic() - began
        return RolloutSummary(batch.results, batch.assignments_needed, seconds), batch.rollout


class Learner:
    """The learner. Ray brings it the rollouts straight from the workers' nodes."""

    def start(self, job: TrainingJob, has_gpu: bool) -> None:
        """Compile the usual update, so that no worker waits for that."""
        from adr.rl.learner import check_gpu

        if has_gpu:
            check_gpu()
        self._make_learner = pickle.loads(job.make_learner)
        self.load({})
        self.update(0.0, EPOCHS, *[Rollout.zeros(job.shapes, *job.rollout_size)] * MIN_ROLLOUTS)

    def load(self, checkpoint: Mapping[str, Array]) -> None:
        self._learner = self._make_learner(checkpoint)

    def update(self, success_rate: float, epochs: int, *rollouts: Rollout) -> Mapping[str, Array]:
        self._learner.update(Rollout.concatenate(rollouts), success_rate, epochs)
        checkpoint: Mapping[str, Array] = self._learner.checkpoint()
        return checkpoint


class Fit:
    """One fit. It is an actor, and not a task, so that the driver can tell whether it has begun."""

    def start(self) -> None:
        os.nice(_NICENESS)

    def run(
        self,
        config: bytes,
        sizes: Sequence[tuple[str, int]],
        columns: Mapping[str, str],
        *chunks: bytes,
    ) -> bytes:
        """Fit logs that come in chunks. `sizes` has each file's name and its number of chunks."""
        from adr.sysid.identification import assess

        remaining = iter(chunks)
        files = (LogFile(name, b"".join(islice(remaining, count))) for name, count in sizes)
        return pickle.dumps(assess(pickle.loads(config), LogFiles(tuple(files), columns)))

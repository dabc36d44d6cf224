"""What runs on Ray's nodes: rollout workers, and fits."""

from collections.abc import Mapping, Sequence
from itertools import islice

from adr.config import Config
from adr.core.episodes import Assignment
from adr.core.measurements import LogFile, LogFiles
from adr.rl.environments import make_sampler
from adr.rl.learner_config import RolloutPolicies
from adr.rl.sampler import RolloutBatch


class Worker:
    """A rollout worker. It has no constructor, since Ray reports a failure there as a death."""

    def start(self, config: Config, seed: Sequence[int]) -> int:
        self._sampler = make_sampler(config, seed)
        return self._sampler.assignments_needed()

    def collect(self, policies: RolloutPolicies, assignments: list[Assignment]) -> RolloutBatch:
        return self._sampler.collect(policies, assignments)


def fit(
    config: Config, sizes: Sequence[tuple[str, int]], columns: Mapping[str, str], *chunks: bytes
) -> object:
    """Fit logs that come in chunks. `sizes` has each file's name and its number of chunks."""
    from adr.sysid.identification import assess  # Late, so that workers start without it.

    remaining = iter(chunks)
    files = (LogFile(name, b"".join(islice(remaining, count))) for name, count in sizes)
    return assess(config, LogFiles(tuple(files), columns))

"""What runs on Ray's nodes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from adr.config import Config
from adr.core.episodes import Assignment
from adr.core.measurements import LogFile, LogFiles
from adr.rl.environments import make_sampler
from adr.rl.learner_config import RolloutPolicies
from adr.rl.sampler import RolloutBatch

if TYPE_CHECKING:
    from adr.sysid.identification import Assessment


class Worker:
    """Its constructor does nothing, since Ray reports a failure there as a death."""

    def start(self, config: Config, seed: Sequence[int]) -> int:
        self._sampler = make_sampler(config, seed)
        return self._sampler.introduce()[1]

    def collect(self, players: RolloutPolicies, assignments: list[Assignment]) -> RolloutBatch:
        return self._sampler.collect(players, assignments)


def fit(
    config: Config, sizes: Sequence[tuple[str, int]], columns: Mapping[str, str], *chunks: bytes
) -> "Assessment":
    """`sizes` has each file's name, and how many of the chunks are its own."""
    from adr.sysid.identification import assess  # Late, so that workers start without it.

    rest = iter(chunks)
    files = (LogFile(name, b"".join(next(rest) for _ in range(count))) for name, count in sizes)
    return assess(config, LogFiles(tuple(files), columns))

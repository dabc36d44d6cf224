"""What runs on Ray's nodes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from adr.config import Config
from adr.episodes import Assignment
from adr.learn.recipe import Players
from adr.learn.sampler import Harvest
from adr.measurements import LogFile, Logs
from adr.runtime.sampling import make_sampler

if TYPE_CHECKING:
    from adr.twin import Assessment


class Worker:
    """Its constructor does nothing, since Ray reports a failure there as a death."""

    def start(self, config: Config, seed: Sequence[int]) -> int:
        self._sampler = make_sampler(config, seed)
        return self._sampler.introduce()[1]

    def collect(self, players: Players, assignments: list[Assignment]) -> Harvest:
        return self._sampler.collect(players, assignments)


def fit(
    config: Config, sizes: Sequence[tuple[str, int]], columns: Mapping[str, str], *chunks: bytes
) -> "Assessment":
    """`sizes` has each file's name, and how many of the chunks are its own."""
    from adr import twin  # Late, so that workers start without it.

    rest = iter(chunks)
    files = (LogFile(name, b"".join(next(rest) for _ in range(count))) for name, count in sizes)
    return twin.assess(config, Logs(tuple(files), columns))

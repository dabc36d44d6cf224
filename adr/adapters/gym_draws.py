"""The draws of one Gymnasium environment, in which the same seed gives the same episodes."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field

from adr.adapters.batch import RandomizeBatch
from adr.client.endpoint import Endpoint
from adr.core.arrays import Array

_SEEDS, _EPISODES_PER_SEED = 64, 8  # What is remembered
_MAX_REPEATS = 16  # So that a loop that passes one seed at every reset is still randomized


@dataclass(frozen=True, eq=False)
class Draw:
    """One episode's values, as an array and by name, and the seed of its sensors' noise."""

    row: Array
    values: Mapping[str, float]
    seed: int


@dataclass
class _Sequence:
    """The draws that followed a seed."""

    draws: list[Draw] = field(default_factory=list)
    uses: int = 0


class EpisodeDraws:
    """New draws, or those that followed a seed before. An old draw's episode counts for nothing."""

    def __init__(self, controller: Endpoint) -> None:
        self._batch = RandomizeBatch(controller, 1)
        self.close = self._batch.close
        self._by_seed: OrderedDict[int, _Sequence] = OrderedDict()
        self._sequence: list[Draw] = []
        self._position = 0
        self._latest: Draw | None = None

    def next(self, seed: int | None) -> Draw:
        if seed is not None:
            self._sequence, self._position = self._sequence_of(seed), 0
        self._position += 1
        if self._position <= len(self._sequence):
            return self._sequence[self._position - 1]
        [row] = self._batch.draw()
        values = self._batch.randomization.space.named(row)
        self._latest = Draw(row, values, int(self._batch.seeds[0]))
        if self._position <= _EPISODES_PER_SEED:
            self._sequence.append(self._latest)
        return self._latest

    def report(self, draw: Draw, success: bool | None, episode_return: float, steps: int) -> None:
        if draw is self._latest:
            self._batch.report(
                None, None if success is None else [success], [episode_return], [steps]
            )

    def _sequence_of(self, seed: int) -> list[Draw]:
        sequence = self._by_seed.setdefault(seed, _Sequence())
        sequence.uses += 1
        if len(self._by_seed) > _SEEDS:
            self._by_seed.popitem(last=False)
        return sequence.draws if sequence.uses <= _MAX_REPEATS else []

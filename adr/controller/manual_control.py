"""A user's commands on the ranges: pin, unpin, freeze, unfreeze and rollback."""

from adr.core.errors import InputError
from adr.ranges.curriculum import Curriculum
from adr.store import Store


class ManualControl:
    """A method for each `RangeCommand`. It returns the cause of the new version, or refuses."""

    def __init__(self, curriculum: Curriculum, store: Store) -> None:
        self._curriculum = curriculum
        self._bounds = curriculum.bounds
        self._store = store

    def pin(self, name: str, low: float | None, high: float | None) -> str:
        self._bounds.pin(name, low, high)
        pinned = self._bounds.ranges()[name]
        return f"pinned {name} at {pinned.low:.4g} to {pinned.high:.4g}"

    def unpin(self, name: str) -> str:
        pinned = self._bounds.pinned.copy()
        pinned[self._bounds.space.index(name)] = False
        self._bounds.set_holds(frozen=self._bounds.frozen, pinned=pinned)
        return f"unpinned {name}"

    def freeze(self) -> str:
        self._bounds.set_holds(frozen=True, pinned=self._bounds.pinned)
        return "froze adaptation"

    def unfreeze(self) -> str:
        self._bounds.set_holds(frozen=False, pinned=self._bounds.pinned)
        return "unfroze adaptation"

    def rollback(self, version: int) -> str:
        page = self._store.versions(after=version - 1, limit=1)
        if not page or page[0].version != version:
            raise InputError(f"there is no version {version}. adr history lists them.")
        self._bounds.set_holds(frozen=self._bounds.frozen, pinned=self._bounds.pinned & False)
        self._bounds.set_ranges(page[0])
        self._curriculum.reset_strategy()  # Or the next batch would undo the rollback.
        if all(ends == page[0].get(name, ends) for name, ends in self._bounds.ranges().items()):
            return f"rolled back to version {version}"
        return f"rolled back to version {version}, as far as today's limits and measurements allow"

"""Carries out a user's orders."""

from adr.core.errors import InputError
from adr.core.range_commands import Freeze, Pin, RangeCommand, Rollback, Unfreeze, Unpin
from adr.ranges.curriculum import Curriculum
from adr.store import Store


def apply_command(order: RangeCommand, curriculum: Curriculum, store: Store) -> str:
    """Change the ranges or refuse to, and return the cause of the new version."""
    rule = curriculum.rule
    match order:
        case Pin(name, low, high):
            rule.pin(name, low, high)
            pinned = rule.ranges()[name]
            return f"pinned {name} at {pinned.low:.4g} to {pinned.high:.4g}"
        case Unpin(name):
            pins = rule.pinned.copy()
            pins[rule.space.index(name)] = False
            rule.hold(frozen=rule.frozen, pinned=pins)
            return f"unpinned {name}"
        case Freeze() | Unfreeze():
            rule.hold(frozen=isinstance(order, Freeze), pinned=rule.pinned)
            return "froze adaptation" if rule.frozen else "unfroze adaptation"
        case Rollback(version):
            earlier = store.versions(after=version - 1, most=1)
            if not earlier or earlier[0].version != version:
                raise InputError(f"there is no version {version}. adr history lists them.")
            rule.hold(frozen=rule.frozen, pinned=rule.pinned & False)
            rule.take(earlier[0])
            curriculum.start_over()  # Or what it has learned would undo this with the next batch.
            covering = any(
                each != earlier[0].get(name, each) for name, each in rule.ranges().items()
            )
            return f"rolled back to version {version}" + (
                ", as far as today's limits and measurements allow" if covering else ""
            )

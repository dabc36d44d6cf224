"""Joins the logs whose commands are in a second file."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache

import numpy as np

from adr.core.arrays import Array
from adr.logs.log import Log, Signal


def join_commands(logs: Sequence[Log]) -> list[Log]:
    """Give each log of commands alone to the log of positions alone that is named most alike."""
    similarity = cache(lambda one, other: SequenceMatcher(None, one, other).ratio())
    by_episode: dict[str, tuple[list[Log], list[Log]]] = defaultdict(lambda: ([], []))
    for log in logs:
        if log.has("position") != log.has("command"):
            by_episode[log.episode][log.has("command")].append(log)
    candidates = [pair for sides in by_episode.values() for pair in itertools.product(*sides)]
    pairs: dict[Log, Log] = {}
    taken: set[Log] = set()
    for states, commands in sorted(
        candidates, key=lambda pair: -similarity(pair[0].name, pair[1].name)
    ):
        if taken.isdisjoint((states, commands)):
            pairs[states] = commands
            taken |= {states, commands}
    # A second copy of some commands is not a log without positions.
    files = {digest for commands in pairs.values() for digest in commands.files}
    rest = [
        log
        for log in logs
        if log not in taken and (log.has("position") or not files.issuperset(log.files))
    ]
    return [_join(log, pairs[log]) for log in logs if log in pairs] + rest


def _join(positions: Log, commands: Log) -> Log:
    first_channel = next(name for name in positions.signals if name.endswith(".position"))
    clock = positions.signals[first_channel].time
    signals = {
        channel: Signal(clock, signal.values) if _is_schedule(signal.time, clock) else signal
        for channel, signal in commands.signals.items()
    }
    return replace(
        positions,
        name=f"{positions.name} with {commands.name}",
        signals=signals | dict(positions.signals),
        headers=[*positions.headers, *commands.headers],
        mapping_keys=positions.mapping_keys | commands.mapping_keys,
        sources={**commands.sources, **positions.sources},
        empty={**commands.empty, **positions.empty},
        notes=[*positions.notes, *commands.notes],
    )


def _is_schedule(time: Array, clock: Array) -> bool:
    """Tell whether commands are stamped with their even schedule, not with when they were sent."""
    periods = np.diff(time)
    return bool(
        len(time) == len(clock) > 1
        and time[0] == clock[0]
        and np.ptp(periods) < 1e-6 * periods[0]
        and abs(time[-1] - clock[-1]) < 0.1 * np.ptp(clock)
    )

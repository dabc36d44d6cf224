"""Runs each fit in a process of its own, so that its memory and its crashes stay there."""

from adr import twin
from adr.calibrate.fit import Progress
from adr.child import computed_apart
from adr.config import Config
from adr.store import SavedLogs


class InProcesses:
    def places(self) -> int:
        return 1

    def fit(self, config: Config, logs: SavedLogs, progress: Progress) -> twin.Assessment:
        return computed_apart(_assess, config, logs, waiting=lambda: progress(0.0))


def _assess(config: Config, logs: SavedLogs) -> twin.Assessment:
    return twin.assess(config, logs.read())

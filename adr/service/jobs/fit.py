"""Runs each fit in a process of its own, so that its memory and its crashes stay there."""

from adr.config import Config
from adr.core.process import run_in_process
from adr.store import SavedLogs
from adr.sysid.fit.stages import Progress
from adr.sysid.identification import Assessment, assess


class ProcessFitExecutor:
    def places(self) -> int:
        return 1

    def fit(self, config: Config, logs: SavedLogs, progress: Progress) -> Assessment:
        return run_in_process(_assess, config, logs, waiting=lambda: progress(0.0))


def _assess(config: Config, logs: SavedLogs) -> Assessment:
    return assess(config, logs.read())

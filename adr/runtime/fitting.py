"""Runs each fit in a process of its own, so that its memory and its crashes stay there."""

from contextlib import closing

from adr import twin
from adr.calibrate.fit import Progress
from adr.child import Child
from adr.config import Config
from adr.store import SavedLogs

_POLL_SECONDS = 0.2


class InProcesses:
    def places(self) -> int:
        return 1

    def fit(self, config: Config, logs: SavedLogs, progress: Progress) -> twin.Finding:
        with closing(Child(_Fit, config)) as child:
            child.send(_Fit.run, logs)
            for _ in ("made", "run"):
                while not child.answered(_POLL_SECONDS):
                    progress(0.0)
                found: twin.Finding = child.receive()
        return found


class _Fit:
    def __init__(self, config: Config) -> None:
        self._config = config

    def run(self, logs: SavedLogs) -> twin.Finding:
        return twin.examine(self._config, logs.read())

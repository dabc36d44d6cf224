"""Runs each fit in a process of its own, so that its memory and its crashes stay there."""

from adr.config import Config
from adr.core.measurements import LogFiles
from adr.core.process import run_in_process
from adr.core.progress import Progress
from adr.sysid.identification import Assessment, assess


class ProcessFitExecutor:
    """A fit executor that runs one fit at a time, in a child process."""

    def capacity(self) -> int:
        return 1

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        return run_in_process(assess, config, logs, while_waiting=lambda: progress(0.0))

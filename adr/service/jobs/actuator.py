"""Learns an actuator network from a run's applied logs, on top of its estimate."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from adr.core.errors import AdrError
from adr.core.files import write_atomically
from adr.core.measurements import LogFiles
from adr.core.process import run_in_process
from adr.core.progress import Progress
from adr.service.jobs.periodic import CheckCancelled, Job
from adr.sysid.actuator.learning import LearnedActuator, learn_actuator_network

_MAX_MEASUREMENTS = 32  # The latest: a robot wears, and reading more would outlast the learning.
_NICENESS = 5

_log = logging.getLogger(__name__)


@dataclass
class ActuatorJob(Job):
    """The periodic job that learns the actuator anew whenever the applied logs have changed."""

    PERIOD = 1.0
    _last_logs: Sequence[LogFiles] = field(default_factory=list)

    def poll(self, check_cancelled: CheckCancelled) -> None:
        logs, values = self.controller.applied_logs()
        if logs == self._last_logs or self.controller.status().pending_measurements:
            return
        self._last_logs = logs
        learn = partial(learn_actuator_network, self.config, logs[-_MAX_MEASUREMENTS:], values)
        learned = None
        try:
            learned = run_in_process(learn, while_waiting=check_cancelled, niceness=_NICENESS)
            _log.info("%s", learned)
        except AdrError as error:
            _log.warning("No actuator was learned: %s", error)
        with contextlib.suppress(AdrError):  # A full disk is reported already.
            self._save(learned)

    def run_now(self, progress: Progress) -> LearnedActuator:
        """Learn in this process."""
        logs, values = self.controller.applied_logs()
        learned = learn_actuator_network(self.config, logs[-_MAX_MEASUREMENTS:], values, progress)
        self._save(learned)
        return learned

    def _save(self, learned: LearnedActuator | None) -> None:
        """Replace or remove the earlier network, which was learned on top of another estimate."""
        if learned and learned.network:
            write_atomically(self.directory.actuator_file, learned.network.pack())
        else:
            self.directory.actuator_file.unlink(missing_ok=True)

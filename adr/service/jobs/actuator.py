"""Learns an actuator network from a run's applied logs, on top of its estimate."""

import contextlib
import logging
from collections.abc import Sequence

from adr.config import Config
from adr.controller import Controller
from adr.core.errors import AdrError
from adr.core.files import write_atomically
from adr.core.measurements import LogFiles
from adr.core.process import run_in_process
from adr.service.jobs.periodic import CheckCancelled
from adr.store import RunDirectory
from adr.sysid.actuator.learning import LearnedActuator, learn_actuator_network
from adr.sysid.fit.stages import Progress

_MAX_MEASUREMENTS = 32
"""Only the latest are used: a robot wears, and reading more would take longer than learning."""
_NICENESS = 5

_log = logging.getLogger(__name__)


class ActuatorJob:
    """The periodic job that learns the actuator anew whenever the applied logs have changed."""

    PERIOD = 1.0

    def __init__(self, config: Config, directory: RunDirectory, controller: Controller) -> None:
        self._config = config
        self._directory = directory
        self._controller = controller
        self._last_logs: Sequence[LogFiles] = []

    def __call__(self, check_cancelled: CheckCancelled) -> None:
        logs, values = self._controller.applied_logs()
        if logs == self._last_logs or self._controller.status().pending_measurements:
            return
        self._last_logs = logs
        learned = None
        try:
            learned = run_in_process(
                learn_actuator_network,
                self._config,
                logs[-_MAX_MEASUREMENTS:],
                values,
                while_waiting=check_cancelled,
                niceness=_NICENESS,
            )
            _log.info("%s", learned)
        except AdrError as error:
            _log.warning("No actuator was learned: %s", error)
        with contextlib.suppress(AdrError):  # A full disk is reported already.
            self._save(learned)

    def run_now(self, progress: Progress) -> LearnedActuator:
        """Learn in this process."""
        logs, values = self._controller.applied_logs()
        learned = learn_actuator_network(self._config, logs[-_MAX_MEASUREMENTS:], values, progress)
        self._save(learned)
        return learned

    def _save(self, learned: LearnedActuator | None) -> None:
        """Replace or remove the earlier network, which was learned on top of another estimate."""
        if learned and learned.network:
            write_atomically(self._directory.learned, learned.network.pack())
        else:
            self._directory.learned.unlink(missing_ok=True)

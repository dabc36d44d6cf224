"""Learns an actuator from all the logs that a run has applied, on top of its estimate."""

import contextlib
import logging
import os
from collections.abc import Mapping, Sequence

from adr.config import Config
from adr.controller import Controller
from adr.core.errors import AdrError
from adr.core.files import write_atomically
from adr.core.process import run_in_process
from adr.service.jobs.background import Ending, in_background
from adr.store import RunDirectory, SavedLogs
from adr.sysid.actuator.learning import LearnedActuator, learn_actuator_network
from adr.sysid.fit.stages import Progress

_POLL_SECONDS = 1.0
_LATEST = 32
"""Measurements. A robot wears, and reading more would take longer than learning."""
_NICENESS = 5

_log = logging.getLogger(__name__)


def correcting(
    config: Config, directory: RunDirectory, controller: Controller
) -> contextlib.AbstractContextManager[None]:
    return in_background(_keep_up, config, directory, controller)


def correct(
    config: Config, directory: RunDirectory, controller: Controller, progress: Progress
) -> LearnedActuator:
    """Learn now, and in this process."""
    learned = _learn(config, *controller._applied_logs(), progress)
    _adopt(directory, learned)
    return learned


def _keep_up(
    config: Config, directory: RunDirectory, controller: Controller, ending: Ending
) -> None:
    tried: Sequence[SavedLogs] = []
    while not ending.wait(_POLL_SECONDS):
        logs, values = controller._applied_logs()
        if logs == tried or controller.status().pending_measurements:
            continue
        tried, learned = logs, None
        try:
            learned = run_in_process(_at_low_priority, config, logs, values, waiting=ending.check)
            _log.info("%s", learned)
        except AdrError as error:
            _log.warning("No actuator was learned: %s", error)
        with contextlib.suppress(AdrError):  # A full disk is reported already.
            _adopt(directory, learned)


def _adopt(directory: RunDirectory, learned: LearnedActuator | None) -> None:
    """The one from before goes in any case, since it was on top of another estimate."""
    if learned and learned.network:
        write_atomically(directory.learned, learned.network.pack())
    else:
        directory.learned.unlink(missing_ok=True)


def _at_low_priority(
    config: Config, logs: Sequence[SavedLogs], values: Mapping[str, float]
) -> LearnedActuator:
    os.nice(_NICENESS)
    return _learn(config, logs, values, lambda _: None)


def _learn(
    config: Config, logs: Sequence[SavedLogs], values: Mapping[str, float], progress: Progress
) -> LearnedActuator:
    return learn_actuator_network(
        config, [each.read() for each in logs[-_LATEST:]], values, progress
    )

"""A run's use of Ray over time: whenever a session ends, another is tried after a pause."""

import logging
import math
import socket
import time
from collections.abc import Callable
from pathlib import Path

from adr.core.errors import ProcessDiedError, UnavailableError
from adr.core.retry import backoff
from adr.rl.training_report import TrainingReport
from adr.service.addresses import socket_address
from adr.service.ray.job import ClusterOptions, ClusterRefusedError, DriverSetup, TrainingJob
from adr.service.ray.session import RayLostError, Session

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 4, 120
_SOUND_SESSION_SECONDS = 600  # After one this long, the pauses start from the first again.

_log = logging.getLogger(__name__)


class Cluster:
    """A Ray cluster that may be slow to start, or be lost. Only one thread may change it."""

    def __init__(self, options: ClusterOptions, local_modules: tuple[Path, ...] = ()) -> None:
        self.options = options
        self.session: Session | None = None
        self._local_modules = local_modules
        self._has_joined = False
        self._pauses = backoff(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS, math.inf)
        self._retry_at = self._started_at = 0.0

    def open(self) -> None:
        """Begin to start or join it. An address at which nothing listens is refused at once."""
        if self.options.address not in (None, "auto"):
            _check_reachable(str(self.options.address))
        self._start_session()

    def next_report(
        self, make_job: Callable[[], TrainingJob], timeout: float
    ) -> TrainingReport | None:
        """Return a report if one comes in time. Raise `RayLostError` once for each lost session."""
        if self.session is None and time.monotonic() >= self._retry_at:
            self._start_session()
        if self.session is None:
            return None
        if not self.session.job.done():
            self.session.job.set_result(make_job())
        try:
            return self.session.next_report(timeout)
        except (RayLostError, ClusterRefusedError) as error:
            if isinstance(error, ClusterRefusedError) and not self._has_joined:
                raise
            self._plan_retry(self.session.has_joined, str(error).rstrip("."))
            raise RayLostError(str(error)) from None

    def close(self) -> None:
        if self.session is not None:
            self.session.close()
            self.session = None

    def _start_session(self) -> None:
        self._started_at = time.monotonic()
        try:
            self.session = Session(
                DriverSetup(self.options, self._local_modules, is_first=not self._has_joined)
            )
        except (OSError, ProcessDiedError) as error:  # The disk or the memory is full.
            self._plan_retry(False, str(error))

    def _plan_retry(self, had_joined: bool, cause: str) -> None:
        self.close()
        self._has_joined |= had_joined
        if time.monotonic() > self._started_at + _SOUND_SESSION_SECONDS:
            self._pauses = backoff(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS, math.inf)
        pause = next(self._pauses)
        self._retry_at = time.monotonic() + pause
        failure = "did not start" if self.options.address is None else "could not be joined"
        _log.warning(
            f"Ray {'is lost' if had_joined else failure}: {cause}. "
            f"This process trains meanwhile, and tries Ray again in {pause:.0f} s."
        )


def _check_reachable(address: str) -> None:
    """Refuse an address where nothing listens. Ray itself would go on trying for minutes."""
    try:
        socket.create_connection(socket_address(address), timeout=10).close()
    except OSError as error:
        raise UnavailableError(
            f"no Ray cluster answers at {address}: {error.strerror or error}. "
            "Give the address that `ray start --head` printed."
        ) from None

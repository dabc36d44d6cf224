"""Keeps MLflow up to date from a child process, so that training never waits for it."""

import contextlib
import fcntl
import logging
import re
from collections.abc import Iterator
from functools import partial

from adr.core.errors import AdrError, UnavailableError
from adr.core.process import ChildProcess
from adr.core.retry import retry
from adr.service.jobs.periodic import CheckCancelled, periodic
from adr.service.mlflow.tracking import MlflowRun, find_experiment
from adr.service.monitoring import Metrics
from adr.store import RunDirectory

_SYNC_SECONDS = 3.0
_LAST_SYNC_TIMEOUT = 60
_MAX_START_SECONDS = 600  # On busy cores the mirror is slow to start, since it yields to training.
_NICENESS = 11  # Training comes first, and still leaves the mirror a good share of a core.

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def mirroring(
    directory: RunDirectory, server: str = "", metrics: Metrics | None = None
) -> Iterator[None]:
    """Mirror to the server or the directory until the context ends, then bring it up to date."""
    job = _MirrorJob(directory, server, metrics or Metrics())
    with contextlib.closing(job), periodic(_SYNC_SECONDS, job.poll):
        yield


def mirrored_experiment(directory: RunDirectory) -> str:
    """Return the id of the run's experiment in the directory's own MLflow database."""

    def find() -> str:
        # Bring that database up to date, unless a service is mirroring to it.
        with contextlib.suppress(BlockingIOError), _sole_writer(directory, "", wait=False):
            MlflowRun(directory, store).catch_up("FINISHED")
        return find_experiment(directory, store)

    with directory.open_store() as store:
        return retry(find, UnavailableError, pauses=[1.0] * _MAX_START_SECONDS)


def redacted(text: str, server: str) -> str:
    """Return the text without the server's user, password and query, wherever it has them."""
    for pattern in (r"://(.+)@", r"\?(.+)", r"://[^:/]*:(.+)@"):
        for secret in re.findall(pattern, server):
            text = text.replace(secret, "...")
    return text


class _MirrorJob:
    """The periodic job that has the mirror sync, reports how that went, and restarts it."""

    def __init__(self, directory: RunDirectory, server: str, metrics: Metrics) -> None:
        title = f"{__name__} {directory.path}"
        mirror = partial(ChildProcess, _Mirror, directory, server)
        self._start_child = partial(mirror, title=title, niceness=_NICENESS, cleans_up=True)
        self._metrics = metrics
        self._failing = False
        self._child = self._start_child()

    def poll(self, check_cancelled: CheckCancelled) -> None:
        try:
            self._child.send(_Mirror.sync, "RUNNING")
            self._report(self._child.receive(while_waiting=check_cancelled))
        except (AdrError, OSError):  # It died, or could not open its lock or the store.
            self._child.close()
            self._metrics.count_death("mirror")
            _log.warning("The MLflow mirror died, and starts again.")
            self._child = self._start_child()

    def close(self) -> None:
        with contextlib.closing(self._child), contextlib.suppress(AdrError, OSError):
            self._child.send(_Mirror.sync, "FINISHED")
            self._report(self._child.receive(_LAST_SYNC_TIMEOUT))

    def _report(self, error: str) -> None:
        self._metrics.mlflow_up.set(not error)
        if error and not self._failing:
            _log.warning("MLflow is behind, and will catch up from the store: %s", error)
        elif self._failing and not error:
            _log.info("MLflow has caught up.")
        self._failing = bool(error)


class _Mirror:
    """The child's side: copies what is new in the store to MLflow."""

    def __init__(self, directory: RunDirectory, server: str) -> None:
        self._directory = directory
        self._server = server
        self._resources = contextlib.ExitStack()
        self._run: MlflowRun | None = None
        self._resources.enter_context(_sole_writer(directory, server, wait=True))
        self._store = self._resources.enter_context(directory.open_store())
        self.sync("RUNNING")

    def sync(self, state: str) -> str:
        """Catch up, and set the MLflow run's state. Return what went wrong, if anything did."""
        self._state = state
        try:
            if self._run is None:
                self._run = MlflowRun(self._directory, self._store, self._server)
            self._run.catch_up(state)
        except Exception as error:
            self._run = None
            return redacted(str(error) or repr(error), self._server)[:500]
        return ""

    def close(self) -> None:
        with self._resources:
            if self._state != "FINISHED":  # The service was killed.
                self.sync("FINISHED")


@contextlib.contextmanager
def _sole_writer(directory: RunDirectory, server: str, wait: bool) -> Iterator[None]:
    """Lock out other mirrors. That of a controller that was killed may still be syncing."""
    with directory.mlflow_lock(remote=bool(server)).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield

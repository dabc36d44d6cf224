"""Keeps MLflow up to date from a process of its own, so that training never waits for it."""

import contextlib
import fcntl
import json
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from adr.core.errors import UnavailableError
from adr.service.companion import companion, dismissed
from adr.service.jobs.background import in_background
from adr.service.mlflow.tracking import MlflowRun, find_experiment
from adr.service.monitoring.metrics import Metrics
from adr.store import RunDirectory, Store

_FLUSH_SECONDS = 3.0
_PATIENCE_SECONDS = 60
_LONGEST_START_SECONDS = 600
"""On busy cores the mirror is slow to start, since it yields to training."""
_NICENESS = 11
"""Training comes first, and still leaves this a good share of a core."""
_SERVER_VARIABLE = "ADR_MIRROR_TO"
"""Not an argument, which anyone on the machine could read: it may hold a password."""
_MARK = "Mirrored: "

_log = logging.getLogger(__name__)


def mirroring(
    directory: RunDirectory, server: str | None = None, metrics: Metrics | None = None
) -> contextlib.AbstractContextManager[None]:
    """Mirror to the server or the directory until the context ends, then bring it up to date."""
    metrics = metrics or Metrics()
    environment = os.environ | {_SERVER_VARIABLE: server or ""}

    def keep_alive(ending: threading.Event) -> None:
        while True:
            with companion(
                __name__, str(directory.path), _PATIENCE_SECONDS, environment
            ) as process:
                listener = threading.Thread(target=_listen, args=(process.stdout, metrics))
                listener.start()
                while not (last := ending.wait(_FLUSH_SECONDS)) and process.poll() is None:
                    pass
            listener.join()
            if last:
                return
            metrics.deaths.labels("mirror").inc()
            _log.warning("The MLflow mirror died, and starts again.")

    return in_background(keep_alive)


def mirrored_experiment(directory: RunDirectory) -> str:
    """Return the id of the run's experiment in the directory's own copy.

    If nothing is mirroring to that copy, bring it up to date first.
    """
    with contextlib.closing(Store.existing(directory.database)) as store:
        for _ in range(_LONGEST_START_SECONDS):
            with contextlib.suppress(BlockingIOError), _sole_writer(directory, None, wait=False):
                MlflowRun(directory, store).catch_up("FINISHED")
            if (id := find_experiment(directory, store)) is not None:
                return id
            time.sleep(1)
    raise UnavailableError(f"{directory.path}: MLflow has no run for it yet. Try again later.")


def redacted(text: str, server: str) -> str:
    """Return the text without the server's user, password and query, wherever it has them."""
    for secret in re.findall(r"://(.+)@", server) + re.findall(r"\?(.+)", server):
        text = text.replace(secret, "...")
    for password in re.findall(r"://[^:/]*:(.+)@", server):
        text = text.replace(password, "...")
    return text


def _listen(lines: Iterable[str], metrics: Metrics) -> None:
    failing = False
    for line in lines:
        if line.startswith(_MARK):
            error = json.loads(line.removeprefix(_MARK))
            metrics.mlflow_up.set(not error)
            if error and not failing:
                _log.warning("MLflow is behind, and will catch up from the store: %s", error)
            elif failing and not error:
                _log.info("MLflow has caught up.")
            failing = bool(error)


@contextlib.contextmanager
def _sole_writer(directory: RunDirectory, server: str | None, wait: bool) -> Iterator[None]:
    """The mirror of a controller that was killed may still be at its last flush."""
    with directory.mlflow_lock(remote=bool(server)).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _main(directory: RunDirectory, server: str) -> None:
    tracking, error, last = None, "", False
    with (
        _sole_writer(directory, server, wait=True),
        contextlib.closing(Store.existing(directory.database)) as store,
    ):
        while not last:
            last = dismissed(_FLUSH_SECONDS if tracking or error else 0)
            try:
                tracking = tracking or MlflowRun(directory, store, server)
                tracking.catch_up("FINISHED" if last else "RUNNING")
                error = ""
            except Exception as failure:
                tracking, error = None, redacted(str(failure) or repr(failure), server)[:500]
            with contextlib.suppress(BrokenPipeError):
                os.write(sys.stdout.fileno(), f"\n{_MARK}{json.dumps(error)}\n".encode())


if __name__ == "__main__":
    os.nice(_NICENESS)
    _main(RunDirectory(Path(sys.argv[1])), os.environ[_SERVER_VARIABLE])

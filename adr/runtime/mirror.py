"""Keeps MLflow up to date from a process of its own, so that training never waits for it."""

import contextlib
import fcntl
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from adr.errors import UnavailableError
from adr.runtime.companion import companion, dismissed
from adr.runtime.tracking import Tracking, find_experiment
from adr.store import RunDirectory, Store

_FLUSH_SECONDS = 3.0
_PATIENCE_SECONDS = 60
_LONGEST_START_SECONDS = 600
"""On busy cores the mirror is slow to start, since it yields to training."""
_NICENESS = 11
"""Training comes first, and still leaves this a good share of a core."""


@contextlib.contextmanager
def mirroring(directory: RunDirectory) -> Iterator[None]:
    """Mirror until the context ends, then bring MLflow up to date."""
    with companion(__name__, str(directory.path), _PATIENCE_SECONDS):
        yield


def mirrored_experiment(directory: RunDirectory) -> str:
    """Return the id of the run's MLflow experiment. If nothing is mirroring, catch up first."""
    with contextlib.closing(Store.existing(directory.database)) as store:
        for _ in range(_LONGEST_START_SECONDS):
            with contextlib.suppress(BlockingIOError), _sole_writer(directory, wait=False):
                Tracking(directory, store).catch_up("FINISHED")
            if (id := find_experiment(directory, store)) is not None:
                return id
            time.sleep(1)
    raise UnavailableError(f"{directory.path}: MLflow has no run for it yet. Try again later.")


@contextlib.contextmanager
def _sole_writer(directory: RunDirectory, wait: bool) -> Iterator[None]:
    with directory.mlflow_lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _main(directory: RunDirectory) -> None:
    tracking, failing, last = None, False, False
    with (
        _sole_writer(directory, wait=True),
        contextlib.closing(Store.existing(directory.database)) as store,
    ):
        while not last:
            pause = _FLUSH_SECONDS if tracking or failing else 0
            last = dismissed(pause)
            try:
                tracking = tracking or Tracking(directory, store)
                tracking.catch_up("FINISHED" if last else "RUNNING")
                failing = False
            except Exception as error:
                if not failing:
                    print(f"MLflow is behind, and will catch up: {error}", file=sys.stderr)
                tracking, failing = None, True


if __name__ == "__main__":
    os.nice(_NICENESS)
    _main(RunDirectory(Path(sys.argv[1])))

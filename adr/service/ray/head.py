"""Keeps an embedded Ray from a process of its own, so that training need not wait for its start."""

import contextlib
import os
import site
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from adr.core.errors import UnavailableError
from adr.service.companion import companion, dismissed

_MARK = "Ray is at "
_NICENESS = 6
"""The learner comes first: while Ray starts it trains alone, and later every worker waits on it."""
_LONGEST_TEMP_PATH = 20
"""Ray puts sockets deep in its temporary folder, and a socket's path may have 107 bytes."""


@contextlib.contextmanager
def head(cpus: int) -> Iterator[Callable[[], str]]:
    """Start Ray. Yield a function that waits until it is up, and returns its address."""

    def address() -> str:
        for line in process.stdout or ():
            if line.startswith(_MARK):
                return line.removeprefix(_MARK).strip()
        raise UnavailableError("Ray did not start. Use --workers 0 to run without it.")

    with companion(__name__, str(cpus)) as process:
        yield address


def _main(cpus: int) -> None:
    short = None if len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH else "/tmp"
    with tempfile.TemporaryDirectory(prefix="adr-", dir=short, ignore_cleanup_errors=True) as home:
        # A head asks cloud metadata addresses where it runs, unless its home has this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)

        from adr.service.ray.cluster import hosting

        with hosting(cpus, home) as address, contextlib.suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), f"{_MARK}{address}\n".encode())
            dismissed()


if __name__ == "__main__":
    os.nice(_NICENESS)
    _main(int(sys.argv[1]))

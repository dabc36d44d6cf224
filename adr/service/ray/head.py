"""An embedded Ray cluster of one node. It runs in a child process, so training need not wait."""

import contextlib
import logging
import operator
import os
import site
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from adr.core.errors import UnavailableError
from adr.core.process import ChildProcess

_NICENESS = 6  # The learner comes first: it trains alone as Ray starts, and later all wait on it.
_MAX_TEMP_PATH_LENGTH = 20  # Ray puts sockets deep in it, and a socket's path may have 107 bytes.
_OBJECT_STORE_BYTES = 256 * 2**20


@contextlib.contextmanager
def embedded_head(cpus: int) -> Iterator[Callable[[], str]]:
    """Start Ray. Yield a function that waits until it is up, and returns its address."""
    child = ChildProcess(_Head, cpus, niceness=_NICENESS, cleans_up=True)

    def wait_for_address() -> str:
        try:
            child.send(operator.attrgetter("address"))
            return str(child.receive())
        except Exception as error:
            raise UnavailableError(
                f"Ray did not start. Use --workers 0 to run without it. ({error})"
            ) from None

    with contextlib.closing(child):
        yield wait_for_address


class _Head:
    """Ray's head node, with a temporary home of its own."""

    def __init__(self, cpus: int) -> None:
        parent = None if len(tempfile.gettempdir()) <= _MAX_TEMP_PATH_LENGTH else "/tmp"
        with contextlib.ExitStack() as resources:
            home = resources.enter_context(
                tempfile.TemporaryDirectory(prefix="adr-", dir=parent, ignore_cleanup_errors=True)
            )
            # A head asks cloud metadata addresses where it runs, unless its home has this file.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
            import ray  # Only now, since it reads the environment on import.

            resources.callback(ray.shutdown)
            context: Any = ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                include_dashboard=False,
                object_store_memory=_OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _temp_dir=home,
            )
            self.address: str = context.address_info["gcs_address"]
            self.close = resources.pop_all().close

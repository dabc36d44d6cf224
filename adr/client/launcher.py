"""`adr.serve`: finds the service of a config, or starts it for as long as trainers use it."""

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

from adr.client.connection import Client, connect
from adr.client.prefetcher import close_prefetchers
from adr.core import errors
from adr.core.measurements import PathLike

_started: list[subprocess.Popen[str]] = []


def serve(
    config: PathLike, *, directory: PathLike | None = None, listen: str | None = None
) -> Client:
    """Connect to the service that holds the config's run directory, and start it if none does.

    It runs the `adr` command of the full package, which may be in another environment: on the
    `PATH`, or where `ADR_COMMAND` says.
    """
    command = [*_adr_command(), "attach", os.fspath(config)]
    command += [] if listen is None else ["--listen", listen]
    command += [] if directory is None else ["--dir", os.fspath(directory)]
    # In a session of its own, so that after Ctrl-C it still takes the trainer's last results.
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    assert process.stdout is not None
    if not (line := process.stdout.readline()):
        raise errors.UnavailableError(f"adr serve ended with the code {process.wait()}.")
    answer = json.loads(line)
    if "error" in answer:
        process.communicate()
        raise getattr(errors, answer["kind"])(answer["error"])
    _started.append(process)
    return connect(answer["address"], experiment=answer["experiment"])


def _adr_command() -> list[str]:
    if "ADR_COMMAND" not in os.environ and find_spec("adr.cli"):
        return [sys.executable, "-m", "adr"]
    name = os.environ.get("ADR_COMMAND", "adr")
    if path := shutil.which(os.path.expanduser(name)):  # noqa: PTH111
        return [path]
    raise errors.UnavailableError(
        f'there is no command "{name}". Install the full package in an environment of its own, '
        "and set ADR_COMMAND to its bin/adr."
    )


@atexit.register
def _stop_services() -> None:
    """Wait until each has saved its run, or says that it goes on for other trainers."""
    if _started:
        close_prefetchers()
    for process in _started:
        assert process.stdin is not None
        assert process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            print(file=process.stdin, flush=True)  # A forked child may keep it from closing.
        if not process.stdout.readline():
            process.wait()

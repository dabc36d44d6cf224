"""Runs MLflow's own web server on a run directory."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from adr.client.wire import split_address
from adr.core.errors import AdrError
from adr.service.grpc.server import check_address
from adr.service.mlflow import charts
from adr.service.mlflow.mirror import mirrored_experiment
from adr.service.mlflow.tracking import QUIET, tracking_uri
from adr.store import RunDirectory

_CHARTS_ONLY = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
_START_SECONDS = 120
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Viewer:
    url: str
    """Of the run's charts."""
    process: subprocess.Popen[bytes]


@contextlib.contextmanager
def open_viewer(directory: RunDirectory, listen: str) -> Iterator[Viewer]:
    host, port = split_address(listen)[0].strip("[]"), check_address(listen)
    page = charts.page(mirrored_experiment(directory))
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--workers", "1"),
        *("--backend-store-uri", tracking_uri(directory.mlflow_database), "--no-serve-artifacts"),
        *("--default-artifact-root", directory.mlflow_artifacts.resolve().as_uri()),
        *("--host", host, "--port", str(port)),
    ]
    environment = os.environ | QUIET | _CHARTS_ONLY
    with tempfile.TemporaryFile() as output:
        # In a session of its own, so that its own children can be ended with it.
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            if not _comes_up(process, host, port):
                output.seek(0)
                raise AdrError(f"MLflow did not start:\n{output.read().decode()[-2000:]}")
            yield Viewer(f"http://{split_address(listen)[0]}:{port}/{page}", process)
        finally:
            _end_session(process)


def _comes_up(process: subprocess.Popen[bytes], host: str, port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
        time.sleep(0.2)
    return False


def _end_session(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()

"""Runs MLflow's own web server on a run directory."""

import contextlib
import os
import socket
import tempfile
import time
from collections.abc import Callable
from typing import NoReturn

from adr.client.wire import split_address
from adr.core.errors import AdrError, ProcessDiedError
from adr.core.process import ChildProcess
from adr.core.retry import backoff, retry
from adr.service.addresses import check_address, is_loopback
from adr.service.mlflow.charts import view_address
from adr.service.mlflow.mirror import mirrored_experiment
from adr.service.mlflow.tracking import NO_TELEMETRY, artifact_root, tracking_uri
from adr.store import RunDirectory

_START_SECONDS = 120
_POLL_SECONDS = 0.3
_LOCALHOST, _EVERYWHERE = ("localhost", "127.0.0.1", "[::1]"), ("0.0.0.0", "[::]")


def serve_ui(directory: RunDirectory, listen: str, on_ready: Callable[[str], None]) -> NoReturn:
    """Run the server until interrupted. `on_ready` gets the URL of the run's charts."""
    host, _ = split_address(listen)
    port = check_address(listen)
    page = view_address(mirrored_experiment(directory))
    arguments = [
        "server",
        "--workers=1",
        f"--backend-store-uri={tracking_uri(directory.mlflow_database)}",
        "--no-serve-artifacts",
        f"--default-artifact-root={artifact_root(directory)}",
        f"--host={host.strip('[]')}",
        f"--port={port}",
    ]
    if not is_loopback(listen):
        # MLflow answers only to private addresses, and only to pages that came from localhost.
        arguments += ["--allowed-hosts=*", f"--cors-allowed-origins=http://*:{port}"]
    elif host not in _LOCALHOST:
        arguments += [
            f"--allowed-hosts={host}:{port}",
            f"--cors-allowed-origins=http://{host}:{port}",
        ]
    with (
        tempfile.TemporaryFile() as output,
        contextlib.closing(ChildProcess(_run_mlflow, arguments, output=output)) as child,
    ):
        try:
            retry(
                lambda: socket.create_connection((host.strip("[]"), port), timeout=1).close(),
                OSError,
                backoff(_POLL_SECONDS, _POLL_SECONDS, time.monotonic() + _START_SECONDS),
                when=lambda _: not child.has_answer(),
            )
        except OSError:
            output.seek(0)
            raise AdrError(f"MLflow did not start:\n{output.read().decode()[-2000:]}") from None
        on_ready(f"http://{socket.gethostname() if host in _EVERYWHERE else host}:{port}/{page}")
        try:
            child.receive()
        except ProcessDiedError as error:
            raise AdrError(f"MLflow ended by itself: {error}.") from None
        raise AdrError("MLflow ended by itself.")


def _run_mlflow(arguments: list[str]) -> None:
    """In the child: run the `mlflow` command, which ends the process when it is done."""
    os.environ.update(NO_TELEMETRY, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    from mlflow.cli import cli

    cli.main(arguments, "mlflow")

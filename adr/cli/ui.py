"""`adr ui`: MLflow on a run directory."""

import os
import sys

from adr.cli.options import Listen, RunDirectoryArgument
from adr.cli.service_options import Insecure


def ui(
    path: RunDirectoryArgument, listen: Listen = "127.0.0.1:5000", insecure: Insecure = False
) -> None:
    """Open a run's charts in MLflow, while it runs or afterwards."""
    import webbrowser

    from adr.cli.terminal.foreground import ended_by_signals
    from adr.service.addresses import check_exposure
    from adr.service.mlflow.ui import open_ui
    from adr.store import RunDirectory

    directory = RunDirectory(path)
    directory.read_status()
    check_exposure(listen, "TLS and credentials, as MLflow has neither", insecure)
    print("Starting MLflow. Ctrl-C stops it.", flush=True)
    with ended_by_signals(), open_ui(directory, listen) as server:
        print(f"Charts: {server.url}", flush=True)
        has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if sys.stdout.isatty() and has_screen:
            webbrowser.open(server.url)
        server.wait()

"""`adr ui`: MLflow on a run directory."""

import contextlib
import os
import signal
import sys

from adr.cli.options import Listen, RunDirectoryArgument
from adr.cli.service_options import Insecure


def ui(
    path: RunDirectoryArgument, listen: Listen = "127.0.0.1:5000", insecure: Insecure = False
) -> None:
    """Open a run's charts in MLflow, while it runs or afterwards."""
    import webbrowser

    from adr.cli.terminal.foreground import on_stop_signals
    from adr.service.addresses import check_exposure
    from adr.service.mlflow.ui import serve_ui
    from adr.store import RunDirectory

    def open_charts(url: str) -> None:
        print(f"Charts: {url}", flush=True)
        has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if sys.stdout.isatty() and has_screen:
            webbrowser.open(url)

    directory = RunDirectory(path)
    directory.read_status()  # Refuses what is no run.
    check_exposure(listen, "TLS and credentials, as MLflow has neither", insecure)
    print("Starting MLflow. Ctrl-C stops it.", flush=True)
    on_stop_signals(signal.default_int_handler)  # There is nothing to save.
    with contextlib.suppress(KeyboardInterrupt):
        serve_ui(directory, listen, open_charts)

"""`adr ui`: MLflow on a run directory."""

import os
import sys
import time

from adr.cli.options import Listen, RunDirectoryArgument
from adr.errors import AdrError


def ui(path: RunDirectoryArgument, listen: Listen = "127.0.0.1:5000") -> None:
    """Open a run's charts in MLflow, while it runs or afterwards."""
    import webbrowser

    from adr.cli.foreground import StopRequest, print_log_messages
    from adr.runtime.viewer import open_viewer
    from adr.store import RunDirectory

    directory = RunDirectory(path)
    directory.read_status()
    stop = StopRequest()
    print_log_messages()
    print("Starting MLflow. Ctrl-C stops it.", flush=True)
    with open_viewer(directory, listen) as viewer:
        print(f"Charts: {viewer.url}", flush=True)
        has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if sys.stdout.isatty() and has_screen and not stop.made:
            webbrowser.open(viewer.url)
        while not stop.made:
            if (code := viewer.process.poll()) is not None:
                raise AdrError(f"MLflow ended by itself, with exit code {code}.")
            time.sleep(0.1)

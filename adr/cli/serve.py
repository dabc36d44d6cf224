"""`adr serve`: the service alone."""

import time

from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Directory, Listen


def serve(source: ConfigSource, path: Directory = None, listen: Listen = DEFAULT_ADDRESS) -> None:
    """Adapt ranges for your own trainer, and take measurements."""
    from adr.cli.foreground import StopRequest, default_directory, print_log_messages, showing

    stop = StopRequest()
    print_log_messages()

    from adr.config import load_config
    from adr.runtime.service import open_service
    from adr.store import RunDirectory

    config = load_config(source)
    directory = RunDirectory(path or default_directory(config.name))
    with open_service(config, directory, listen) as service, showing(service):
        while not stop.made:
            time.sleep(0.1)
    print(f"Saved in {directory.path}.")

"""`adr serve`: the service alone."""

import time

from adr.cli import serving
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Directory, Listen, LogFormat


def serve(
    source: ConfigSource,
    path: Directory = None,
    listen: Listen = DEFAULT_ADDRESS,
    learn_actuator: serving.LearnActuator = False,
    tls_cert: serving.TlsCert = None,
    tls_key: serving.TlsKey = None,
    client_ca: serving.ClientCa = None,
    tokens: serving.Tokens = None,
    insecure: serving.Insecure = False,
    rate_limit: serving.RateLimit = serving.RATE_LIMIT,
    metrics: serving.MetricsAddress = None,
    log_format: serving.Format = LogFormat.text,
) -> None:
    """Adapt ranges for your own trainer, and take measurements."""
    from adr.cli.foreground import StopRequest, default_directory, say, showing
    from adr.cli.logs import logging_as

    stop = StopRequest()
    with logging_as(log_format):
        from adr.config import load_config
        from adr.runtime.access import Access
        from adr.runtime.service import Ports, open_service
        from adr.store import RunDirectory

        access = Access.read(tls_cert, tls_key, client_ca, tokens)
        ports, config = Ports(listen, access, insecure, rate_limit, metrics), load_config(source)
        directory = RunDirectory(path or default_directory(config.name))
        with (
            open_service(config, directory, ports, learn_actuator=learn_actuator) as service,
            showing(service, log_format),
        ):
            while not stop.made:
                time.sleep(0.1)
        say(f"Saved in {directory.path}.", log_format)

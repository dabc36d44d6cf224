"""`adr serve`: the service alone."""

import time

from adr.cli import service_options
from adr.cli.options import DEFAULT_ADDRESS, ConfigSource, Directory, Listen, LogFormat


def serve(
    source: ConfigSource,
    path: Directory = None,
    listen: Listen = DEFAULT_ADDRESS,
    learn_actuator: service_options.LearnActuator = False,
    tls_cert: service_options.TlsCert = None,
    tls_key: service_options.TlsKey = None,
    client_ca: service_options.ClientCa = None,
    tokens: service_options.Tokens = None,
    insecure: service_options.Insecure = False,
    rate_limit: service_options.RateLimit = service_options.RATE_LIMIT,
    metrics: service_options.MetricsAddress = None,
    log_format: service_options.Format = LogFormat.text,
) -> None:
    """Adapt ranges for your own trainer, and take measurements."""
    from adr.cli.terminal.foreground import StopRequest, default_directory, say, showing
    from adr.cli.terminal.log_format import logging_as

    stop = StopRequest()
    with logging_as(log_format):
        from adr.config import load_config
        from adr.service.grpc.authorization import AccessPolicy
        from adr.service.service import ServerOptions, open_service
        from adr.store import RunDirectory

        access = AccessPolicy.read(tls_cert, tls_key, client_ca, tokens)
        ports, config = (
            ServerOptions(listen, access, insecure, rate_limit, metrics),
            load_config(source),
        )
        directory = RunDirectory(path or default_directory(config.name))
        with (
            open_service(config, directory, ports, learn_actuator=learn_actuator) as service,
            showing(service, log_format),
        ):
            while not stop.made:
                time.sleep(0.1)
        say(f"Saved in {directory.path}.", log_format)

"""Serves a controller over gRPC, with standard health checks and reflection."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from adr.client import wire
from adr.controller import Controller
from adr.core.errors import UnavailableError
from adr.service.grpc.authorization import AccessPolicy
from adr.service.grpc.interceptor import CallInterceptor
from adr.service.grpc.limits import MESSAGE_BYTES, OPEN_CALLS, THREADS, CallLimits
from adr.service.grpc.servicer import Servicer
from adr.service.jobs.periodic import periodic
from adr.service.monitoring import Metrics
from adr.v1 import controller_pb2 as pb
from adr.v1 import controller_pb2_grpc

_SERVICE = pb.DESCRIPTOR.services_by_name["Controller"].full_name
_DRAIN_SECONDS = 20
_DEADLINE_CHECK_SECONDS = 0.5
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # Or two servers would silently share one port.
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # Clients ping every 20 s.
    ("grpc.keepalive_time_ms", 60_000),  # So that the stream of a vanished watcher is closed.
]


@contextlib.contextmanager
def serve_grpc(
    controller: Controller,
    address: str,
    access: AccessPolicy | None = None,
    limits: CallLimits | None = None,
    metrics: Metrics | None = None,
) -> Iterator[str]:
    """Yield the address, with the port that was bound. At the end, open calls may finish."""
    access = access or AccessPolicy()
    limits = limits or CallLimits()
    server = grpc.server(
        ThreadPoolExecutor(THREADS),
        interceptors=[CallInterceptor(access, limits, metrics or Metrics())],
        options=_OPTIONS,
        maximum_concurrent_rpcs=OPEN_CALLS,
    )
    servicer = Servicer(controller)
    controller_pb2_grpc.add_ControllerServicer_to_server(servicer, server)
    health_checks = health.HealthServicer()
    health_checks.set(_SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_checks, server)
    names = [_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)
    port = _bind(server, address, access)
    with periodic(_DEADLINE_CHECK_SECONDS, lambda _: limits.cancel_overdue()):
        server.start()
        try:
            yield f"{wire.split_address(address)[0]}:{port}"
        finally:
            health_checks.enter_graceful_shutdown()
            stopped = server.stop(_DRAIN_SECONDS)
            servicer.stopping.set()
            stopped.wait()


def _bind(server: grpc.Server, address: str, access: AccessPolicy) -> int:
    try:
        if access.identity is None:
            return int(server.add_insecure_port(address))
        key_pair = (access.identity.key, access.identity.certificate)
        authority = access.client_authority
        tls = grpc.ssl_server_credentials([key_pair], authority, bool(authority))
        return int(server.add_secure_port(address, tls))
    except RuntimeError:
        message = f"cannot listen on {address}. Choose another with --listen."
        raise UnavailableError(message) from None

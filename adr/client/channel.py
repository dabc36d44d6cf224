"""A client's gRPC transport: deadlines, retries, and the errors that status codes stand for."""

import itertools
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from adr.client import wire
from adr.client.credentials import Credentials
from adr.core.errors import AccessError, AdrError, BusyError, InputError, UnavailableError
from adr.core.retry import backoff, retry
from adr.v1.controller_pb2_grpc import ControllerStub

_FIRST_PAUSE = 0.05  # seconds
_LONGEST_PAUSE = 2.0
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # The user named the service, and no proxy.
    # Find a restarted service within a second, whatever other channels have been through.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # Notice a connection that a network has dropped silently.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", 64 * 2**20),
]
_NOT_LISTENING = "Is adr run or adr serve listening there?"
_Code = grpc.StatusCode
_OUTAGE = (_Code.UNAVAILABLE, _Code.CANCELLED)  # A stopping server cancels calls not yet begun.


class Channel:
    """A gRPC channel that retries, raises `adr`'s errors, and can be passed to subprocesses."""

    def __init__(self, address: str, credentials: Credentials, waits: bool = False) -> None:
        wire.split_address(address)
        self._address = address
        self._credentials = credentials
        self._waits = waits  # For a service that has never answered
        token = credentials.token
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._channels: dict[int, tuple[grpc.Channel, ControllerStub]] = {}
        self._reached = self.closed = False

    def __reduce__(self) -> tuple[type["Channel"], tuple[str, Credentials, bool]]:
        return Channel, (self._address, self._credentials, self._waits)

    def call(
        self, method: str, request: Callable[[], Any], timeout: float, retry_for: float
    ) -> Any:
        """Call a method, retrying for `retry_for` seconds while the service is busy or away."""
        began = time.monotonic()

        def attempt() -> Any:
            return self._start(method, request(), began + timeout - time.monotonic())

        return self._retry(attempt, began + retry_for, max_busy_seconds=_LONGEST_PAUSE)

    def stream(self, method: str, request: Any, timeout: float) -> Iterator[Any]:
        """Yield answers until the service ends the stream. It is renewed at each deadline."""

        def open_stream() -> tuple[Any, list[Any]]:
            stream = self._start(method, request, timeout)
            return stream, list(itertools.islice(stream, 1))

        max_busy_seconds = -math.inf
        while not self.closed:
            deadline = time.monotonic() + timeout
            try:
                stream, first = self._retry(open_stream, deadline, max_busy_seconds)
            except AdrError:
                if self.closed:
                    return
                raise
            try:
                yield from itertools.chain(first, stream)
                return
            except grpc.RpcError:
                # The service takes a moment to free the previous stream's slot.
                max_busy_seconds = math.inf
            finally:
                stream.cancel()

    def close(self) -> None:
        self.closed = True
        if (opened := self._channels.get(os.getpid())) is not None:
            opened[0].close()

    def _retry(self, attempt: Callable[[], Any], deadline: float, max_busy_seconds: float) -> Any:
        """Retry while the service is away, or is busy for at most `max_busy_seconds`."""

        def is_transient(failure: grpc.RpcError) -> bool:
            error = self._to_error(failure)
            if isinstance(error, BusyError):
                return error.seconds <= max_busy_seconds
            may_be_starting = self._waits and self._hint(failure.details() or "") == _NOT_LISTENING
            return (self._reached or may_be_starting) and failure.code() in _OUTAGE

        pauses = backoff(_FIRST_PAUSE, _LONGEST_PAUSE, deadline)
        try:
            answer = retry(attempt, grpc.RpcError, pauses, when=is_transient)
        except grpc.RpcError as failure:
            raise self._to_error(failure) from None
        self._reached = True
        return answer

    def _start(self, method: str, request: Any, timeout: float) -> Any:
        """Start a call. Each process opens its own channel, since none survives a fork."""
        if self.closed:
            raise UnavailableError("the connection is closed.")
        if (process := os.getpid()) not in self._channels:
            channel = self._open()
            self._channels.setdefault(process, (channel, ControllerStub(channel)))
        return getattr(self._channels[process][1], method)(request, timeout, self._metadata)

    def _open(self) -> grpc.Channel:
        authority, identity = self._credentials.authority, self._credentials.identity
        if authority is None:
            return grpc.insecure_channel(self._address, _CHANNEL_OPTIONS)
        key_pair = (identity.key, identity.certificate) if identity else ()
        tls = grpc.ssl_channel_credentials(authority, *key_pair)
        return grpc.secure_channel(self._address, tls, _CHANNEL_OPTIONS)

    def _to_error(self, failure: Any) -> AdrError:
        code, details = failure.code(), failure.details() or ""
        if code == _Code.INVALID_ARGUMENT:
            return InputError(details)
        if code in (_Code.UNAUTHENTICATED, _Code.PERMISSION_DENIED):
            return AccessError(f"{self._address}: {details}")
        if code == _Code.RESOURCE_EXHAUSTED:
            # gRPC's own refusals, of a large message and of too many calls, name no time.
            default = -1 if "larger than max" in details else 0
            trailers = dict(failure.trailing_metadata() or ())
            milliseconds = int(trailers.get(wire.RETRY_AFTER, default))
            if milliseconds < 0:
                return InputError(details)
            return BusyError(f"{self._address}: {details}", milliseconds / 1000)
        if code in (*_OUTAGE, _Code.DEADLINE_EXCEEDED):
            hint = self._hint(details)
            return UnavailableError(f"{self._address}: no answer. {hint} ({details})")
        return AdrError(f"{self._address}: {code.name}: {details}")

    def _hint(self, details: str) -> str:
        hung_up = re.search("Socket closed|reset by peer|Broken pipe", details)
        if self._credentials.authority is None and hung_up and not self._reached:
            return "If it uses TLS, set ADR_CA to the authority that signed its certificate."
        if not self._reached and (hung_up or re.search("ssl|tls|verif", details.lower())):
            return (
                "Check that it uses TLS, that ADR_CA signed its certificate for this host name, "
                "and whether it asks for a client's (ADR_CERT and ADR_KEY)."
            )
        return _NOT_LISTENING

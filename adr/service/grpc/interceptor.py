"""What every call passes through: its token, the limits, and errors turned into status codes."""

import contextlib
import functools
import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from adr.client import wire
from adr.core.errors import (
    AccessError,
    AdrError,
    BusyError,
    InputError,
    TooLargeError,
    UnavailableError,
)
from adr.core.rate_limiter import RateLimiter
from adr.service.grpc.authorization import AccessPolicy, Role
from adr.service.grpc.limits import CallLimits
from adr.service.monitoring.metrics import Metrics

_NEEDED: dict[Role | None, tuple[str, ...]] = {
    None: ("Check", "Watch"),  # Health checks carry no token.
    "read": (
        *("GetStatus", "GetRanges", "WatchRanges", "GetHistory", "ListMeasurements", "GetReceipt"),
        *("GetPolicy", "ServerReflectionInfo"),
    ),
    "submit": ("SubmitValue", "SubmitLogs", "SubmitOutcomes"),
    "train": ("Assign", "Report", "Abandon"),
}
"""Every other call needs `administer`."""
_KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")
_LONGEST_DETAILS = 2000
"""In bytes. gRPC drops error details near 8 KiB, and may send a byte as three."""

_log = logging.getLogger(__name__)


class _UnknownTokenError(AccessError):
    pass


_CODES = {
    _UnknownTokenError: grpc.StatusCode.UNAUTHENTICATED,
    AccessError: grpc.StatusCode.PERMISSION_DENIED,
    TooLargeError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    Exception: grpc.StatusCode.INTERNAL,
}


class CallInterceptor(grpc.ServerInterceptor):  # type: ignore[misc]
    """Treats every request as a stream, so that a call is refused before any of it is read."""

    def __init__(self, access: AccessPolicy, limits: CallLimits, metrics: Metrics) -> None:
        self._access, self._limits, self._metrics = access, limits, metrics
        self._warnings = RateLimiter(per_second=0.1, burst=10)

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        if (handler := continuation(details)) is None:
            return None
        answers = functools.partial(self._answers, details.method.rpartition("/")[2], handler)
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(answers, None, handler.response_serializer)

        def only_answer(*call: Any) -> Any:
            [answer] = answers(*call)
            return answer

        return grpc.stream_unary_rpc_method_handler(only_answer, None, handler.response_serializer)

    def _answers(
        self, method: str, handler: Any, messages: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[Any]:
        with self._reported(method, context):
            client = self._admit(method, context)
            with self._limits.counted(client), self._limits.place(method):
                timed = self._limits.timed(messages, context.cancel)
                request: Any = (_parsed(each, handler.request_deserializer) for each in timed)
                if not handler.request_streaming and (request := next(request, None)) is None:
                    raise InputError("the call holds no request.")
                serve = next(filter(None, (getattr(handler, kind) for kind in _KINDS)))
                answer = serve(request, context)
                yield from answer if handler.response_streaming else [answer]

    def _admit(self, method: str, context: grpc.ServicerContext) -> tuple[str, str]:
        """Return who is calling: an address, and the token if it is a known one."""
        needed = next((role for role, names in _NEEDED.items() if method in names), "administer")
        scheme, _, token = (
            dict(context.invocation_metadata()).get("authorization", "").partition(" ")
        )
        roles = self._access.roles_of(token := token.strip() if scheme.lower() == "bearer" else "")
        if needed is not None and not roles:
            what = "does not know this token" if token else "needs a token"
            raise _UnknownTokenError(f"the service {what}. Set ADR_TOKEN or ADR_TOKEN_FILE.")
        if needed is not None and needed not in roles:
            raise AccessError(f'{method} needs a token with the role "{needed}".')
        known = self._access.roles and roles
        return _host(context), token if known else ""

    @contextlib.contextmanager
    def _reported(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        began, code = time.monotonic(), grpc.StatusCode.CANCELLED
        try:
            yield
            code = grpc.StatusCode.OK
        except grpc.RpcError:
            raise  # The client has gone.
        except Exception as error:
            code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
            if isinstance(error, AccessError) and self._warnings.try_acquire(began):
                _log.warning("Refused %s from %s: %s", method, _host(context), code.name)
            if isinstance(error, BusyError | TooLargeError):
                wait = math.ceil(1000 * error.seconds) if isinstance(error, BusyError) else -1
                context.set_trailing_metadata([(wire.RETRY_AFTER, str(wait))])
            if not isinstance(error, AdrError):
                _log.exception("%s failed", method)
                context.abort(code, "the service failed on this request, and has logged why.")
            context.abort(code, _shortened(str(error)))
        finally:
            self._metrics.count_call(method, code.name, time.monotonic() - began)


def _parsed(message: bytes, parse: Callable[[bytes], Any]) -> Any:
    try:
        return parse(message)
    except DecodeError:
        raise InputError("the request is not a message of this call's type.") from None


def _host(context: grpc.ServicerContext) -> str:
    return str(context.peer()).partition(":")[2].rpartition(":")[0]


def _shortened(details: str) -> str:
    return details.encode(errors="replace")[:_LONGEST_DETAILS].decode(errors="ignore")

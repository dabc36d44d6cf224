"""What every call passes through: authorization, the limits, and errors as status codes."""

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
from adr.core import errors
from adr.core.rate_limiter import RateLimiter
from adr.service.grpc.authorization import AccessPolicy, UnknownTokenError
from adr.service.grpc.limits import CallLimits
from adr.service.monitoring import Metrics

_CALL_KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")
_MAX_DETAILS_BYTES = 2000  # gRPC drops error details near 8 KiB, and may send a byte as three.
_STATUS_CODES = {
    UnknownTokenError: grpc.StatusCode.UNAUTHENTICATED,
    errors.AccessError: grpc.StatusCode.PERMISSION_DENIED,
    errors.TooLargeError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
    Exception: grpc.StatusCode.INTERNAL,
}

_log = logging.getLogger(__name__)


class CallInterceptor(grpc.ServerInterceptor):  # type: ignore[misc]
    """The interceptor of all calls. It takes each request as a stream, to refuse it unread."""

    def __init__(self, access: AccessPolicy, limits: CallLimits, metrics: Metrics) -> None:
        self._access = access
        self._limits = limits
        self._metrics = metrics
        self._warnings = RateLimiter(per_second=0.1, burst=10)

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        if (handler := continuation(details)) is None:
            return None
        handle = functools.partial(self._handle, details.method.rpartition("/")[2], handler)
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(handle, None, handler.response_serializer)

        def handle_unary(*call: Any) -> Any:
            [response] = handle(*call)
            return response

        return grpc.stream_unary_rpc_method_handler(handle_unary, None, handler.response_serializer)

    def _handle(
        self, method: str, handler: Any, messages: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[Any]:
        """Yield the responses to one call."""
        with self._report_outcome(method, context):
            header = dict(context.invocation_metadata()).get("authorization", "")
            token = self._access.authorize(method, header)
            with self._limits.open_call(method, client=(_peer_host(context), token)):
                messages = self._limits.with_deadline(messages, context.cancel)
                request: Any = (_parse(data, handler.request_deserializer) for data in messages)
                if not handler.request_streaming and (request := next(request, None)) is None:
                    raise errors.InputError("the call holds no request.")
                serve = next(filter(None, (getattr(handler, kind) for kind in _CALL_KINDS)))
                response = serve(request, context)
                yield from response if handler.response_streaming else [response]

    @contextlib.contextmanager
    def _report_outcome(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Turn an error into the call's status code, and count the call in the metrics."""
        started = time.monotonic()
        code = grpc.StatusCode.CANCELLED
        try:
            yield
            code = grpc.StatusCode.OK
        except grpc.RpcError:
            raise  # The client has gone.
        except Exception as error:
            code = next(code for kind, code in _STATUS_CODES.items() if isinstance(error, kind))
            if isinstance(error, errors.AccessError) and self._warnings.try_acquire(started):
                _log.warning("Refused %s from %s: %s", method, _peer_host(context), code.name)
            if isinstance(error, errors.BusyError):
                milliseconds = math.ceil(1000 * error.seconds)
                context.set_trailing_metadata([(wire.RETRY_AFTER, str(milliseconds))])
            elif isinstance(error, errors.TooLargeError):
                context.set_trailing_metadata([(wire.RETRY_AFTER, "-1")])  # Never.
            if not isinstance(error, errors.AdrError):
                _log.exception("%s failed", method)
                context.abort(code, "the service failed on this request, and has logged why.")
            details = str(error).encode(errors="replace")[:_MAX_DETAILS_BYTES]
            context.abort(code, details.decode(errors="ignore"))
        finally:
            self._metrics.count_call(method, code.name, time.monotonic() - started)


def _parse(message: bytes, deserialize: Callable[[bytes], Any]) -> Any:
    try:
        return deserialize(message)
    except DecodeError:
        raise errors.InputError("the request is not a message of this call's type.") from None


def _peer_host(context: grpc.ServicerContext) -> str:
    return str(context.peer()).partition(":")[2].rpartition(":")[0]

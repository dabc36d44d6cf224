"""Serves a controller over gRPC, with standard health checks and reflection."""

import contextlib
import ipaddress
import itertools
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from adr import wire
from adr.controller import Controller
from adr.episodes import RefusedResults, check_count
from adr.errors import InputError, UnavailableError
from adr.v1 import controller_pb2 as pb
from adr.v1 import controller_pb2_grpc

_SERVICE = pb.DESCRIPTOR.services_by_name["Controller"].full_name
_THREADS = 32
_MOST_WATCHERS = 16
"""Each holds a thread, and must leave enough for the other calls."""
_WATCHER_CHECK_SECONDS = 0.5
_RESPONSE_BYTES = 3 * 2**20
_MOST_REFUSALS = 1000
_LONGEST_DETAILS = 2000
"""gRPC drops error details near 8 KiB."""
_GRACE_SECONDS = 2

_log = logging.getLogger(__name__)


def check_address(address: str) -> int:
    """Return the port, or a free one for 0. Unlike gRPC and MLflow, say why it cannot be had."""
    host, port = wire.split_address(address)
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(place, family=family) as trial:
            ip, port = trial.getsockname()[:2]
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0].lower()
        raise UnavailableError(
            f"cannot listen on {address}: {reason}. Choose another with --listen; "
            "port 0 picks a free one."
        ) from None
    if not ipaddress.ip_address(ip).is_loopback:
        _log.warning("Anyone who can reach %s can use it: it asks for no credentials.", address)
    return int(port)


@contextlib.contextmanager
def serving(controller: Controller, address: str) -> Iterator[str]:
    """Serve until the context ends. Yields the address, with the port that was bound."""
    # Without this option two servers would silently share one port.
    server = grpc.server(ThreadPoolExecutor(_THREADS), options=[("grpc.so_reuseport", 0)])
    servicer = _Servicer(controller)
    controller_pb2_grpc.add_ControllerServicer_to_server(servicer, server)
    checks = health.HealthServicer()
    checks.set(_SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise UnavailableError(
            f"cannot listen on {address}. Choose another with --listen."
        ) from None
    server.start()
    try:
        yield f"{wire.split_address(address)[0]}:{port}"
    finally:
        checks.enter_graceful_shutdown()
        servicer.stopping.set()
        server.stop(_GRACE_SECONDS).wait()


class _Servicer(controller_pb2_grpc.ControllerServicer):
    """Translates, and decides nothing."""

    def __init__(self, controller: Controller) -> None:
        self.stopping = threading.Event()
        self._controller = controller
        self._experiment = controller.status().experiment
        self._watchers = threading.Semaphore(_MOST_WATCHERS)

    def SubmitValue(
        self, request: pb.SubmitValueRequest, context: grpc.ServicerContext
    ) -> pb.Receipt:
        with self._call(request.experiment, context):
            return wire.encode_receipt(self._controller._submit(wire.decode_value(request)))

    def SubmitLogs(
        self, requests: Iterator[pb.SubmitLogsRequest], context: grpc.ServicerContext
    ) -> pb.Receipt:
        first = next(requests, pb.SubmitLogsRequest())
        with self._call(first.header.experiment, context):
            if not first.HasField("header"):
                raise InputError("a stream of logs must start with a header.")
            measurement = wire.decode_logs(first.header, requests)
            return wire.encode_receipt(self._controller._submit(measurement))

    def SubmitOutcomes(
        self, request: pb.SubmitOutcomesRequest, context: grpc.ServicerContext
    ) -> pb.Receipt:
        with self._call(request.experiment, context):
            return wire.encode_receipt(self._controller._submit(wire.decode_outcomes(request)))

    def ListMeasurements(
        self, request: pb.ListMeasurementsRequest, context: grpc.ServicerContext
    ) -> pb.ListMeasurementsResponse:
        with self._call(request.experiment, context):
            page = self._controller._measurements(request.after)
            return pb.ListMeasurementsResponse(measurements=map(wire.encode_listing, page))

    def Accept(self, request: pb.ReviewRequest, context: grpc.ServicerContext) -> pb.Receipt:
        with self._call(request.experiment, context):
            return wire.encode_receipt(self._controller.accept(request.id))

    def Retract(self, request: pb.ReviewRequest, context: grpc.ServicerContext) -> pb.Receipt:
        with self._call(request.experiment, context):
            return wire.encode_receipt(self._controller.retract(request.id))

    def GetReceipt(
        self, request: pb.GetReceiptRequest, context: grpc.ServicerContext
    ) -> pb.Receipt:
        with self._call(request.experiment, context):
            return wire.encode_receipt(self._controller.receipt(request.id))

    def GetRanges(self, request: pb.GetRangesRequest, context: grpc.ServicerContext) -> pb.Ranges:
        with self._call(request.experiment, context):
            return wire.encode_ranges(self._controller.ranges())

    def WatchRanges(
        self, request: pb.WatchRangesRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.Ranges]:
        with self._call(request.experiment, context):
            if not self._watchers.acquire(blocking=False):
                raise UnavailableError(f"{_MOST_WATCHERS} clients are watching already.")
            try:
                version = 0
                while context.is_active() and not self.stopping.is_set():
                    ranges = self._controller._ranges_after(version, _WATCHER_CHECK_SECONDS)
                    if ranges is not None:
                        version = ranges.version
                        yield wire.encode_ranges(ranges)
            finally:
                self._watchers.release()

    def GetHistory(
        self, request: pb.GetHistoryRequest, context: grpc.ServicerContext
    ) -> pb.GetHistoryResponse:
        with self._call(request.experiment, context):
            versions = [
                wire.encode_ranges(each) for each in self._controller._history(request.after)
            ]
            sizes = itertools.accumulate(version.ByteSize() for version in versions)
            fitting = sum(size <= _RESPONSE_BYTES for size in sizes)
            return pb.GetHistoryResponse(versions=versions[: max(fitting, 1)])

    def Steer(self, request: pb.SteerRequest, context: grpc.ServicerContext) -> pb.Ranges:
        with self._call(request.experiment, context):
            return wire.encode_ranges(self._controller._steer(wire.decode_order(request)))

    def GetStatus(self, request: pb.GetStatusRequest, context: grpc.ServicerContext) -> pb.Status:
        with self._call(request.experiment, context):
            return wire.encode_status(self._controller.status())

    def Assign(self, request: pb.AssignRequest, context: grpc.ServicerContext) -> pb.AssignResponse:
        with self._call(request.experiment, context):
            check_count(request.count)
            names = list(self._controller.ranges())
            fitting = _RESPONSE_BYTES // (8 * len(names) + 40)
            return wire.encode_assignments(
                names, self._controller.assign(min(request.count, fitting))
            )

    def Report(self, request: pb.ReportRequest, context: grpc.ServicerContext) -> pb.ReportResponse:
        with self._call(request.experiment, context):
            try:
                counted = self._controller.report(map(wire.decode_result, request.results))
            except RefusedResults as error:
                return pb.ReportResponse(
                    counted=error.counted, refusals=error.flaws[:_MOST_REFUSALS]
                )
            return pb.ReportResponse(counted=counted)

    def Abandon(
        self, request: pb.AbandonRequest, context: grpc.ServicerContext
    ) -> pb.AbandonResponse:
        with self._call(request.experiment, context):
            self._controller.abandon(request.ids)
            return pb.AbandonResponse()

    @contextlib.contextmanager
    def _call(self, experiment: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Check the experiment's name, and turn errors into status codes."""
        try:
            if experiment not in ("", self._experiment):
                raise InputError(
                    f'this service runs the experiment "{self._experiment}", not "{experiment}".'
                )
            yield
        except InputError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:_LONGEST_DETAILS])
        except UnavailableError as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, str(error))

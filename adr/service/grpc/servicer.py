"""The calls of `adr.v1.Controller`. It translates, and the controller decides."""

import itertools
import threading
from collections.abc import Iterator
from typing import Any, cast

from grpc import ServicerContext as Context

from adr.client import wire
from adr.controller import Controller
from adr.core.episodes import RefusedResults, check_count
from adr.core.errors import InputError
from adr.core.measurements import MAX_VALUES_PER_CALL, submit_each
from adr.core.parameters import RangeCommand
from adr.service.grpc.limits import QUEUED_FITS
from adr.v1 import controller_pb2 as pb
from adr.v1 import controller_pb2_grpc

_WATCHER_CHECK_SECONDS = 0.5
_RESPONSE_BYTES = 3 * 2**20
_MAX_REFUSALS = 1000


class Servicer(controller_pb2_grpc.ControllerServicer):
    """The gRPC handlers of one controller."""

    def __init__(self, controller: Controller) -> None:
        self.stopping = threading.Event()
        self._controller = controller
        self._experiment = controller.status().experiment

    def SubmitValue(self, request: pb.SubmitValueRequest, context: Context) -> pb.Receipt:
        controller = self._controller_for(request)
        return wire.encode(pb.Receipt, controller.submit(wire.decode_measurement(request)))

    def SubmitValues(self, request: pb.SubmitValuesRequest, context: Context) -> pb.Receipts:
        controller = self._controller_for(request)
        if (count := len(request.values)) > MAX_VALUES_PER_CALL:
            raise InputError(f"a call holds up to {MAX_VALUES_PER_CALL} values, not {count}.")
        receipts = submit_each(request.values, wire.decode_measurement, controller.submit_batch)
        return pb.Receipts(receipts=[wire.encode(pb.Receipt, receipt) for receipt in receipts])

    def SubmitLogs(self, requests: Iterator[pb.SubmitLogsRequest], context: Context) -> pb.Receipt:
        first = next(requests, pb.SubmitLogsRequest())
        if not first.HasField("header"):
            raise InputError("a stream of logs must start with a header.")
        controller = self._controller_for(first.header)
        origin, files = wire.decode_logs(first.header, requests)
        columns = dict(first.header.columns)
        return wire.encode(pb.Receipt, controller.receive_logs(origin, files, columns, QUEUED_FITS))

    def SubmitOutcomes(self, request: pb.SubmitOutcomesRequest, context: Context) -> pb.Receipt:
        controller = self._controller_for(request)
        return wire.encode(pb.Receipt, controller.submit(wire.decode_measurement(request)))

    def ListMeasurements(
        self, request: pb.ListMeasurementsRequest, context: Context
    ) -> pb.ListMeasurementsResponse:
        page = self._controller_for(request).measurements_page(request.after)
        messages = [wire.encode(pb.Measurement, summary) for summary in page]
        return pb.ListMeasurementsResponse(measurements=messages)

    def Accept(self, request: pb.ReviewRequest, context: Context) -> pb.Receipt:
        return wire.encode(pb.Receipt, self._controller_for(request).accept(request.id))

    def Retract(self, request: pb.ReviewRequest, context: Context) -> pb.Receipt:
        return wire.encode(pb.Receipt, self._controller_for(request).retract(request.id))

    def GetReceipt(self, request: pb.GetReceiptRequest, context: Context) -> pb.Receipt:
        return wire.encode(pb.Receipt, self._controller_for(request).receipt(request.id))

    def GetRanges(self, request: pb.GetRangesRequest, context: Context) -> pb.Ranges:
        return wire.encode_ranges(self._controller_for(request).ranges())

    def WatchRanges(self, request: pb.WatchRangesRequest, context: Context) -> Iterator[pb.Ranges]:
        controller = self._controller_for(request)
        version = 0
        while context.is_active() and not self.stopping.is_set():
            if (ranges := controller.wait_for_version(version, _WATCHER_CHECK_SECONDS)) is not None:
                version = ranges.version
                yield wire.encode_ranges(ranges)

    def GetHistory(self, request: pb.GetHistoryRequest, context: Context) -> pb.GetHistoryResponse:
        page = self._controller_for(request).history_page(request.after)
        versions = list(map(wire.encode_ranges, page))
        sizes = itertools.accumulate(version.ByteSize() for version in versions)
        max_count = sum(size <= _RESPONSE_BYTES for size in sizes)
        return pb.GetHistoryResponse(versions=versions[: max(max_count, 1)])

    def Steer(self, request: pb.SteerRequest, context: Context) -> pb.Ranges:
        controller = self._controller_for(request)
        if (command := request.WhichOneof("order")) is None:
            raise InputError("the request holds no order.")
        arguments = wire.to_dict(getattr(request, command))
        return wire.encode_ranges(controller.steer(cast(RangeCommand, command), **arguments))

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.Status:
        return wire.encode_status(self._controller_for(request).status())

    def GetPolicy(self, request: pb.GetPolicyRequest, context: Context) -> pb.Policy:
        return pb.Policy(npz=self._controller_for(request).policy_file())

    def GetRandomization(
        self, request: pb.GetRandomizationRequest, context: Context
    ) -> pb.Randomization:
        return wire.encode_randomization(self._controller_for(request).randomization())

    def Assign(self, request: pb.AssignRequest, context: Context) -> pb.AssignResponse:
        controller = self._controller_for(request)
        check_count(request.count)
        # 8 bytes a value, and 40 for the rest
        max_count = _RESPONSE_BYTES // (8 * len(controller.ranges()) + 40)
        arrays = controller.assign_arrays(min(request.count, max_count))
        return wire.encode_assignments(arrays, request.packed)

    def Report(self, request: pb.ReportRequest, context: Context) -> pb.ReportResponse:
        results = list(map(wire.decode_result, request.results))
        try:
            counted = self._controller_for(request).count_results(results)
        except RefusedResults as error:
            return pb.ReportResponse(counted=error.counted, refusals=error.problems[:_MAX_REFUSALS])
        return pb.ReportResponse(counted=counted)

    def Abandon(self, request: pb.AbandonRequest, context: Context) -> pb.AbandonResponse:
        self._controller_for(request).abandon(request.ids)
        return pb.AbandonResponse()

    def _controller_for(self, request: Any) -> Controller:
        """Return the controller, unless the request names another experiment."""
        if (name := request.experiment) not in ("", self._experiment):
            raise InputError(
                f'this service runs the experiment "{self._experiment}", not "{name}".'
            )
        return self._controller

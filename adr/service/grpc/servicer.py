"""The calls of `adr.v1.Controller`. It translates, and the controller decides."""

import itertools
import threading
from collections.abc import Iterator

from grpc import ServicerContext as Context

from adr.client import wire
from adr.controller import Controller
from adr.core.episodes import RefusedResults, check_count
from adr.core.errors import InputError
from adr.service.grpc.limits import QUEUED_FITS
from adr.v1 import controller_pb2 as pb
from adr.v1 import controller_pb2_grpc

_WATCHER_CHECK_SECONDS = 0.5
_RESPONSE_BYTES = 3 * 2**20
_MAX_REFUSALS = 1000


class Servicer(controller_pb2_grpc.ControllerServicer):
    def __init__(self, controller: Controller) -> None:
        self.stopping = threading.Event()
        self._controller = controller
        self._experiment = controller.status().experiment

    def SubmitValue(self, request: pb.SubmitValueRequest, context: Context) -> pb.Receipt:
        controller = self._of(request.experiment)
        return wire.encode_receipt(controller.submit(wire.decode_value(request)))

    def SubmitLogs(self, requests: Iterator[pb.SubmitLogsRequest], context: Context) -> pb.Receipt:
        first = next(requests, pb.SubmitLogsRequest())
        if not first.HasField("header"):
            raise InputError("a stream of logs must start with a header.")
        controller = self._of(first.header.experiment)
        origin, files = wire.decode_logs(first.header, requests)
        columns = dict(first.header.columns)
        return wire.encode_receipt(controller.receive_logs(origin, files, columns, QUEUED_FITS))

    def SubmitOutcomes(self, request: pb.SubmitOutcomesRequest, context: Context) -> pb.Receipt:
        controller = self._of(request.experiment)
        return wire.encode_receipt(controller.submit(wire.decode_outcomes(request)))

    def ListMeasurements(
        self, request: pb.ListMeasurementsRequest, context: Context
    ) -> pb.ListMeasurementsResponse:
        page = self._of(request.experiment).measurements_page(request.after)
        return pb.ListMeasurementsResponse(measurements=map(wire.encode_listing, page))

    def Accept(self, request: pb.ReviewRequest, context: Context) -> pb.Receipt:
        return wire.encode_receipt(self._of(request.experiment).accept(request.id))

    def Retract(self, request: pb.ReviewRequest, context: Context) -> pb.Receipt:
        return wire.encode_receipt(self._of(request.experiment).retract(request.id))

    def GetReceipt(self, request: pb.GetReceiptRequest, context: Context) -> pb.Receipt:
        return wire.encode_receipt(self._of(request.experiment).receipt(request.id))

    def GetRanges(self, request: pb.GetRangesRequest, context: Context) -> pb.Ranges:
        return wire.encode_ranges(self._of(request.experiment).ranges())

    def WatchRanges(self, request: pb.WatchRangesRequest, context: Context) -> Iterator[pb.Ranges]:
        controller, version = self._of(request.experiment), 0
        while context.is_active() and not self.stopping.is_set():
            if (ranges := controller.wait_for_version(version, _WATCHER_CHECK_SECONDS)) is not None:
                version = ranges.version
                yield wire.encode_ranges(ranges)

    def GetHistory(self, request: pb.GetHistoryRequest, context: Context) -> pb.GetHistoryResponse:
        page = self._of(request.experiment).history_page(request.after)
        versions = list(map(wire.encode_ranges, page))
        sizes = itertools.accumulate(version.ByteSize() for version in versions)
        fitting = sum(size <= _RESPONSE_BYTES for size in sizes)
        return pb.GetHistoryResponse(versions=versions[: max(fitting, 1)])

    def Steer(self, request: pb.SteerRequest, context: Context) -> pb.Ranges:
        return wire.encode_ranges(self._of(request.experiment).steer(wire.decode_order(request)))

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.Status:
        return wire.encode_status(self._of(request.experiment).status())

    def GetPolicy(self, request: pb.GetPolicyRequest, context: Context) -> pb.Policy:
        return pb.Policy(npz=self._of(request.experiment).policy_file())

    def Assign(self, request: pb.AssignRequest, context: Context) -> pb.AssignResponse:
        controller = self._of(request.experiment)
        check_count(request.count)
        names = list(controller.ranges())
        fitting = _RESPONSE_BYTES // (8 * len(names) + 40)
        return wire.encode_assignments(names, controller.assign(min(request.count, fitting)))

    def Report(self, request: pb.ReportRequest, context: Context) -> pb.ReportResponse:
        try:
            counted = self._of(request.experiment).report(map(wire.decode_result, request.results))
        except RefusedResults as error:
            return pb.ReportResponse(counted=error.counted, refusals=error.flaws[:_MAX_REFUSALS])
        return pb.ReportResponse(counted=counted)

    def Abandon(self, request: pb.AbandonRequest, context: Context) -> pb.AbandonResponse:
        self._of(request.experiment).abandon(request.ids)
        return pb.AbandonResponse()

    def _of(self, experiment: str) -> Controller:
        if experiment not in ("", self._experiment):
            raise InputError(
                f'this service runs the experiment "{self._experiment}", not "{experiment}".'
            )
        return self._controller

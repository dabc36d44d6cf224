"""`adr.connect`: an experiment behind gRPC. Needs only NumPy, grpcio and protobuf."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import grpc

from adr import wire
from adr.endpoint import Endpoint
from adr.episodes import Assignment, EpisodeResult, RefusedResults, check_count, flaw
from adr.errors import AdrError, InputError, UnavailableError
from adr.measurements import Listing, Measurement, Outcomes, Receipt, Value, Verdict
from adr.orders import Order
from adr.parameters import Ranges
from adr.status import Status
from adr.v1 import controller_pb2 as pb
from adr.v1.controller_pb2_grpc import ControllerStub

_ITEMS_PER_MESSAGE = 20_000
_LOG_TIMEOUT_FACTOR = 20
_CHANNEL_OPTIONS = [
    # The user named the service, and no proxy.
    ("grpc.enable_http_proxy", 0),
    # Find a restarted service within a second, whatever other channels have been through.
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
]

Item = TypeVar("Item")


def connect(address: str, *, experiment: str | None = None, timeout: float = 30.0) -> "Client":
    """Reach the service at `host:port`, with the same calls as `adr.Controller`.

    If `experiment` is given, a service that runs another refuses every call. `timeout` is each
    call's deadline in seconds; an upload of logs gets 20 times as long. The result can be
    handed to subprocesses.
    """
    return Client(address, experiment or "", timeout)


class Client(Endpoint):
    def __init__(self, address: str, experiment: str, timeout: float) -> None:
        wire.split_address(address)
        self._address = address
        self._experiment = experiment
        self._timeout = timeout
        self._closed = False
        self._links: dict[int, tuple[grpc.Channel, ControllerStub]] = {}

    def __reduce__(self) -> tuple[type["Client"], tuple[str, str, float]]:
        return Client, (self._address, self._experiment, self._timeout)

    @property
    def _stub(self) -> ControllerStub:
        """Each process opens a channel of its own, on first use: one does not survive a fork."""
        if (process := os.getpid()) not in self._links:
            channel = grpc.insecure_channel(self._address, _CHANNEL_OPTIONS)
            self._links.setdefault(process, (channel, ControllerStub(channel)))
        return self._links[process][1]

    def assign(self, count: int) -> list[Assignment]:
        check_count(count)
        assignments: list[Assignment] = []
        with self._translated_errors():
            while missing := count - len(assignments):
                request = pb.AssignRequest(experiment=self._experiment, count=missing)
                assignments += wire.decode_assignments(self._stub.Assign(request, self._timeout))
        return assignments

    def report(self, results: Iterable[EpisodeResult]) -> int:
        flaws, messages, counted = [], [], 0
        for result in results:
            if problem := flaw(result):
                flaws.append(problem)
            else:
                messages.append(wire.encode_result(result))
        with self._translated_errors():
            for batch in _batches(messages):
                request = pb.ReportRequest(experiment=self._experiment, results=batch)
                response = self._stub.Report(request, self._timeout)
                counted += response.counted
                flaws += response.refusals
        if flaws:
            raise RefusedResults(flaws, counted)
        return counted

    def abandon(self, ids: Iterable[int]) -> None:
        with self._translated_errors():
            for batch in _batches([id for id in ids if id > 0]):
                request = pb.AbandonRequest(experiment=self._experiment, ids=batch)
                self._stub.Abandon(request, self._timeout)

    def ranges(self) -> Ranges:
        with self._translated_errors():
            request = pb.GetRangesRequest(experiment=self._experiment)
            return wire.decode_ranges(self._stub.GetRanges(request, self._timeout))

    def watch(self) -> Iterator[Ranges]:
        with self._translated_errors():
            stream = self._stub.WatchRanges(pb.WatchRangesRequest(experiment=self._experiment))
            try:
                yield from map(wire.decode_ranges, stream)
            except grpc.RpcError:
                if not self._closed:
                    raise
            finally:
                stream.cancel()

    def status(self) -> Status:
        with self._translated_errors():
            request = pb.GetStatusRequest(experiment=self._experiment)
            return wire.decode_status(self._stub.GetStatus(request, self._timeout))

    def receipt(self, id: str) -> Receipt:
        with self._translated_errors():
            request = pb.GetReceiptRequest(experiment=self._experiment, id=id)
            return wire.decode_receipt(self._stub.GetReceipt(request, self._timeout))

    def close(self) -> None:
        self._closed = True
        if (link := self._links.get(os.getpid())) is not None:
            link[0].close()

    def _history(self, after: int) -> list[Ranges]:
        with self._translated_errors():
            request = pb.GetHistoryRequest(experiment=self._experiment, after=after)
            return list(
                map(wire.decode_ranges, self._stub.GetHistory(request, self._timeout).versions)
            )

    def _steer(self, order: Order) -> Ranges:
        with self._translated_errors():
            request = wire.encode_order(order, self._experiment)
            return wire.decode_ranges(self._stub.Steer(request, self._timeout))

    def _measurements(self, after: int) -> list[Listing]:
        with self._translated_errors():
            request = pb.ListMeasurementsRequest(experiment=self._experiment, after=after)
            response = self._stub.ListMeasurements(request, self._timeout)
            return list(map(wire.decode_listing, response.measurements))

    def _review(self, id: str, verdict: Verdict) -> Receipt:
        with self._translated_errors():
            call = self._stub.Accept if verdict == "accept" else self._stub.Retract
            request = pb.ReviewRequest(experiment=self._experiment, id=id)
            return wire.decode_receipt(call(request, self._timeout))

    def _submit(self, measurement: Measurement) -> Receipt:
        data = measurement.data
        with self._translated_errors():
            if isinstance(data, Value):
                request = wire.encode_value(measurement, data, self._experiment)
                return wire.decode_receipt(self._stub.SubmitValue(request, self._timeout))
            if isinstance(data, Outcomes):
                outcomes = wire.encode_outcomes(measurement, data, self._experiment)
                return wire.decode_receipt(self._stub.SubmitOutcomes(outcomes, self._timeout))
            stream = wire.encode_logs(measurement, data, self._experiment)
            timeout = self._timeout * _LOG_TIMEOUT_FACTOR
            return wire.decode_receipt(self._stub.SubmitLogs(stream, timeout))

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        if self._closed:
            raise UnavailableError("the connection is closed.")
        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
            if code == grpc.StatusCode.INVALID_ARGUMENT:
                raise InputError(details) from None
            if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
                raise UnavailableError(
                    f"{self._address}: no answer. Is adr run or adr serve listening there? "
                    f"({details})"
                ) from None
            raise AdrError(f"{self._address}: {code.name}: {details}") from None


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _ITEMS_PER_MESSAGE):
        yield items[start : start + _ITEMS_PER_MESSAGE]

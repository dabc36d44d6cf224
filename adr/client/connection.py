"""`adr.connect`: an experiment behind gRPC. Needs only NumPy, grpcio and protobuf."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from adr.client import wire
from adr.client.channel import Channel
from adr.client.credentials import client_credentials
from adr.client.endpoint import Endpoint
from adr.core.episodes import (
    AssignmentArrays,
    EpisodeResult,
    RefusedResults,
    check_count,
    why_invalid,
)
from adr.core.errors import InputError
from adr.core.measurements import (
    MAX_VALUES_PER_CALL,
    LogFiles,
    Measurement,
    MeasurementSummary,
    PathLike,
    Receipt,
)
from adr.core.parameters import RangeCommand, Ranges
from adr.core.randomization import Randomization
from adr.core.status import Status
from adr.v1 import controller_pb2 as pb

_ITEMS_PER_MESSAGE = 20_000
_LOG_TIMEOUT_FACTOR = 20
_MAX_TIMEOUT = 10**6  # seconds


def connect(
    address: str,
    *,
    experiment: str | None = None,
    timeout: float = 30.0,
    wait: bool = True,
    token: str | None = None,
    ca: PathLike | None = None,
    cert: PathLike | None = None,
    key: PathLike | None = None,
) -> "Client":
    """Reach the service at `host:port`, with the same calls as `adr.Controller`.

    If `experiment` is given, a service that runs another refuses every call. `timeout` is each
    call's deadline in seconds, retries included; an upload of logs gets 20 times as long. With
    `wait`, the first call waits that long for a service that is still starting. `ca` turns TLS on,
    and `cert` and `key` are for mutual TLS. They and `token` default to `ADR_CA`, `ADR_CERT`,
    `ADR_KEY` and `ADR_TOKEN` or `ADR_TOKEN_FILE`. The result can be handed to subprocesses.
    """
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise InputError(f"timeout must be above 0 and at most {_MAX_TIMEOUT} s, not {timeout}.")
    channel = Channel(address, client_credentials(token, ca, cert, key), wait)
    return Client(channel, experiment or "", timeout, timeout)


@dataclass(eq=False, repr=False)
class Client(Endpoint):
    """A connection to an experiment that a service runs."""

    _channel: Channel
    _experiment: str
    _timeout: float
    _retry_for: float  # seconds

    def assign_arrays(self, count: int) -> AssignmentArrays:
        check_count(count)
        batches: list[AssignmentArrays] = []
        while (missing := count - sum(map(len, batches))) or not batches:
            response = self._call("Assign", pb.AssignRequest(count=missing, packed=True))
            batches.append(wire.decode_assignments(response))
        return AssignmentArrays.concatenate(batches)

    def randomization(self) -> Randomization:
        message = self._call("GetRandomization", pb.GetRandomizationRequest())
        return wire.decode_randomization(message)

    def count_results(self, results: list[EpisodeResult]) -> int:
        problems, messages = [], []
        for result in results:
            if problem := why_invalid(result):
                problems.append(problem)
            else:
                messages.append(wire.encode_result(result))
        counted = 0
        for batch in _batches(messages):
            response = self._call("Report", pb.ReportRequest(results=batch))
            counted += response.counted
            problems += response.refusals
        if problems:
            raise RefusedResults(problems, counted)
        return counted

    def abandon(self, ids: Iterable[int]) -> None:
        for batch in _batches([id for id in ids if id > 0]):
            self._call("Abandon", pb.AbandonRequest(ids=batch))

    def ranges(self) -> Ranges:
        return wire.decode_ranges(self._call("GetRanges", pb.GetRangesRequest()))

    def watch(self) -> Iterator[Ranges]:
        request = pb.WatchRangesRequest(experiment=self._experiment)
        previous = None
        for message in self._channel.stream("WatchRanges", request, self._timeout):
            if message != previous:  # A renewed stream starts with the current ranges.
                yield wire.decode_ranges(message)
            previous = message

    def status(self) -> Status:
        return wire.decode_status(self._call("GetStatus", pb.GetStatusRequest()))

    def receipt(self, id: str) -> Receipt:
        return wire.decode_receipt(self._call("GetReceipt", pb.GetReceiptRequest(id=id)))

    def close(self) -> None:
        self._channel.close()

    def without_retries(self) -> "Client":
        return replace(self, _retry_for=0)

    def history_page(self, after: int) -> list[Ranges]:
        response = self._call("GetHistory", pb.GetHistoryRequest(after=after))
        return list(map(wire.decode_ranges, response.versions))

    def steer(self, command: RangeCommand, **arguments: Any) -> Ranges:
        fields: dict[str, Any] = {command: arguments}
        return wire.decode_ranges(self._call("Steer", pb.SteerRequest(**fields)))

    def measurements_page(self, after: int) -> list[MeasurementSummary]:
        response = self._call("ListMeasurements", pb.ListMeasurementsRequest(after=after))
        return [wire.decode(MeasurementSummary, message) for message in response.measurements]

    def policy_file(self) -> bytes:
        return cast(bytes, self._call("GetPolicy", pb.GetPolicyRequest()).npz)

    def accept(self, id: str) -> Receipt:
        # Never twice: the first may undo a retraction, and the second then overrule the gate.
        return wire.decode_receipt(self.without_retries()._call("Accept", pb.ReviewRequest(id=id)))

    def retract(self, id: str) -> Receipt:
        return wire.decode_receipt(self._call("Retract", pb.ReviewRequest(id=id)))

    def submit(self, measurement: Measurement) -> Receipt:
        if isinstance(measurement.data, LogFiles):
            requests = partial(wire.encode_logs, measurement, measurement.data, self._experiment)
            timeout = self._timeout * _LOG_TIMEOUT_FACTOR
            answer = self._channel.call("SubmitLogs", requests, timeout, self._retry_for)
        else:
            answer = self._call(*wire.encode_measurement(measurement))
        return wire.decode_receipt(answer)

    def submit_batch(self, values: list[Measurement]) -> list[Receipt]:
        receipts: list[Receipt] = []
        for batch in _batches(values, MAX_VALUES_PER_CALL):
            requests: list[Any] = [wire.encode_measurement(value)[1] for value in batch]
            answer = self._call("SubmitValues", pb.SubmitValuesRequest(values=requests))
            receipts += map(wire.decode_receipt, answer.receipts)
        return receipts

    def _call(self, method: str, request: Any) -> Any:
        request.experiment = self._experiment
        return self._channel.call(method, lambda: request, self._timeout, self._retry_for)


def _batches(items: list[Any], size: int = _ITEMS_PER_MESSAGE) -> Iterator[list[Any]]:
    for start in range(0, len(items), size):
        yield items[start : start + size]

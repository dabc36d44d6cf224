"""`adr.connect`: an experiment behind gRPC. Needs only NumPy, grpcio and protobuf."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from adr.client import wire
from adr.client.channel import Channel
from adr.client.credentials import client_credentials
from adr.client.endpoint import Endpoint
from adr.core.episodes import Assignment, EpisodeResult, RefusedResults, check_count, why_invalid
from adr.core.errors import InputError
from adr.core.measurements import (
    Measurement,
    MeasurementSummary,
    Outcomes,
    PathLike,
    Receipt,
    Review,
    Value,
)
from adr.core.parameters import Ranges
from adr.core.range_commands import RangeCommand
from adr.core.status import Status
from adr.v1 import controller_pb2 as pb

_ITEMS_PER_MESSAGE = 20_000
_LOG_TIMEOUT_FACTOR = 20
_LONGEST_TIMEOUT = 10**6

Item = TypeVar("Item")


def connect(
    address: str,
    *,
    experiment: str | None = None,
    timeout: float = 30.0,
    token: str | None = None,
    ca: PathLike | None = None,
    cert: PathLike | None = None,
    key: PathLike | None = None,
) -> "Client":
    """Reach the service at `host:port`, with the same calls as `adr.Controller`.

    If `experiment` is given, a service that runs another refuses every call. `timeout` is each
    call's deadline in seconds, retries included; an upload of logs gets 20 times as long. `ca`
    turns TLS on, and `cert` and `key` are for mutual TLS. They and `token` default to `ADR_CA`,
    `ADR_CERT`, `ADR_KEY` and `ADR_TOKEN` or `ADR_TOKEN_FILE`. The result can be handed to
    subprocesses.
    """
    if not 0 < timeout <= _LONGEST_TIMEOUT:
        raise InputError(
            f"timeout must be above 0 and at most {_LONGEST_TIMEOUT} s, not {timeout}."
        )
    return Client(
        Channel(address, client_credentials(token, ca, cert, key)), experiment or "", timeout
    )


class Client(Endpoint):
    def __init__(self, link: Channel, experiment: str, timeout: float, retry: bool = True) -> None:
        self._link, self._experiment, self._timeout, self._retry = link, experiment, timeout, retry

    def assign(self, count: int) -> list[Assignment]:
        check_count(count)
        assignments: list[Assignment] = []
        while missing := count - len(assignments):
            response = self._call("Assign", pb.AssignRequest(count=missing))
            assignments += wire.decode_assignments(response)
        return assignments

    def report(self, results: Iterable[EpisodeResult]) -> int:
        flaws, messages, counted = [], [], 0
        for result in results:
            if problem := why_invalid(result):
                flaws.append(problem)
            else:
                messages.append(wire.encode_result(result))
        for batch in _batches(messages):
            response = self._call("Report", pb.ReportRequest(results=batch))
            counted += response.counted
            flaws += response.refusals
        if flaws:
            raise RefusedResults(flaws, counted)
        return counted

    def abandon(self, ids: Iterable[int]) -> None:
        for batch in _batches([id for id in ids if id > 0]):
            self._call("Abandon", pb.AbandonRequest(ids=batch))

    def ranges(self) -> Ranges:
        return wire.decode_ranges(self._call("GetRanges", pb.GetRangesRequest()))

    def watch(self) -> Iterator[Ranges]:
        request, last = pb.WatchRangesRequest(experiment=self._experiment), None
        for message in self._link.stream("WatchRanges", request, self._timeout):
            if message != last:  # A renewed stream starts with the current ranges.
                yield wire.decode_ranges(last := message)

    def status(self) -> Status:
        return wire.decode_status(self._call("GetStatus", pb.GetStatusRequest()))

    def receipt(self, id: str) -> Receipt:
        return wire.decode_receipt(self._call("GetReceipt", pb.GetReceiptRequest(id=id)))

    def close(self) -> None:
        self._link.close()

    def without_retries(self) -> "Client":
        return Client(self._link, self._experiment, self._timeout, retry=False)

    def history_page(self, after: int) -> list[Ranges]:
        response = self._call("GetHistory", pb.GetHistoryRequest(after=after))
        return list(map(wire.decode_ranges, response.versions))

    def steer(self, order: RangeCommand) -> Ranges:
        return wire.decode_ranges(self._call("Steer", wire.encode_order(order)))

    def measurements_page(self, after: int) -> list[MeasurementSummary]:
        response = self._call("ListMeasurements", pb.ListMeasurementsRequest(after=after))
        return list(map(wire.decode_listing, response.measurements))

    def policy_file(self) -> bytes:
        content: bytes = self._call("GetPolicy", pb.GetPolicyRequest()).npz
        return content

    def _review(self, id: str, verdict: Review) -> Receipt:
        request = pb.ReviewRequest(id=id)
        if verdict == "retract":
            return wire.decode_receipt(self._call("Retract", request))
        # Never twice: the first may undo a retraction, and the second then overrule the gate.
        return wire.decode_receipt(self.without_retries()._call("Accept", request))

    def submit(self, measurement: Measurement) -> Receipt:
        data = measurement.data
        if isinstance(data, Value):
            answer = self._call("SubmitValue", wire.encode_value(measurement, data))
        elif isinstance(data, Outcomes):
            answer = self._call("SubmitOutcomes", wire.encode_outcomes(measurement, data))
        else:
            answer = self._link.call(
                "SubmitLogs",
                lambda: wire.encode_logs(measurement, data, self._experiment),
                self._timeout * _LOG_TIMEOUT_FACTOR,
                self._timeout * self._retry,
            )
        return wire.decode_receipt(answer)

    def _call(self, method: str, request: Any) -> Any:
        request.experiment = self._experiment
        return self._link.call(method, lambda: request, self._timeout, self._timeout * self._retry)


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), _ITEMS_PER_MESSAGE):
        yield items[start : start + _ITEMS_PER_MESSAGE]

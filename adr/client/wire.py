"""Converts between plain data and the messages of `adr.v1`, for the client and the server alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, get_args

from google.protobuf.message import Message

from adr.core.episodes import Assignment, EpisodeResult
from adr.core.errors import InputError
from adr.core.measurements import (
    DEFAULT_ROBOT,
    IncomingFiles,
    LogFiles,
    Measurement,
    MeasurementData,
    MeasurementSummary,
    Origin,
    Outcomes,
    Receipt,
    Value,
    check_log_size,
    origin,
    printable,
)
from adr.core.parameters import Range, Ranges
from adr.core.range_commands import RangeCommand
from adr.core.status import Status
from adr.v1 import controller_pb2 as pb

RETRY_AFTER = "adr-retry-after-ms"
"""The trailer of RESOURCE_EXHAUSTED. Below 0, trying again cannot help."""
_NOT_AS_DECLARED = "the stream does not hold the number of files and bytes that it declares."
_MAX_FILES = 1000


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([^\s:/]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
    if match is None or int(match[2]) > 65535:
        raise InputError(f'"{address}" is not an address. Write HOST:PORT, as in 127.0.0.1:50051.')
    return match[1], int(match[2])


def encode_value(measurement: Measurement, value: Value) -> pb.SubmitValueRequest:
    return pb.SubmitValueRequest(origin=_origin(measurement), **vars(value))


def decode_value(request: pb.SubmitValueRequest) -> Measurement:
    if not request.HasField("value"):
        raise InputError(f"{request.name}: the request has no value.")
    return _measurement(request.origin, Value(request.name, request.value, request.stderr))


def encode_outcomes(measurement: Measurement, outcomes: Outcomes) -> pb.SubmitOutcomesRequest:
    return pb.SubmitOutcomesRequest(origin=_origin(measurement), **vars(outcomes))


def decode_outcomes(request: pb.SubmitOutcomesRequest) -> Measurement:
    outcomes = Outcomes(request.successes, request.episodes, request.policy_steps)
    return _measurement(request.origin, outcomes)


def encode_logs(
    measurement: Measurement, logs: LogFiles, experiment: str
) -> Iterator[pb.SubmitLogsRequest]:
    yield pb.SubmitLogsRequest(
        header=pb.SubmitLogsRequest.Header(
            experiment=experiment,
            origin=_origin(measurement),
            columns=logs.columns,
            files=len(logs.files),
        )
    )
    for file in logs.files:
        yield pb.SubmitLogsRequest(file={"name": file.name, "size": len(file.content)})
        yield from (pb.SubmitLogsRequest(chunk=chunk) for chunk in file.chunks())


def decode_logs(
    header: pb.SubmitLogsRequest.Header, rest: Iterator[pb.SubmitLogsRequest]
) -> tuple[Origin, IncomingFiles]:
    """The stream raises as soon as it is seen to be malformed or too large."""
    if not 0 < header.files <= _MAX_FILES:
        raise InputError(f"a stream holds 1 to {_MAX_FILES} logs, not {header.files}.")
    return _decode_origin(header.origin), _files(header.files, rest)


def _files(
    count: int, requests: Iterator[pb.SubmitLogsRequest]
) -> Iterator[tuple[str, Iterator[bytes]]]:
    requests = (each for each in requests if each.chunk or not each.HasField("chunk"))

    def part(kind: str) -> Any:
        # To gRPC's server, a stream that broke off can look just like one that ended.
        if (request := next(requests, None)) is None:
            raise InputError(_NOT_AS_DECLARED)
        if request.WhichOneof("part") != kind:
            raise InputError(_NOT_AS_DECLARED + " Each log is a file and then its chunks.")
        return getattr(request, kind)

    def chunks(size: int) -> Iterator[bytes]:
        while size:
            if (size := size - len(chunk := part("chunk"))) < 0:
                raise InputError(_NOT_AS_DECLARED)
            yield chunk

    total = 0
    for _ in range(count):
        file = part("file")
        check_log_size(total := total + file.size)
        yield printable(file.name[:200]), chunks(file.size)
    if next(requests, None) is not None:
        raise InputError(_NOT_AS_DECLARED)


def encode_receipt(receipt: Receipt) -> pb.Receipt:
    return pb.Receipt(**_with_state_name(receipt))


def decode_receipt(message: pb.Receipt) -> Receipt:
    return Receipt(**_with_plain_state(message))


def encode_listing(listing: MeasurementSummary) -> pb.Measurement:
    return pb.Measurement(**_with_state_name(listing))


def decode_listing(message: pb.Measurement) -> MeasurementSummary:
    return MeasurementSummary(**_with_plain_state(message))


def encode_ranges(ranges: Ranges) -> pb.Ranges:
    return pb.Ranges(
        ranges=[pb.Range(name=name, **vars(each)) for name, each in ranges.items()],
        version=ranges.version,
        cause=ranges.cause,
        time=ranges.time,
        episodes=ranges.episodes,
    )


def decode_ranges(message: pb.Ranges) -> Ranges:
    ranges = {each.name: Range(each.low, each.high, each.center) for each in message.ranges}
    return Ranges(ranges, message.version, message.cause, message.time, message.episodes)


def encode_order(order: RangeCommand) -> pb.SteerRequest:
    fields: dict[str, Any] = {type(order).__name__.lower(): vars(order)}
    return pb.SteerRequest(**fields)


def decode_order(request: pb.SteerRequest) -> RangeCommand:
    if (field := request.WhichOneof("order")) is None:
        raise InputError("the request holds no order.")
    kinds = {kind.__name__.lower(): kind for kind in get_args(RangeCommand)}
    order: RangeCommand = kinds[field](**_fields(getattr(request, field)))
    return order


def encode_status(status: Status) -> pb.Status:
    fields = asdict(status)
    fields["parameters"] = [{"name": name, **each} for name, each in fields["parameters"].items()]
    return pb.Status(**fields)


def decode_status(message: pb.Status) -> Status:
    fields = _fields(message)
    fields["parameters"] = {each.pop("name"): each for each in fields["parameters"]}
    return Status.from_dict(fields)


def encode_assignments(names: Sequence[str], assignments: list[Assignment]) -> pb.AssignResponse:
    messages = [
        pb.Assignment(id=each.id, values=each.values.values(), seed=each.seed, version=each.version)
        for each in assignments
    ]
    return pb.AssignResponse(names=names, assignments=messages)


def decode_assignments(response: pb.AssignResponse) -> list[Assignment]:
    names = list(response.names)
    return [
        Assignment(each.id, dict(zip(names, each.values, strict=True)), each.seed, each.version)
        for each in response.assignments
    ]


def encode_result(result: EpisodeResult) -> pb.EpisodeResult:
    return pb.EpisodeResult(**dict(vars(result), success=bool(result.success)))


def decode_result(message: pb.EpisodeResult) -> EpisodeResult:
    return EpisodeResult(**_fields(message))


def _with_state_name(each: Receipt | MeasurementSummary) -> dict[str, Any]:
    return vars(each) | {"state": f"STATE_{each.state.upper()}"}


def _with_plain_state(message: pb.Receipt | pb.Measurement) -> dict[str, Any]:
    name = pb.Receipt.State.Name(message.state)
    return _fields(message) | {"state": name.removeprefix("STATE_").lower()}


def _origin(measurement: Measurement) -> pb.Origin:
    return pb.Origin(id=measurement.id, robot=measurement.robot, time=measurement.time)


def _decode_origin(message: pb.Origin) -> Origin:
    time = message.time if message.HasField("time") else None
    return origin(message.id, message.robot or DEFAULT_ROBOT, time)


def _measurement(message: pb.Origin, data: MeasurementData) -> Measurement:
    return Measurement(**vars(_decode_origin(message)), data=data)


def _fields(message: Message) -> dict[str, Any]:
    """Return every field by name, as plain data, with None for an optional one that is absent."""
    return {
        field.name: None
        if field.has_presence and not message.HasField(field.name)
        else _plain(getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
    }


def _plain(value: Any) -> Any:
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(value[key]) for key in sorted(value)}
    return _fields(value) if isinstance(value, Message) else [_plain(item) for item in value]

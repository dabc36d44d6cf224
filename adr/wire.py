"""Converts between plain data and the messages of `adr.v1`, for the client and the server alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from google.protobuf.message import Message

from adr.episodes import Assignment, EpisodeResult
from adr.errors import InputError
from adr.measurements import (
    DEFAULT_ROBOT,
    Estimate,
    LogFile,
    Logs,
    Measurement,
    Receipt,
    State,
    Value,
    check_log_size,
    measure,
)
from adr.parameters import Range, Ranges
from adr.status import ParameterStatus, Status
from adr.v1 import controller_pb2 as pb

_CHUNK_BYTES = 2**20
_MOST_FILES = 1000


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([^\s:/]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
    if match is None or int(match[2]) > 65535:
        raise InputError(f'"{address}" is not an address. Write HOST:PORT, as in 127.0.0.1:50051.')
    return match[1], int(match[2])


def encode_value(measurement: Measurement, value: Value, experiment: str) -> pb.SubmitValueRequest:
    return pb.SubmitValueRequest(experiment=experiment, origin=_origin(measurement), **vars(value))


def decode_value(request: pb.SubmitValueRequest) -> Measurement:
    if not request.HasField("value"):
        raise InputError(f"{request.name}: the request has no value.")
    return _measurement(request.origin, Value(request.name, request.value, request.stderr))


def encode_logs(
    measurement: Measurement, logs: Logs, experiment: str
) -> Iterator[pb.SubmitLogsRequest]:
    yield pb.SubmitLogsRequest(
        header=pb.SubmitLogsRequest.Header(
            experiment=experiment, origin=_origin(measurement), columns=logs.columns
        )
    )
    for file in logs.files:
        yield pb.SubmitLogsRequest(file_name=file.name)
        for start in range(0, len(file.content), _CHUNK_BYTES):
            yield pb.SubmitLogsRequest(chunk=file.content[start : start + _CHUNK_BYTES])


def decode_logs(
    header: pb.SubmitLogsRequest.Header, rest: Iterable[pb.SubmitLogsRequest]
) -> Measurement:
    files: list[tuple[str, list[bytes]]] = []
    size = 0
    for request in rest:
        part = request.WhichOneof("part")
        if part == "file_name" and len(files) < _MOST_FILES:
            files.append((request.file_name[:200], []))
        elif part == "chunk" and files:
            files[-1][1].append(request.chunk)
            check_log_size(size := size + len(request.chunk))
        else:
            raise InputError(
                f"after its header, a stream holds up to {_MOST_FILES} logs, "
                "each as a file_name and then its chunks."
            )
    logs = tuple(LogFile(name, b"".join(chunks)) for name, chunks in files)
    return _measurement(header.origin, Logs(logs, dict(header.columns)))


def encode_receipt(receipt: Receipt) -> pb.Receipt:
    return pb.Receipt(
        id=receipt.id,
        state=f"STATE_{receipt.state.upper()}",
        reason=receipt.reason,
        duplicate=receipt.duplicate,
    )


def decode_receipt(message: pb.Receipt) -> Receipt:
    state = pb.Receipt.State.Name(message.state).removeprefix("STATE_").lower()
    return Receipt(message.id, cast(State, state), message.reason, message.duplicate)


def encode_ranges(ranges: Ranges) -> pb.Ranges:
    messages = [pb.Range(name=name, **vars(each)) for name, each in ranges.items()]
    return pb.Ranges(version=ranges.version, cause=ranges.cause, ranges=messages)


def decode_ranges(message: pb.Ranges) -> Ranges:
    ranges = {each.name: Range(each.low, each.high, each.center) for each in message.ranges}
    return Ranges(message.version, message.cause, ranges)


def encode_status(status: Status) -> pb.Status:
    parameters = [
        pb.ParameterStatus(
            range=pb.Range(name=name, low=each.low, high=each.high, center=each.center),
            lower_limit=each.limits[0],
            upper_limit=each.limits[1],
            log_scale=each.scale == "log",
            estimate=vars(each.estimate) if each.estimate else None,
        )
        for name, each in status.parameters.items()
    ]
    totals = {name: value for name, value in vars(status).items() if name != "parameters"}
    return pb.Status(**totals, parameters=parameters)


def decode_status(message: pb.Status) -> Status:
    parameters = {
        each.range.name: ParameterStatus(
            low=each.range.low,
            high=each.range.high,
            center=each.range.center,
            limits=(each.lower_limit, each.upper_limit),
            scale="log" if each.log_scale else "linear",
            estimate=Estimate(**_fields(each.estimate)) if each.HasField("estimate") else None,
        )
        for each in message.parameters
    }
    return replace(Status(**_fields(message)), parameters=parameters)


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


def _origin(measurement: Measurement) -> pb.Origin:
    return pb.Origin(id=measurement.id, robot=measurement.robot, time=measurement.time)


def _measurement(origin: pb.Origin, data: Value | Logs) -> Measurement:
    return measure(data, origin.robot or DEFAULT_ROBOT, origin.id, _fields(origin)["time"])


def _fields(message: Message) -> dict[str, Any]:
    """Return every field by name, with None for an optional one that is absent."""
    return {
        field.name: None
        if field.has_presence and not message.HasField(field.name)
        else getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
    }

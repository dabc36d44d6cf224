"""Converts between plain data and the messages of `adr.v1`, for the client and the server alike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message

from adr.core import measurements
from adr.core.episodes import AssignmentArrays, EpisodeResult
from adr.core.errors import InputError
from adr.core.measurements import (
    IncomingFiles,
    LogFiles,
    Measurement,
    Origin,
    Outcomes,
    Receipt,
    Value,
)
from adr.core.parameters import Parameter, Range, Ranges, Space
from adr.core.randomization import Randomization
from adr.core.status import SIDES, Status
from adr.v1 import controller_pb2 as pb

RETRY_AFTER = "adr-retry-after-ms"  # The trailer of RESOURCE_EXHAUSTED. Below 0, no retry can help.
_NOT_AS_DECLARED = "the stream does not hold the number of files and bytes that it declares."
_MAX_FILES = 1000
_DOUBLE = "<f8"
_STATES: dict[int, Any] = {
    number: name.removeprefix("STATE_").lower() for name, number in pb.Receipt.State.items()
}

Target = TypeVar("Target")


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([^\s:/]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address)
    if match is None or int(match[2]) > 65535:
        raise InputError(f'"{address}" is not an address. Write HOST:PORT, as in 127.0.0.1:50051.')
    return match[1], int(match[2])


def encode(kind: type[Target], record: Any) -> Target:
    """Convert a dataclass with a measurement's state to the message with the same fields."""
    return kind(**vars(record) | {"state": f"STATE_{record.state.upper()}"})


def decode(kind: type[Target], message: Message) -> Target:
    """Convert a message to the flat dataclass with the same fields."""
    fields = to_dict(message)
    if "state" in fields:
        fields["state"] = _STATES[fields["state"]]
    return kind(**fields)


def decode_receipt(message: pb.Receipt) -> Receipt:
    state = _STATES[message.state]
    return Receipt(message.id, state, message.reason, message.duplicate, list(message.notes))


def encode_measurement(measurement: Measurement) -> tuple[str, Message]:
    """Return the method and the request that submit a value or outcomes."""
    fields = {"origin": _encode_origin(measurement), **vars(measurement.data)}
    if isinstance(measurement.data, Value):
        return "SubmitValue", pb.SubmitValueRequest(**fields)
    return "SubmitOutcomes", pb.SubmitOutcomesRequest(**fields)


def decode_measurement(request: pb.SubmitValueRequest | pb.SubmitOutcomesRequest) -> Measurement:
    data: Value | Outcomes
    if isinstance(request, pb.SubmitOutcomesRequest):
        data = Outcomes(request.successes, request.episodes, request.policy_steps)
    elif request.HasField("value"):
        data = Value(request.name, request.value, request.stderr)
    else:
        raise InputError(f"{request.name}: the request has no value.")
    return Measurement(**vars(_decode_origin(request.origin)), data=data)


def encode_logs(origin: Origin, logs: LogFiles, experiment: str) -> Iterator[pb.SubmitLogsRequest]:
    header = {"experiment": experiment, "columns": logs.columns, "files": len(logs.files)}
    yield pb.SubmitLogsRequest(header={"origin": _encode_origin(origin), **header})
    for file in logs.files:
        yield pb.SubmitLogsRequest(file={"name": file.name, "size": len(file.content)})
        yield from (pb.SubmitLogsRequest(chunk=chunk) for chunk in file.chunks())


def decode_logs(
    header: pb.SubmitLogsRequest.Header, rest: Iterator[pb.SubmitLogsRequest]
) -> tuple[Origin, IncomingFiles]:
    """Decode an upload lazily. Reading it raises as soon as it proves malformed or too large."""
    if not 0 < header.files <= _MAX_FILES:
        raise InputError(f"a stream holds 1 to {_MAX_FILES} logs, not {header.files}.")
    requests = (request for request in rest if request.chunk or not request.HasField("chunk"))

    def next_part(kind: str) -> Any:
        # To gRPC's server, a stream that broke off can look just like one that ended.
        if (request := next(requests, None)) is None:
            raise InputError(_NOT_AS_DECLARED)
        if request.WhichOneof("part") != kind:
            raise InputError(_NOT_AS_DECLARED + " Each log is a file and then its chunks.")
        return getattr(request, kind)

    def chunks(remaining: int) -> Iterator[bytes]:
        while remaining:
            chunk = next_part("chunk")
            remaining -= len(chunk)
            if remaining < 0:
                raise InputError(_NOT_AS_DECLARED)
            yield chunk

    def files() -> IncomingFiles:
        total = 0
        for _ in range(header.files):
            file = next_part("file")
            total += file.size
            measurements.check_log_size(total)
            yield measurements.printable(file.name[:200]), chunks(file.size)
        if next(requests, None) is not None:
            raise InputError(_NOT_AS_DECLARED)

    return _decode_origin(header.origin), files()


def encode_ranges(ranges: Ranges) -> pb.Ranges:
    return pb.Ranges(
        ranges=[pb.Range(name=name, **vars(ends)) for name, ends in ranges.items()],
        version=ranges.version,
        cause=ranges.cause,
        time=ranges.time,
        episodes=ranges.episodes,
    )


def decode_ranges(message: pb.Ranges) -> Ranges:
    ranges = {row.name: Range(row.low, row.high, row.center) for row in message.ranges}
    return Ranges(ranges, message.version, message.cause, message.time, message.episodes)


def encode_status(status: Status) -> pb.Status:
    fields = asdict(status)
    fields["parameters"] = [{"name": name, **row} for name, row in fields["parameters"].items()]
    return pb.Status(**fields)


def decode_status(message: pb.Status) -> Status:
    fields = to_dict(message)
    for row in fields["parameters"]:
        row["sides"] = {side: row["sides"][side] for side in SIDES}  # A map has no order.
    fields["parameters"] = {row.pop("name"): row for row in fields["parameters"]}
    return Status.from_dict(fields)


def encode_randomization(randomization: Randomization) -> pb.Randomization:
    parameters = [
        pb.Randomization.Parameter(
            name=parameter.name,
            limits=parameter.limits,
            nominal=parameter.nominal,
            scale=parameter.scale,
            targets=randomization.targets[parameter.name],
        )
        for parameter in randomization.space.parameters
    ]
    fixed, success_return = randomization.fixed, randomization.success_return
    return pb.Randomization(parameters=parameters, fixed=fixed, success_return=success_return)


def decode_randomization(message: pb.Randomization) -> Randomization:
    fields = to_dict(message)
    rows = fields.pop("parameters")
    targets = {row["name"]: row.pop("targets") for row in rows}
    space = Space(Parameter(**row | {"limits": tuple(row["limits"])}) for row in rows)
    return Randomization(space, targets, **fields)


def encode_assignments(arrays: AssignmentArrays, packed: bool) -> pb.AssignResponse:
    rows = arrays.values[:, :0] if packed else arrays.values
    columns = (arrays.ids, rows, arrays.seeds, arrays.versions, arrays.evaluation)
    messages = [
        pb.Assignment(id=id, values=values, seed=seed, version=version, evaluation=evaluation)
        for id, values, seed, version, evaluation in zip(
            *(c.tolist() for c in columns), strict=True
        )
    ]
    packed_values = arrays.values.astype(_DOUBLE).tobytes() if packed else b""
    return pb.AssignResponse(names=arrays.names, assignments=messages, packed_values=packed_values)


def decode_assignments(response: pb.AssignResponse) -> AssignmentArrays:
    """Decode a response with packed values."""
    names, rows = tuple(response.names), list(response.assignments)
    return AssignmentArrays(
        names,
        ids=np.array([row.id for row in rows], np.int64),
        values=np.frombuffer(response.packed_values, _DOUBLE).reshape(len(rows), len(names)),
        seeds=np.array([row.seed for row in rows], np.int64),
        versions=np.array([row.version for row in rows], np.int64),
        evaluation=np.array([row.evaluation for row in rows], bool),
    )


def encode_result(result: EpisodeResult) -> pb.EpisodeResult:
    flags = {"success": bool(result.success), "explored": bool(result.explored)}
    return pb.EpisodeResult(**vars(result) | flags, without_success=result.success is None)


def decode_result(message: pb.EpisodeResult) -> EpisodeResult:
    fields = to_dict(message)
    if fields.pop("without_success"):
        del fields["success"]
    return EpisodeResult(**fields)


def to_dict(message: Message) -> dict[str, Any]:
    """Return every field by name, as plain data, with None for an optional one that is absent."""
    fields = {}
    for field in message.DESCRIPTOR.fields:
        absent = field.has_presence and not message.HasField(field.name)
        fields[field.name] = None if absent else _to_plain(getattr(message, field.name))
    return fields


def _to_plain(value: Any) -> Any:
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        return {key: _to_plain(value[key]) for key in sorted(value)}
    return to_dict(value) if isinstance(value, Message) else [_to_plain(item) for item in value]


def _encode_origin(origin: Origin) -> pb.Origin:
    return pb.Origin(id=origin.id, robot=origin.robot, time=origin.time)


def _decode_origin(message: pb.Origin) -> Origin:
    time = message.time if message.HasField("time") else None
    return measurements.make_origin(message.id, message.robot or measurements.DEFAULT_ROBOT, time)

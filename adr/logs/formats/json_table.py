"""JSON and JSON Lines: a list of records, or an object of lists. Nested keys are joined by dots."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from adr.core.errors import InputError
from adr.logs.columns import Columns
from adr.logs.table import Table, check_rows

Record = dict[str, Any]


def read_records(text: str, columns: Columns) -> list[Table]:
    try:
        documents = dict(_documents(text))
        if len(documents) > 1:
            records = [dict(_flattened(each)) for each in documents.values()]
            return [tabulate(records, columns, "line", list(documents))]
        [document] = documents.values()
        return [
            tabulate(records, columns, "record", range(1, len(records) + 1))
            for records in _recordings(document)
        ]
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a log.") from None


def tabulate(
    records: Sequence[Record],
    columns: Columns,
    noun: str,
    numbers: Sequence[int],
    usual: Record = {},  # noqa: B006
) -> Table:
    """Make a table of flat records. One that lacks a key has no sample of it."""
    check_rows(len(records))
    headers = list({key: None for record in records for key in record})
    cells = {
        claim: [record.get(headers[claim.column]) for record in records]
        for claim in columns.claims(headers, usual)
    }
    return Table(headers, cells, noun, numbers)


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value of the text, with the line that it starts on."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (following := json.decoder.WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[attr-defined]
        line, start = line + text.count("\n", start, following), following
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if end and "\n" not in text[start:]:
                return  # The logger was stopped in the middle of its last line.
            raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}.") from None
        except ValueError:
            raise InputError(f"line {line}: a number has too many digits.") from None
        check_rows(line * (start > 0))
        yield line, document


def _recordings(document: Any) -> list[list[Record]]:
    """Return flat records for each length of list. What stands beside the lists holds for all."""
    constants: Record = {}
    by_length: dict[int, list[Record]] = {}
    for key, value in _flattened(document, lists=False):
        if not isinstance(value, list):
            constants[key] = value
            continue
        check_rows(len(value))
        # A list of records goes by its own keys, and of two such lists each is a table.
        alone = bool(value) and isinstance(value[0], dict)
        records = by_length.setdefault(-1 - len(by_length) if alone else len(value), [])
        records += ({} for _ in range(len(value) - len(records)))
        for record, item in zip(records, value, strict=True):
            record.update(_flattened(item, "" if alone else key))
    return [[constants | record for record in records] for records in by_length.values()] or [[]]


def _flattened(value: Any, key: str = "", lists: bool = True) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, list) and lists:
        parts = list(enumerate(value))
    else:
        yield key, value
        return
    for name, part in parts:
        yield from _flattened(part, f"{key}.{name}" if key else str(name), lists)

"""Reads JSON and JSON Lines: a list of records, or an object of lists."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from adr.core.errors import InputError
from adr.logs.columns import ColumnMatcher
from adr.logs.table import Table, check_row_count

_NOT_SPACE = re.compile(r"[^ \t\n\r]")

Record = dict[str, Any]  # One row, by header. The keys of nested values are joined by dots.


def read_json(text: str, matcher: ColumnMatcher) -> list[Table]:
    try:
        documents = dict(_documents(text))
        if len(documents) > 1:
            records = {line: dict(_flatten(document)) for line, document in documents.items()}
            return [tabulate(records, matcher, "line")]
        [document] = documents.values()
        tables = [dict(enumerate(records, 1)) for records in _record_lists(document)]
        return [tabulate(records, matcher, "record") for records in tables]
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a log.") from None


def tabulate(
    rows: dict[int, Record], matcher: ColumnMatcher, row_word: str, defaults: Mapping[str, str] = {}
) -> Table:
    """Make a table of numbered, flat records. One that lacks a key has no sample of it."""
    check_row_count(len(rows))
    headers = list({key: None for record in rows.values() for key in record})
    cells = {
        column: [record.get(headers[column.index]) for record in rows.values()]
        for column in matcher.match(headers, defaults)
    }
    return Table(headers, cells, row_word, list(rows))


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value of the text, with the line that it starts on."""
    decoder = json.JSONDecoder()
    line = 1
    start = end = 0
    while following := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, following.start())
        start = following.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if end and "\n" not in text[start:]:
                return  # The logger was stopped in the middle of its last line.
            raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}.") from None
        except ValueError:
            raise InputError(f"line {line}: a number has too many digits.") from None
        check_row_count(line)
        yield line, document


def _record_lists(document: Any) -> list[list[Record]]:
    """Group a document's lists into tables, by length. A value beside them goes in every row."""
    constants: Record = {}
    tables: dict[tuple[str, int], list[Record]] = {}
    for key, value in _flatten(document, lists=False):
        if not isinstance(value, list):
            constants[key] = value
            continue
        check_row_count(len(value))
        # A list of records goes by its own keys, and of two such lists each is a table.
        holds_records = bool(value) and isinstance(value[0], dict)
        table = ("records", len(tables)) if holds_records else ("columns", len(value))
        records = tables.setdefault(table, [])
        records += ({} for _ in range(len(value) - len(records)))
        for record, item in zip(records, value, strict=True):
            record.update(_flatten(item, "" if holds_records else key))
    return [[constants | record for record in records] for records in tables.values()] or [[]]


def _flatten(value: Any, key: str = "", lists: bool = True) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of a value, each with its dotted key. Without `lists`, lists are leaves."""
    if isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, list) and lists:
        parts = list(enumerate(value))
    else:
        yield key, value
        return
    for name, part in parts:
        yield from _flatten(part, f"{key}.{name}" if key else str(name), lists)

"""Reads JSON and JSON Lines: lists of records, objects of lists, and what pandas writes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from adr.core.errors import InputError
from adr.logs.formats.records import Records, constant_fields, flatten
from adr.logs.mapping import TIME
from adr.logs.table import NAMES, Field, Table, check_size, with_joint_names

_NOT_SPACE = re.compile(r"[^ \t\n\r]")
_INDEX = re.compile(r"-?\d[-+\d.:TZe ]*")  # A number or a date, as pandas has them for keys
_MIN_INDEXED = 8


def read_json(text: str) -> list[Table]:
    # Before it is parsed. An object or a list takes the memory of several numbers.
    check_size(values=text.count(",") + 5 * (text.count("{") + text.count("[")))
    try:
        documents = _documents(text)
        first = next(documents)
        if (second := next(documents, None)) is None:
            return _tables(_from_pandas(first[1]))
        records, lines = Records(), []
        for line, document in chain([first, second], documents):
            records.add(flatten(document))
            lines.append(line)
        return [Table(records.fields(), "line", lines)]
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a log.") from None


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
        yield line, document


def _from_pandas(document: Any) -> Any:
    """Return a data frame as a list of records. Any other document stays as it is."""

    def is_indexed(value: Any) -> bool:
        enough = isinstance(value, dict) and len(value) >= _MIN_INDEXED
        return enough and all(map(_INDEX.fullmatch, value))

    if not isinstance(document, dict) or not document:
        return document
    if document.keys() == {"schema", "data"}:
        return document["data"]
    rows: dict[Any, Any] = defaultdict(dict)
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        try:
            index = document.get("index", range(len(document["data"])))
            headers = list(map(str, document["columns"]))
            pairs = zip(index, document["data"], strict=True)
            return [{"index": key, **dict(zip(headers, row, strict=True))} for key, row in pairs]
        except (TypeError, ValueError):
            return document
    if all(map(is_indexed, document.values())):
        for header, column in document.items():
            for key, cell in column.items():
                rows[key][header] = cell
    elif is_indexed(document) and all(isinstance(row, dict) for row in document.values()):
        rows = document
    return [{"index": key, **row} for key, row in rows.items()] or document


def _tables(document: Any) -> list[Table]:
    """Group a document's lists into tables, by length. A value beside them goes in every row."""
    constants: dict[str, Any] = {}
    names: dict[str, list[str]] = {}
    tables: dict[tuple[str, int], list[Field]] = defaultdict(list)
    for key, value in flatten(document, lists=False):
        if not isinstance(value, list):
            constants[key] = value
        elif NAMES.fullmatch(key) and all(isinstance(name, str) for name in value):
            names[key] = value
        else:
            check_size(rows=len(value))
            # A list of records goes by its own keys, and of two such lists each is a table.
            holds_records = bool(value) and isinstance(value[0], dict)
            table = (str(len(tables)) if holds_records else "", len(value))
            tables[table] += _fields(value, "" if holds_records else key)
        check_size(columns=len(constants) + len(tables))
    check_size(columns=sum(len(constants) + len(fields) for fields in tables.values()))
    return [
        Table(
            with_joint_names(fields, names) + constant_fields(constants, rows, fields),
            "record",
            range(1, rows + 1),
            defaults=_index_as_time(fields),
        )
        for (_, rows), fields in tables.items()
    ]


def _fields(items: Iterable[Any], key: str) -> list[Field]:
    records = Records()
    for item in items:
        if not key and isinstance(item, list):  # A table without a header
            item = dict(enumerate(item, 1))
        records.add(flatten(item, key))
    return records.fields()


def _index_as_time(fields: list[Field]) -> dict[str, str]:
    """A data frame's index is its time, unless it only counts the rows."""
    cells: list[Any] = next((field.cells() for field in fields if field.header == "index"), [])[:3]
    counts_rows = all(map(partial(re.fullmatch, r"\d{1,9}"), map(str, cells)))
    return {} if counts_rows else {"index": TIME}

"""Reads files of any format into logs. The format is told by the content, not by the name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from adr.core.errors import InputError, error_prefix
from adr.core.files import decode_text
from adr.core.measurements import LogFile
from adr.logs.columns import ColumnMatcher
from adr.logs.formats import arrays, bags, lerobot, parquet
from adr.logs.formats.bag_tables import tabulate
from adr.logs.formats.compression import Unpacker
from adr.logs.formats.csv_table import read_csv
from adr.logs.formats.json_table import read_json
from adr.logs.glitches import without_glitches
from adr.logs.log import Log
from adr.logs.long_format import widened
from adr.logs.mapping import Channels, check_mapping
from adr.logs.pairing import join_commands
from adr.logs.signals import SignalReader
from adr.logs.table import Table

_COMMENTS_BEFORE_JSON = re.compile(r"(?:\s*+(?:#|//).*\n)*+(?=\s*(?:\{|\[\s*[{\[\]]))")
_MAX_COMMENT_LENGTH = 4096


def read_files(
    files: Sequence[LogFile], channels: Channels, mapping: Mapping[str, str]
) -> list[Log]:
    """Return a log for each recording, with whichever of the channels it holds.

    `mapping` takes other headers to the channels.
    """
    with error_prefix(files[0].name):
        check_mapping(mapping, channels)
    logs = []
    for name, digests, matcher, tables in _sources(files, channels, mapping):
        with error_prefix(name):
            logs += [
                replace(log, files=digests) for log in SignalReader(name, tables, matcher).logs()
            ]
    return [without_glitches(log, channels) for log in join_commands(logs)]


def _sources(
    files: Sequence[LogFile], channels: Channels, mapping: Mapping[str, str]
) -> Iterator[tuple[str, list[str], ColumnMatcher, list[Table]]]:
    """Yield the tables of each file, or of each bag that is split over several."""
    distinct = {(file.name, file.digest()): file for file in files}
    metadata = [file for file in distinct.values() if lerobot.is_metadata(file)]
    unpacker = Unpacker()
    bag_parts: list[bags.BagPart] = []
    for (_, digest), file in distinct.items():
        if file in metadata and len(distinct) > len(metadata):
            continue
        with error_prefix(file.name):
            matcher = ColumnMatcher(file.name, channels, mapping)
            content = unpacker.unpacked(file.content)
            if bags.bag_suffix(content):
                if all(part.digest != digest for part in bag_parts):
                    bag_parts.append(bags.read_part(file.name, digest, content, matcher))
                continue
            names = lerobot.joint_names(file, metadata)
            tables = _read_tables(file.name, content, matcher, names)
            tables = [widened(table, matcher) for table in tables]
        yield file.name, [digest], matcher, tables
    for parts in bags.recordings(bag_parts):
        name = parts[0].name + (f" and {len(parts) - 1} more" if len(parts) > 1 else "")
        matcher = ColumnMatcher(parts[0].name, channels, mapping)
        with error_prefix(name):
            tables = tabulate(parts, matcher)
        yield name, [part.digest for part in parts], matcher, tables


def _read_tables(
    name: str, content: bytes, matcher: ColumnMatcher, joint_names: Mapping[str, Sequence[str]]
) -> list[Table]:
    if content.startswith(parquet.MAGIC):
        return [parquet.read_parquet(content, joint_names)]
    if content.startswith(arrays.MAGICS):
        return arrays.read_arrays(content)
    text = decode_text(content).replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\0")  # A power cut may leave zeros in place of the last rows.
    if "\0" in text:
        raise InputError("this is a binary file of no known format. Export it as CSV.")
    if comments := _COMMENTS_BEFORE_JSON.match(text[:_MAX_COMMENT_LENGTH]):
        # The comments' lines stay, for the line numbers in messages.
        return read_json("\n" * comments[0].count("\n") + text[comments.end() :])
    return [read_csv(name, text, matcher)]

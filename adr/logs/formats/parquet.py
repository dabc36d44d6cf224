"""Reads Parquet. A column is unpacked only if it is used."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from adr.core.errors import InputError
from adr.core.measurements import check_log_size
from adr.logs.formats import lerobot
from adr.logs.formats.compression import damage_refused
from adr.logs.table import (
    MAX_HEADER_LENGTH,
    Field,
    Table,
    check_size,
    with_joint_names,
    with_own_joint_names,
)

MAGIC = b"PAR1"
_WHAT = "this Parquet file"
_SAMPLE_ROWS = 16  # These tell how long the lists are.

Path = tuple[str | int, ...]  # Into a column: the names of members, and the indices into lists


def read_parquet(content: bytes, joint_names: Mapping[str, Sequence[str]]) -> Table:
    with damage_refused(_WHAT):
        import pyarrow
        import pyarrow.parquet

        schema = pyarrow.parquet.read_metadata(pyarrow.BufferReader(content)).schema
        check_size(columns=len(schema))
        # A text that repeats is stored once, and stays so.
        texts = [leaf.path for leaf in schema if leaf.physical_type == "BYTE_ARRAY"]
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content), read_dictionary=texts)
        rows = file.metadata.num_rows
        check_size(rows)
        sizes = _sizes(file)
        # Pictures beside the joints may be large, and are never read.
        numeric = [each.name for each in file.schema_arrow if "binary" not in str(each.type)]
        for name in numeric:
            values, size = sizes.get(name, (0, 0))
            check_size(columns=values // max(rows, 1), values=values)
            check_log_size(size)
        sample: Any = next(file.iter_batches(_SAMPLE_ROWS, columns=numeric), None)
        paths = [
            (name, *path) for name in (numeric if sample else ()) for path in _leaves(sample[name])
        ]
    column = cache(lambda name: file.read([name]).column(name).combine_chunks())
    fields = [Field(".".join(map(str, path)), partial(_cells, column, path)) for path in paths]
    fields = with_joint_names(with_own_joint_names(fields), joint_names)
    is_lerobot = lerobot.DEFAULTS.keys() <= set(numeric)
    return Table(fields, "row", range(1, rows + 1), lerobot.DEFAULTS if is_lerobot else {})


def _sizes(file: Any) -> dict[str, tuple[int, int]]:
    """Return how many values and unpacked bytes each column has."""
    sizes: dict[str, tuple[int, int]] = {}
    names = set(file.schema_arrow.names)
    check_size(values=100 * file.metadata.num_row_groups * file.metadata.num_columns)
    for group in map(file.metadata.row_group, range(file.metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            name = chunk.path_in_schema
            while name and name not in names:
                name = name.rpartition(".")[0]
            values, size = sizes.get(name, (0, 0))
            sizes[name] = values + chunk.num_values, size + chunk.total_uncompressed_size
    return sizes


def _leaves(array: Any) -> Iterator[Path]:
    from pyarrow import compute, types

    if types.is_struct(array.type):
        for member in array.type:
            yield from ((member.name, *path) for path in _leaves(array.field(member.name)))
    elif hasattr(array, "value_lengths"):
        length = compute.max(array.value_lengths()).as_py() or 0
        inner = list(_leaves(array.flatten()))
        check_size(columns=length * len(inner))
        yield from ((index, *path) for index in range(length) for path in inner)
    else:
        yield ()


def _cells(column: Any, path: Path) -> Any:
    import pyarrow
    from pyarrow import compute, types

    with damage_refused(_WHAT):
        array = column(path[0])
        for step in path[1:]:
            if isinstance(step, str):
                array = compute.struct_field(array, step)
                continue
            lengths = array.value_lengths().fill_null(0).to_numpy()
            if len(np.unique(lengths[lengths > 0])) > 1:
                raise InputError(f'the lists in "{path[0]}" differ in length.')
            starts = np.cumsum(lengths) - lengths
            array = array.flatten().take(pyarrow.array(starts + step, mask=lengths <= step))
        if types.is_dictionary(array.type):
            words = [str(word)[:MAX_HEADER_LENGTH] for word in array.dictionary.to_pylist()]
            return np.array([*words, None], object)[array.indices.fill_null(-1).to_numpy()]
        cells = array.to_numpy(zero_copy_only=False)
    if types.is_timestamp(array.type):
        cells = cells - np.datetime64(0, "s")
    return cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells

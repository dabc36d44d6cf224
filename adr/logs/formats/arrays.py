"""Reads NumPy's and MATLAB's files into a table for each length of array."""

import io
import math
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from adr.core.errors import InputError, ProcessDiedError
from adr.core.measurements import check_log_size
from adr.core.process import run_in_process
from adr.logs.formats.compression import damage_refused
from adr.logs.formats.records import constant_fields
from adr.logs.table import NAMES, Field, Table, check_size, with_joint_names

_NPY, _ZIP, _MAT = MAGICS = b"\x93NUMPY", b"PK\x03\x04", b"MATLAB "
_MIN_RECORDS = 10  # A struct array this long has a sample in each element.
_MAT_HEADER, _MAT_COMPRESSED = 128, 15


def read_arrays(content: bytes) -> list[Table]:
    """An array has a row for each sample, or a column. A single number goes in every row."""
    with damage_refused("this file of arrays"):
        arrays = _load_mat(content) if content.startswith(_MAT) else _load_numpy(content)
    names = {
        key: [name.strip() for name in array.astype(str).ravel().tolist()]
        for key, array in arrays.items()
        if NAMES.fullmatch(key) and array.dtype.kind in "US"
    }
    numbers = {key: array.squeeze() if array.ndim > 2 else array for key, array in arrays.items()}
    numbers = {key: array for key, array in numbers.items() if array.dtype.kind in "biufmM"}
    constants = {key: array.item() for key, array in numbers.items() if array.size == 1}
    series = {key: array for key, array in numbers.items() if array.size > 1 and array.ndim <= 2}
    lengths = {len(array) for array in series.values() if array.ndim == 1}
    check_size(max(lengths, default=0))
    tables: dict[int, list[Field]] = defaultdict(list)
    for key, array in series.items():
        rows = max(array.shape, key=lambda length: (length > 12 and length in lengths, length))
        # There may be a command less than there are states.
        length = rows + (rows + 1 in lengths and array.dtype.kind == "f")
        tables[length] += _fields(key, array if len(array) == rows else array.T, length)
    notes = [
        f'"{key}" holds Python objects, which are not read. Save it as an array of its own type.'
        for key, array in arrays.items()
        if array.dtype.hasobject and (NAMES.fullmatch(key) or not tables)
    ]
    return [
        Table(
            with_joint_names(fields, names) + constant_fields(constants, rows, fields),
            "row",
            range(1, rows + 1),
            notes=notes,
        )
        for rows, fields in tables.items()
    ]


def _fields(key: str, array: Any, rows: int) -> list[Field]:
    if array.dtype.kind in "mM":
        key, array = f"{key} (s)", (array - np.zeros(1, array.dtype)) / np.timedelta64(1, "s")
    if len(array) < rows:
        array = np.concatenate([array, np.nan * array[-1:]])
    if array.ndim == 1:
        return [Field(key or "1", array.view)]
    check_size(*array.shape)
    # An array without a name is a table without a header.
    return [
        Field(f"{key}.{index}" if key else str(index + 1), column.view)
        for index, column in enumerate(array.T)
    ]


def _flatten(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Yield each array with its dotted key, from dicts, lists of them and structured arrays."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    elif isinstance(value, np.ndarray) and value.dtype.kind == "O":
        value = value.ravel().tolist()
    if isinstance(value, list) and len(value) >= _MIN_RECORDS and isinstance(value[0], dict):
        value = {name: np.array([record[name] for record in value]) for name in value[0]}
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        check_size(columns=len(value))
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield key, np.asarray(value)
        return
    for name, part in value.items():
        yield from _flatten(part, f"{key}.{name}" if key else str(name))


def _load_numpy(content: bytes) -> Any:
    if content.startswith(_NPY):
        return dict(_flatten(_load_npy(content), ""))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError("this is an archive or a workbook. Unpack it, or save it as CSV.")
        check_size(columns=len(members))
        check_log_size(sum(member.file_size for member in members))
        arrays = {member.filename[:-4]: _load_npy(archive.read(member)) for member in members}
    return dict(_flatten(arrays, ""))


def _load_npy(content: bytes) -> Any:
    """Python objects are left out, since to load them would run the file's code."""
    file = io.BytesIO(content)
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0
    shape, _, dtype = (read_header if is_first_version else np.lib.format.read_array_header_2_0)(
        file
    )
    check_log_size(math.prod(shape) * max(dtype.itemsize, 1))
    return None if dtype.hasobject else np.load(io.BytesIO(content))


def _load_mat(content: bytes) -> Any:
    if content.startswith(b"MATLAB 7.3"):
        raise InputError("this MAT-file is of version 7.3. Save it again with save(FILE, '-v7').")
    check_log_size(_unpacked_size(content))
    try:  # In a process of its own, since SciPy's reader crashes on some damaged files.
        return run_in_process(_mat_arrays, content, while_waiting=lambda: None)
    except ProcessDiedError:
        raise InputError("this MAT-file is damaged. Save it again.") from None


def _mat_arrays(content: bytes) -> dict[str, Any]:
    with damage_refused("this MAT-file"):
        from scipy.io import loadmat

        document = loadmat(io.BytesIO(content), simplify_cells=True)
        variables = {name: value for name, value in document.items() if not name.startswith("__")}
        return {key: array for key, array in _flatten(variables, "") if not array.dtype.hasobject}


def _unpacked_size(content: bytes) -> int:
    """Sum the sizes that the variables of a MAT-file state, before any of them is loaded."""
    tag = struct.Struct("<II" if content[_MAT_HEADER - 2 : _MAT_HEADER] == b"IM" else ">II")
    total, start = 0, _MAT_HEADER
    while start + tag.size <= len(content):
        kind, size = tag.unpack_from(content, start)
        start += tag.size
        if kind == _MAT_COMPRESSED:
            inner = zlib.decompressobj().decompress(content[start : start + 1024], tag.size)
            total += tag.unpack(inner)[1]
        start += size
    return total

"""The array types that all packages use, and sets of named arrays as `.npz` files."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Images = NDArray[np.uint8]  # RGB, shaped (..., height, width, 3)
NamedArrays = dict[str, NDArray[Any]]


def true_runs(mask: Mask) -> Indices:
    """Return where each run of true values begins and ends, shaped (runs, 2)."""
    return np.flatnonzero(np.diff(np.r_[False, mask, False])).reshape(-1, 2)


def read_only(array: Array) -> Array:
    """Return a view to hand to a user's code, which could otherwise change it by accident."""
    view = array.view()
    view.flags.writeable = False
    return view


def nested(**parts: NamedArrays) -> NamedArrays:
    """Join several sets of arrays, each under the prefix of its name."""
    return {f"{name}/{key}": array for name, part in parts.items() for key, array in part.items()}


def part_of(arrays: Mapping[str, NDArray[Any]], name: str) -> NamedArrays:
    """Return one of the sets that `nested` has joined."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Return the content of an `.npz` file."""
    content = io.BytesIO()
    np.savez(content, **cast(Any, arrays))
    return content.getvalue()


def unpack_arrays(content: bytes) -> NamedArrays:
    """Read an `.npz` file, without pickles. A damaged archive raises `ValueError`."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as file:
            return dict(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError) as error:
        raise ValueError(error) from error

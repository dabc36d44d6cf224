"""The array types that all packages use, and reading `.npz` files."""

import io
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Images = NDArray[np.uint8]  # RGB, shaped (..., height, width, 3)


def read_only(array: Array) -> Array:
    """Return a view to hand to a user's code, which could otherwise change it by accident."""
    view = array.view()
    view.flags.writeable = False
    return view


def unpack_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    """Read an `.npz` file, without pickles. A damaged archive raises `ValueError`."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as file:
            return dict(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError) as error:
        raise ValueError(error) from error

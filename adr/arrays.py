"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Images = NDArray[np.uint8]
"""Red, green and blue, shaped (..., height, width, 3)."""


def read_only(array: Array) -> Array:
    """Return a view to hand to a user's code, which could otherwise change it by accident."""
    view = array.view()
    view.flags.writeable = False
    return view

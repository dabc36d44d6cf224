"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def read_only(array: Array) -> Array:
    """Return a view to hand to a user's code, which could otherwise change it by accident."""
    view = array.view()
    view.flags.writeable = False
    return view

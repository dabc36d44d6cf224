"""Numbers as URDF, MJCF and OBJ files spell them."""

import numpy as np
from numpy.typing import ArrayLike


def format_numbers(numbers: ArrayLike) -> str:
    """Join numbers by spaces, with every digit that it takes to read them back exactly."""
    return " ".join(map(repr, np.ravel(numbers).astype(float).tolist()))

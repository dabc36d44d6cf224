"""Reads a camera's frames from PNG, JPEG or NumPy files."""

import io
import math
import re

import numpy as np

from adr.core.arrays import Images
from adr.core.errors import InputError
from adr.core.measurements import LogFile

_NUMPY_MAGIC = b"\x93NUMPY"
_MAGICS = (_NUMPY_MAGIC, b"\x89PNG", b"\xff\xd8\xff")
_MAX_FRAMES = 256
_HEADER_BYTES = 4096
_TABLE_SHAPE = re.compile(rb"\A\x93NUMPY(?!.*'.u1').*'shape': \(\d+,( \d+)?\)", re.DOTALL)


def is_image(file: LogFile) -> bool:
    """Tell a picture by how its file begins. An array with under three axes is a log."""
    start = next(file.chunks(_HEADER_BYTES), b"")
    return start.startswith(_MAGICS) and not _TABLE_SHAPE.search(start)


def decode_frames(file: LogFile, size: tuple[int, int]) -> Images:
    """Return frames shaped (frames, height, width, 3). The size is checked before decoding."""
    from PIL import Image  # Late, since the slim distribution has none.

    content = io.BytesIO(file.content)
    wanted = (*size, 3)
    try:
        if file.content.startswith(_NUMPY_MAGIC):
            np.lib.format.read_magic(content)
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(content)
            _check(file.name, shape[-3:], wanted, dtype == np.uint8 and 0 not in shape)
            pixels = np.frombuffer(content.read(), np.uint8)
            pixels = pixels.reshape(shape, order="F" if fortran else "C")
        else:
            with Image.open(content, formats=("PNG", "JPEG")) as picture:
                eight_bits = not picture.mode.startswith(("I", "F"))
                _check(file.name, (picture.height, picture.width, 3), wanted, eight_bits)
                pixels = np.asarray(picture.convert("RGB"))
    except InputError:
        raise
    except Exception:  # The decoders raise all kinds.
        raise InputError(f"{file.name}: this picture or array is damaged.") from None
    frames: Images = pixels.reshape(-1, *wanted)
    return frames[:: math.ceil(len(frames) / _MAX_FRAMES)]


def _check(name: str, shape: tuple[int, ...], wanted: tuple[int, ...], eight_bits: bool) -> None:
    if shape != wanted:
        raise InputError(
            f"{name}: a frame has the shape {shape}, and the task's camera {wanted}: height, width "
            "and RGB. Send frames as the policy gets them, since scaling changes their noise."
        )
    if not eight_bits:
        raise InputError(f"{name}: a frame needs pixels from 0 to 255, as uint8.")

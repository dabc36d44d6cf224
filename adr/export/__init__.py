"""Files for other tools: a run's policy, its ranges and its calibrated twin."""

import enum


class Part(enum.StrEnum):
    """A part of an export."""

    npz = "npz"
    onnx = "onnx"
    ranges = "ranges"
    twin = "twin"

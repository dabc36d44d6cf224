"""A picture of what a task's camera sees over the ranges."""

import io
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np
from PIL import Image

from adr.config import Config
from adr.core.parameters import Range
from adr.sysid.sensors.camera import EPISODES, first_frame_renderer

_ROWS = 4
_SHEET_WIDTH = 1200


def contact_sheet(config: Config, ranges: Mapping[str, Range]) -> bytes:
    """Return a PNG of first frames: at the centers at the top left, and then over the ranges."""
    rows = [astuple(ranges[name]) for name in config.space.names]
    low, high, center = np.reshape(rows, (-1, 3)).T
    values = np.random.default_rng(0).uniform(low, high, (EPISODES, len(rows)))
    values[0] = center
    with first_frame_renderer(config) as render:
        framed = np.pad(render(values), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(framed, _ROWS)])
    zoom = max(_SHEET_WIDTH // sheet.shape[1], 1)
    content = io.BytesIO()
    Image.fromarray(sheet.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(content, "PNG")
    return content.getvalue()

"""Renders a config's simulated camera, to fit its parameters to real frames."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import astuple

import numpy as np

from adr.config import Config
from adr.core.arrays import Array, Images
from adr.core.errors import InputError, listed
from adr.core.estimate import Evidence
from adr.core.parameters import Range
from adr.sim.model.catalogue import BLUR, EXPOSURE, GRAIN
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.sensors.camera_response import fit_response
from adr.tasks.environment import Environment

_ROWS = 4
_COLUMNS = 8
_SHEET_WIDTH = 1200
_IDENTIFIABLE = [quantity.key for quantity in (*EXPOSURE, GRAIN, BLUR)]
"""What frames determine. They cannot tell a brighter lamp or table from a brighter camera."""


def fit_camera(config: Config, frames: Images) -> tuple[Evidence, str]:
    """Return the evidence of real frames, and why it must not count, if it must not."""
    free = np.isin(config.space.names, _IDENTIFIABLE)
    if not free.any():
        raise InputError(
            f"{config.source}: frames determine {listed(_IDENTIFIABLE)}. "
            "List some under parameters."
        )
    with first_frame_renderer(config) as render:
        return fit_response(frames, render, FreeParameters(config.space, free))


def contact_sheet(config: Config, ranges: Mapping[str, Range]) -> bytes:
    """Return a PNG of first frames: at the centers at the top left, and then over the ranges."""
    from PIL import Image

    rows = [astuple(ranges[name]) for name in config.space.names]
    low, high, center = np.reshape(rows, (-1, 3)).T
    values = np.random.default_rng(0).uniform(low, high, (_ROWS * _COLUMNS, len(rows)))
    values[0] = center
    with first_frame_renderer(config) as render:
        framed = np.pad(render(values), ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(framed, _ROWS)])
    zoom = max(_SHEET_WIDTH // sheet.shape[1], 1)
    content = io.BytesIO()
    Image.fromarray(sheet.repeat(zoom, axis=0).repeat(zoom, axis=1)).save(content, "PNG")
    return content.getvalue()


@contextmanager
def first_frame_renderer(config: Config) -> Iterator[Callable[[Array], Images]]:
    """Yield a function that renders the same episodes' first frames at any parameter values."""
    task, simulation = config.require_task("a camera")
    robots = np.arange(_ROWS * _COLUMNS)
    with closing(Environment(task, simulation.model, len(robots), "pybullet")) as environment:

        def render(values: Array) -> Images:
            rows = np.broadcast_to(values, (len(robots), len(config.space)))
            environment.reset(robots, rows, robots.tolist())
            return environment.render(robots)

        yield render

"""Fits a camera's response, so that simulated frames have the statistics of real ones."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter
from scipy.optimize import OptimizeResult, least_squares

from adr.config import Config
from adr.core.arrays import Array, Images
from adr.core.errors import InputError, join_names
from adr.core.estimate import Evidence
from adr.sim.model.catalogue import BLUR, CAMERA_NOISE, EXPOSURE
from adr.sysid.fit.limits import MAX_OVERSHOOT
from adr.sysid.fit.objective import FreeParameters
from adr.tasks.environment import Environment

EPISODES = 32  # The first frames of this many are rendered.
_IDENTIFIABLE = [quantity.key for quantity in (*EXPOSURE, CAMERA_NOISE, BLUR)]
"""What frames determine. They cannot tell a brighter lamp or table from a brighter camera."""
_DIFFERENCE_STEP = 0.05
_MAX_INDEPENDENT_FRAMES = 8  # Frames from one recording are much alike.
_MIN_STATISTIC_STD = 2e-4
_SCENE_STD = 0.02  # In unit coordinates: the real scene is never quite the simulated one.


def fit_camera(config: Config, frames: Images) -> tuple[Evidence, str]:
    """Return the evidence of real frames, and its fault, if it has one."""
    free = np.isin(config.space.names, _IDENTIFIABLE)
    if not free.any():
        raise InputError(
            f"{config.source}: frames determine {join_names(_IDENTIFIABLE)}. "
            "List some under parameters."
        )
    free_parameters = FreeParameters(config.space, free)
    with first_frame_renderer(config) as render:
        result = _match_statistics(frames, render, free_parameters)
    identity = np.eye(len(result.x))
    covariance = np.linalg.inv(result.jac.T @ result.jac + identity)
    precision = np.linalg.inv(covariance + _SCENE_STD**2 * identity)
    evidence = free_parameters.evidence(result.x, precision, shift=0 * result.x, bias={})
    unbounded = result.x - covariance @ result.jac.T @ result.fun
    overshoot = np.abs(unbounded - np.clip(unbounded, 0, 1)) - 2 * np.sqrt(np.diag(covariance))
    if overshoot.max() > MAX_OVERSHOOT:
        return evidence, (
            f"the frames would take {evidence.names[np.argmax(overshoot)]} far beyond its limits. "
            "Check that they are RGB and show the task's scene, or widen the limits."
        )
    return evidence, ""


@contextmanager
def first_frame_renderer(config: Config) -> Iterator[Callable[[Array], Images]]:
    """Yield a function that renders the same episodes' first frames at any parameter values."""
    task, simulation = config.require_task("a camera")
    robots = np.arange(EPISODES)
    with closing(Environment(task, simulation.model, len(robots))) as environment:

        def render(values: Array) -> Images:
            rows = np.broadcast_to(values, (len(robots), len(config.space)))
            environment.reset(robots, rows, robots.tolist())
            return environment.render(robots)

        yield render


def _match_statistics(
    real: Images, render: Callable[[Array], Images], free_parameters: FreeParameters
) -> OptimizeResult:
    """Minimize the whitened difference between rendered and real frames' mean statistics."""
    target = _frame_statistics(real).mean(axis=0)

    def simulate(point: Array) -> Array:
        return _frame_statistics(render(free_parameters.values(point)))

    at_nominal = simulate(free_parameters.nominal)
    sampling_share = 1 / len(at_nominal) + 1 / min(len(real), _MAX_INDEPENDENT_FRAMES)
    scatter = sampling_share * np.cov(at_nominal.T) + _MIN_STATISTIC_STD**2 * np.eye(len(target))
    whitening = np.linalg.inv(np.linalg.cholesky(scatter))

    def residual(point: Array) -> Array:
        return np.asarray(whitening @ (simulate(point).mean(axis=0) - target))

    def jacobian(point: Array) -> Array:
        steps = np.where(point > 0.5, -_DIFFERENCE_STEP, _DIFFERENCE_STEP)
        at_point = residual(point)
        changes = [residual(perturbed) - at_point for perturbed in point + np.diag(steps)]
        return np.asarray(np.transpose(changes) / steps)

    # From the middle, since a little blur or noise changes nothing at first.
    middle = np.full(len(free_parameters.names), 0.5)
    return least_squares(residual, middle, jacobian, (0, 1), xtol=0.01, ftol=0.01, max_nfev=8)


def _frame_statistics(frames: Images) -> Array:
    """Return each frame's brightness, contrast, tint, noise and sharpness, shaped (frames, 5)."""
    pixels = frames / 255
    image_axes = (1, 2)
    brightness = pixels.mean(axis=3).mean(axis=image_axes)
    contrast = np.sqrt(uniform_filter(pixels, (1, 3, 3, 1)).var(axis=image_axes).mean(axis=1))
    tint = (pixels[..., 0] - pixels[..., 2]).mean(axis=image_axes)
    # Second differences both ways leave little of an edge, and six times the noise.
    high_pass = convolve1d(convolve1d(pixels, [1, -2, 1], axis=1), [1, -2, 1], axis=2)
    magnitudes = np.sort(np.abs(high_pass[:, 1:-1, 1:-1]).reshape(len(frames), -1), axis=1)
    noise = magnitudes[:, : magnitudes.shape[1] * 2 // 3].mean(axis=1) / 6
    gradients = np.hypot(*np.gradient(pixels, axis=image_axes)).max(axis=3).reshape(len(frames), -1)
    sharpness = np.sort(gradients, axis=1)[:, -gradients.shape[1] // 50 :].mean(axis=1)
    return np.transpose([brightness, contrast, tint, noise, sharpness])

"""Fits a camera's response, so that simulated frames have the statistics of real ones."""

from collections.abc import Callable
from itertools import compress

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter
from scipy.optimize import least_squares

from adr.core.arrays import Array, Images
from adr.core.estimate import Evidence
from adr.sysid.fit.objective import FreeParameters
from adr.sysid.fit.validation import FAR_BEYOND

_DIFFERENCE = 0.05
_MAX_INDEPENDENT = 8
"""Frames from one recording are much alike, and more of them tell no more."""
_MIN_SCATTER = 2e-4
_SCENE = 0.02
"""As a share of the limits: the real scene is never quite the simulated one."""


def statistics(frames: Images) -> Array:
    """Return each frame's level, contrast, tint, noise and sharpness, shaped (frames, 5)."""
    pixels, across = frames / 255, (1, 2)
    gray = pixels.mean(axis=3)
    # Second differences both ways leave little of an edge, and six times the noise.
    ripple = convolve1d(convolve1d(pixels, [1, -2, 1], axis=1), [1, -2, 1], axis=2)[:, 1:-1, 1:-1]
    sizes = np.sort(np.abs(ripple).reshape(len(frames), -1), axis=1)
    steps = np.hypot(*np.gradient(pixels, axis=across)).max(axis=3).reshape(len(frames), -1)
    smooth = uniform_filter(pixels, (1, 3, 3, 1))
    return np.transpose(
        [
            gray.mean(axis=across),
            np.sqrt(smooth.var(axis=across).mean(axis=1)),
            (pixels[..., 0] - pixels[..., 2]).mean(axis=across),
            sizes[:, : sizes.shape[1] * 2 // 3].mean(axis=1) / 6,
            np.sort(steps, axis=1)[:, -steps.shape[1] // 50 :].mean(axis=1),
        ]
    )


def fit_response(
    real: Images, render: Callable[[Array], Images], unknowns: FreeParameters
) -> tuple[Evidence, str]:
    """`render` gives the same scenes at any values. Also return why not to believe it, if so."""
    wanted = statistics(real).mean(axis=0)

    def simulated(point: Array) -> Array:
        return statistics(render(unknowns.values(point)))

    first = simulated(unknowns.nominal)
    share = 1 / len(first) + 1 / min(len(real), _MAX_INDEPENDENT)
    scatter = share * np.cov(first.T) + _MIN_SCATTER**2 * np.eye(len(wanted))
    whitening = np.linalg.inv(np.linalg.cholesky(scatter))

    def misfit(point: Array) -> Array:
        return np.asarray(whitening @ (simulated(point).mean(axis=0) - wanted))

    def slopes(point: Array) -> Array:
        steps, here = np.where(point > 0.5, -_DIFFERENCE, _DIFFERENCE), misfit(point)
        changes: Array = np.transpose([misfit(each) - here for each in point + np.diag(steps)])
        return np.asarray(changes / steps)

    # From the middle, since a little blur or noise changes nothing at first.
    middle = np.full(len(unknowns.nominal), 0.5)
    found = least_squares(misfit, middle, slopes, (0, 1), xtol=0.01, ftol=0.01, max_nfev=8)
    spread = np.linalg.inv(found.jac.T @ found.jac + np.eye(len(middle)))
    beyond = found.x - spread @ found.jac.T @ found.fun
    names, slope = list(compress(unknowns.space.names, unknowns.free)), unknowns.slope(found.x)
    precision = np.linalg.inv(spread + _SCENE**2 * np.eye(len(middle))) / np.outer(slope, slope)
    values = unknowns.values(found.x)[unknowns.free]
    evidence = Evidence(names, values.tolist(), precision.tolist(), fitted=True)
    excess = np.abs(beyond - np.clip(beyond, 0, 1)) - 2 * np.sqrt(np.diag(spread))
    if excess.max() > FAR_BEYOND:
        return evidence, (
            f"the frames would take {names[np.argmax(excess)]} far beyond its limits. Check that "
            "they are RGB and show the task's scene, or widen the limits."
        )
    return evidence, ""

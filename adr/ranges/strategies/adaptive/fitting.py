"""Fits the success model to episodes: the posterior's maximum, by L-BFGS from the last fit."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from adr.core.arrays import Array
from adr.ranges.episodes import Outcomes
from adr.ranges.strategies.adaptive.posterior import Posterior, prior
from adr.ranges.strategies.adaptive.success_model import SuccessModel, position_of
from adr.ranges.strategies.protocol import Box

_RESTART_RETREAT = 1.5
_RESTART_LOGIT, _RESTART_SPREAD = -1.0, 2.0  # The new cause's mean and deviation
_RESTART_EPISODES = 1024
_RESTART_PASSES, _RESTART_VALUES = 50, 250_000


def initial_model(box: Box) -> SuccessModel:
    """Return what is assumed before any episode: the prior, with no wall inside the ranges."""
    weights, _ = prior(np.ones(box.edges.shape))
    beyond = position_of(np.abs(box.edges - box.center)) - weights.typical_position
    return SuccessModel(box.center, replace(weights, extra_position=np.maximum(beyond, 0)))


def fit(
    start: SuccessModel, episodes: Outcomes, passes: int, restart: bool
) -> tuple[SuccessModel, int]:
    """Improve a model with up to about so many passes over the episodes. Say how many it took.

    Walls can imitate a joint cause well enough that it never gets a gradient. A `restart` also
    tries them further out, with the idlest joint cause in their place, and keeps the better fit.
    """
    posterior = Posterior(start, episodes)
    model, loss, passes_taken = _minimize(posterior, start, passes)
    if restart:
        sample = _restart_sample(episodes)
        rival_posterior = posterior if len(sample) == len(episodes) else Posterior(start, sample)
        rival, _, _ = _minimize(rival_posterior, _restarted(model, sample), _RESTART_PASSES)
        model = rival if posterior.loss(rival)[0] < loss else model
    return model, passes_taken


def restart_cost(episodes: Outcomes) -> int:
    """Return the values that a restart reads."""
    return _RESTART_PASSES * _restart_sample(episodes).points.size


def _restart_sample(episodes: Outcomes) -> Outcomes:
    return episodes[:: math.ceil(episodes.points.size / _RESTART_VALUES)]


def _minimize(
    posterior: Posterior, start: SuccessModel, passes: int
) -> tuple[SuccessModel, float, int]:
    first = start.weights.vector()
    # Searching in units of each weight's standard deviation takes far fewer steps.
    std = posterior.curvature(start) ** -0.5

    def model_at(step: Array) -> SuccessModel:
        return SuccessModel(start.anchor, start.weights.with_vector(first + std * step))

    def objective(step: Array) -> tuple[float, Array]:
        loss, gradient = posterior.loss(model_at(step))
        return loss, std * gradient

    options = {"maxfun": passes, "ftol": 1e-5, "gtol": 0.05}
    found = minimize(objective, 0 * first, jac=True, method="L-BFGS-B", options=options)
    return model_at(found.x), found.fun, found.nfev


def _restarted(model: SuccessModel, episodes: Outcomes) -> SuccessModel:
    """Move the walls out, and aim the idlest cause at the failures that the others leave."""
    recent = episodes[-_RESTART_EPISODES:]
    offsets = (recent.points - model.anchor).T
    _, failing = model.predictions(recent.points, recent.explored)
    idlest = failing.mean(axis=1).argmin()
    others_allow = np.delete(1 - failing, idlest, axis=0).prod(axis=0)
    residuals = others_allow - recent.success
    # A linear discriminant, as if the features were independent.
    features = np.vstack([offsets, (offsets * offsets).sum(axis=0)])
    covariances = np.einsum("fe,e->f", features, residuals - residuals.mean()) / len(recent)
    slopes = covariances / (features.var(axis=1) + 1e-6)
    logits = np.einsum("f,fe->e", slopes, features)
    gain = _RESTART_SPREAD / (logits.std() + 1e-6)

    weights = model.weights.with_vector(model.weights.vector())  # A copy
    weights.typical_position[:] += _RESTART_RETREAT
    weights.bias[:, idlest] = _RESTART_LOGIT - gain * logits.mean(), 0
    weights.linear[idlest], weights.typical_quadratic[idlest] = (
        gain * slopes[:-1],
        gain * slopes[-1],
    )
    weights.extra_quadratic[idlest] = 0
    return SuccessModel(model.anchor, weights)

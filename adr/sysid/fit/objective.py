"""What a fit minimizes: a Cauchy loss on each window's residuals, and the priors.

The loss takes whole windows, because a push that the log does not show spoils all of one.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from adr.core.arrays import Array, Mask
from adr.core.estimate import Evidence
from adr.core.parameters import Space
from adr.sysid.fit.unmodeled import UnmodeledEffects

CAUCHY_TUNING = 2.385  # In typical errors. The usual value: 95% efficient on clean data.
_WEAK_PRIOR_PRECISION = 0.3**2  # Only keeps what the logs leave open near its nominal value.


@dataclass(frozen=True)
class FreeParameters:
    """The parameters that a fit may change. A *point* has their unit coordinates."""

    space: Space
    free: Mask

    @property
    def names(self) -> list[str]:
        return list(compress(self.space.names, self.free))

    @property
    def nominal(self) -> Array:
        return self.space.to_unit(self.space.nominal)[self.free]

    @property
    def prior_precision(self) -> Array:
        """The precision with which each is held to its nominal value, in unit coordinates."""
        configured: Array = (self.si_per_unit(self.nominal) / self.space.prior[self.free]) ** 2
        return configured + _WEAK_PRIOR_PRECISION

    def values(self, points: Array) -> Array:
        """Return all parameters in SI units, those that are not free at their nominal values."""
        unit = np.zeros((*points.shape[:-1], len(self.space)))
        unit[..., self.free] = points
        return np.where(self.free, self.space.from_unit(unit), self.space.nominal)

    def evidence(
        self, point: Array, precision: Array, shift: Array, bias: Mapping[str, Array]
    ) -> Evidence:
        """Convert a Gaussian about `point + shift` to SI units, linearized at `point`."""
        si_per_unit = self.si_per_unit(point)
        mean = self.values(point)[self.free] + si_per_unit * shift
        precision = precision / np.outer(si_per_unit, si_per_unit)
        in_si = {effect: (si_per_unit * each).tolist() for effect, each in bias.items()}
        return Evidence(self.names, mean.tolist(), precision.tolist(), fitted=True, bias=in_si)

    def si_per_unit(self, point: Array) -> Array:
        return self.space.slope(self.values(point))[self.free]


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    """The residuals of some windows as a function of the free parameters, and their cost."""

    free_parameters: FreeParameters
    regularization: float = 0.0  # Adds to the priors' precision, where the model is poor.
    difference_step: float = 0.004  # In unit coordinates. Stiction is jagged below that.
    is_floating: bool = False

    @property
    @abstractmethod
    def joint_count(self) -> int:
        """A window's residuals are those of this many joints, for one sample after another."""

    @abstractmethod
    def residuals(self, points: Array) -> list[Array]:
        """Return each window's residuals, shaped (points, residuals). A typical norm is 1."""

    @abstractmethod
    def effect_jacobians(self, point: Array, effects: UnmodeledEffects) -> list[Array]:
        """Return what each effect adds to each window's residuals, shaped (residuals, effects)."""

    @abstractmethod
    def model_error_share(self, residuals: Sequence[Array]) -> float:
        """Return the share of the squared residuals that noise does not account for."""

    @property
    def influence(self) -> Mask:
        """Which joints' residuals each free parameter can change."""
        return np.ones((len(self.free_parameters.names), self.joint_count), bool)

    @property
    def hidden_error(self) -> float:
        """An error of the method itself, which noise may hide, in units of the typical one."""
        return 0.0

    @property
    def prior_precision(self) -> Array:
        return self.free_parameters.prior_precision + self.regularization

    def residuals_at(self, point: Array) -> list[Array]:
        return [residuals[0] for residuals in self.residuals(point[None])]

    def cost(self, points: Array, residuals: Sequence[Array]) -> Array:
        """Return the loss of the residuals plus the priors' penalty, at one point or at several."""
        return loss(residuals) + (points - self.free_parameters.nominal) ** 2 @ self.prior_precision


def loss(residuals: Sequence[Array]) -> Array:
    """Sum the windows' Cauchy losses, for each point. A typical window adds about 1."""
    squares = np.array([np.sum(residual**2, axis=-1) for residual in residuals])
    return np.asarray(CAUCHY_TUNING**2 * np.log1p(squares / CAUCHY_TUNING**2).sum(axis=0))


def outlier_weight(residual: Array) -> float:
    """Return a window's weight in reweighted least squares: near 0 for a disturbed one."""
    return float(1 / (1 + residual @ residual / CAUCHY_TUNING**2))

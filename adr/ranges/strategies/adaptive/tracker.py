"""Keeps the success model fitted to a policy that changes, within a budget of work."""

from dataclasses import astuple, dataclass

import numpy as np

from adr.core.arrays import Array, NamedArrays, nested, part_of
from adr.ranges.episodes import Outcomes
from adr.ranges.strategies.adaptive.calibration import Calibration
from adr.ranges.strategies.adaptive.fitting import fit, initial_model, restart_cost
from adr.ranges.strategies.adaptive.success_model import SuccessModel, Weights
from adr.ranges.strategies.protocol import Box
from adr.ranges.window import Window, episodes_since_change

_MIN_WINDOW, _MAX_WINDOW, _MAX_WINDOW_VALUES = 64, 8192, 1_200_000
_MIN_BETWEEN_FITS, _MIN_BETWEEN_RESTARTS = 16, 48
_FITS_PER_WINDOW, _RESTARTS_PER_WINDOW = 8, 2
_SETTLED_WAIT = 4
# The first fit knows nothing of how the ranges came about, so wide ones wait for more episodes.
_FIRST_FIT_PER_WIDTH, _MAX_FIRST_FIT = 40, 1024
_MIN_PASSES, _MAX_PASSES = 6, 30
_CALIBRATION_KEPT_AT_CHANGE = 0.25
# Work is counted in values read, and not in seconds, so that a run repeats exactly.
_FIT_VALUES_PER_EPISODE, _RESTART_VALUES_PER_EPISODE = 1400, 350
_FIRST_VALUES = 15_000_000


@dataclass
class _Schedule:
    """The episodes that have come since a kind of work was done, and what it may now take."""

    episodes: int = 0
    values: int = _FIRST_VALUES

    def earn(self, episodes: int, values_each: int, most: int) -> None:
        self.episodes += episodes
        self.values = min(self.values + episodes * values_each, max(most, _FIRST_VALUES))

    def spend(self, values: int) -> None:
        self.episodes = 0
        self.values -= values


class ModelTracker:
    """The model, its calibration, and the episodes since the policy last changed."""

    def __init__(self, box: Box) -> None:
        self.model = initial_model(box)
        self.calibration = Calibration()
        self._parameters = len(box.center)
        capacity = np.clip(_MAX_WINDOW_VALUES // self._parameters, _MIN_WINDOW, _MAX_WINDOW)
        self.window = Window(self._parameters, int(capacity))
        self._fits, self._restarts = _Schedule(), _Schedule()
        first_fit = _MIN_BETWEEN_FITS + _FIRST_FIT_PER_WIDTH * np.ptp(box.edges, axis=0).sum()
        self._next_fit = int(min(first_fit, _MAX_FIRST_FIT))

    def update(self, outcomes: Outcomes, anchor: Array) -> bool:
        """Take episodes, and tell whether the model has been fitted anew."""
        self.calibration = self.calibration.after(self.model, outcomes)
        self.window.add(outcomes)
        values = len(self.window) * self._parameters
        self._fits.earn(len(outcomes), _FIT_VALUES_PER_EPISODE, _MAX_PASSES * values)
        self._restarts.earn(len(outcomes), _RESTART_VALUES_PER_EPISODE, 0)
        # A model that has held for a whole window, and still predicts well, needs less work.
        is_settled = self.window.is_full and not self.calibration.is_off()
        passes = min(self._fits.values // values, _MIN_PASSES if is_settled else _MAX_PASSES)
        wait = self._next_fit * (_SETTLED_WAIT if is_settled else 1)
        if self._fits.episodes < wait or passes < _MIN_PASSES:
            return False

        self.model = self.model.anchored_at(anchor)
        restart_every = max(len(self.window) // _RESTARTS_PER_WINDOW, _MIN_BETWEEN_RESTARTS)
        self._fit(passes, restart=self._restarts.episodes >= restart_every)
        current = self._current_episodes()
        # A poor fit looks like a change once the draws move, so it is ruled out first.
        if current < len(self.window) and self._restarts.episodes:
            self._fit(_MIN_PASSES, restart=True)
            current = self._current_episodes()
        if current < len(self.window):
            self.window.keep_latest(current)
            self.calibration = self.calibration.faded(_CALIBRATION_KEPT_AT_CHANGE)
            self._fit(passes, restart=False)
        self._next_fit = max(len(self.window) // _FITS_PER_WINDOW, _MIN_BETWEEN_FITS)
        return True

    def arrays(self) -> NamedArrays:
        return nested(weights=vars(self.model.weights), window=self.window.arrays()) | {
            "anchor": self.model.anchor,
            "calibration": np.array(self.calibration),
            "schedules": np.array([astuple(self._fits), astuple(self._restarts)]),
            "next_fit": np.array(self._next_fit),
        }

    def restore_arrays(self, arrays: NamedArrays) -> None:
        self.model = SuccessModel(arrays["anchor"], Weights(**part_of(arrays, "weights")))
        self.window.restore_arrays(part_of(arrays, "window"))
        self.calibration = Calibration(*arrays["calibration"].tolist())
        self._fits, self._restarts = (_Schedule(*row) for row in arrays["schedules"].tolist())
        self._next_fit = int(arrays["next_fit"])

    def _fit(self, passes: int, restart: bool) -> None:
        episodes = self.window.episodes()
        values = episodes.points.size
        restart = restart and self._restarts.values >= restart_cost(episodes)
        self.model, passes_taken = fit(self.model, episodes, passes, restart)
        self._fits.spend((passes_taken + 2) * values)  # With its curvature and its predictions
        if restart:
            self._restarts.spend(restart_cost(episodes))

    def _current_episodes(self) -> int:
        episodes = self.window.episodes()
        predicted = self.model.probability(episodes.points, episodes.explored)
        return max(episodes_since_change(episodes.success, predicted), _MIN_WINDOW)

"""`adr.RandomizeBatch`: adaptive ranges for a simulator of many environments."""

import weakref
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from adr.client.endpoint import Endpoint
from adr.client.prefetcher import NO_ID, Prefetcher
from adr.core.arrays import Array, Indices
from adr.core.episodes import MISSING_SUCCESS, results_of, why_invalid
from adr.core.errors import InputError


class RandomizeBatch:
    """The draw of each environment, and its episodes. A thread makes the calls to the service.

    An environment keeps its draw until the next `draw`, and may report any number of episodes on
    it. `values`, `seeds` and `evaluation` have a row for each environment.
    """

    def __init__(self, controller: Endpoint, environments: int) -> None:
        check_controller(controller)
        self.randomization = controller.randomization()
        space = self.randomization.space
        self.names = space.names
        self.values: Array = np.tile(space.nominal, (environments, 1))
        self.seeds = np.zeros(environments, np.int64)
        self.evaluation = np.zeros(environments, bool)
        self._all = np.arange(environments)
        self._ids = np.full(environments, NO_ID)
        self._episodes = [0] * environments  # Reported on the present draw
        self._rng = np.random.default_rng()
        self._prefetcher = Prefetcher(controller, space)
        # Also at exit, since most trainers never say that they have finished.
        self._close = weakref.finalize(self, _release, self._prefetcher, self._ids)

    def draw(self, environments: ArrayLike | None = None) -> Array:
        """Give these environments new values, and return them, shaped (environments, names).

        An episode that was not reported counts as neither success nor failure.
        """
        if not len(rows := self._rows(environments)):
            return self.values[rows]
        self._prefetcher.abandon(id for id in self._ids[rows].tolist() if id != NO_ID)
        batch = self._prefetcher.take(len(rows), self._rng)
        self._ids[rows], self.values[rows] = batch.ids, batch.values
        self.seeds[rows], self.evaluation[rows] = batch.seeds, batch.evaluation
        for row in rows.tolist():
            self._episodes[row] = 0
        return batch.values

    def report(
        self,
        environments: ArrayLike | None,
        success: ArrayLike | None = None,
        episode_return: ArrayLike | None = None,
        steps: ArrayLike | None = None,
        explored: ArrayLike | None = None,
    ) -> None:
        """Report that each of these environments has finished an episode."""
        if success is None and self.randomization.success_return is None:
            raise InputError(f"{MISSING_SUCCESS}.")
        rows = self._rows(environments)
        results = results_of(self._ids[rows], success, episode_return, steps, explored)
        numbered = []
        for row, result in zip(rows.tolist(), results, strict=True):
            if problem := why_invalid(result):
                raise InputError(f"environment {row}: {problem}.")
            numbered.append(replace(result, episode=self._episodes[row]))
            self._episodes[row] += 1
        self._prefetcher.report(result for result in numbered if result.id != NO_ID)

    def close(self) -> None:
        """Send the last results, and give up the draws."""
        self._close()

    def __enter__(self) -> "RandomizeBatch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _rows(self, environments: ArrayLike | None) -> Indices:
        """Take indices, a mask, or None for all."""
        if not self._close.alive:
            raise InputError("this RandomizeBatch is closed.")
        if environments is None:
            return self._all
        selection = np.asarray(environments)
        try:
            return np.atleast_1d(self._all[selection]) if selection.size else self._all[:0]
        except IndexError as error:
            raise InputError(f"the batch has {len(self._all)} environments: {error}.") from None


def check_controller(controller: object) -> None:
    if not isinstance(controller, Endpoint):
        raise InputError(
            "the controller must be an adr.Controller, or the result of adr.connect or adr.serve."
        )


def _release(prefetcher: Prefetcher, ids: Indices) -> None:
    prefetcher.abandon(ids[ids != NO_ID].tolist())
    prefetcher.close()

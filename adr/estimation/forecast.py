"""The chance of success on hardware, from simulated trials and real outcomes.

A robot has its own rate of success, which its retries share. Each hypothesis is a distribution of
that rate over robots: how one engine's trials scatter, moved by a gap between simulation and
hardware. One more says that the simulation tells nothing. Real outcomes weigh the hypotheses, and
narrow down the rate of the robot that had them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit, logsumexp, softmax, stdtr

from adr.core.arrays import Array
from adr.core.status import Chance, Forecast

ATTEMPTS = (2, 3, 5, 10)
_TAIL = 0.05

_STEP = 0.25
_LOG_ODDS = np.arange(-7, 7 + _STEP, _STEP)
_BOUNDS = np.r_[-np.inf, _LOG_ODDS[1:] - _STEP / 2, np.inf]
_RATES = expit(_LOG_ODDS)
_MEANS, _ALIKENESS = expit(np.arange(-6, 6.5, 0.5)), np.array([0.3, 1, 3, 10, 30, 100])

_FLEET_GAPS = np.array([-8, -5, -3, -2, -1.25, -0.5, 0.25, 1, 2, 4])
_USUAL_GAP, _FLEET_SCALE, _ROBOT_SCALE, _FREEDOM = -0.5, 0.8, 0.6, 3
"""In log-odds, of Student's t: hardware mostly does a little worse, and sometimes far worse."""
_MIN_DISTRUST, _MAX_DISTRUST = 0.05, 0.4
"""The chance that the simulation tells nothing: of a robot all measured, and of one not at all."""
_POLICY_DRIFT = 4.0
"""Outcomes from a quarter of the training ago tell as much as one episode of today's policy."""


@dataclass(frozen=True)
class SimulatedTrials:
    """How one policy did on simulated robots that the real one may be like."""

    step: int
    wins: dict[str, list[int]]
    """By engine, for each robot."""
    episodes: int
    """Of each robot."""
    measured: dict[str, float]
    """The estimate that the robots were drawn from."""
    unmeasured: list[str]
    refusals: dict[str, str]
    """Why an engine has no wins."""


@dataclass(frozen=True)
class RealEpisodes:
    """Real episodes, and how far their policy had been trained."""

    successes: int
    episodes: int
    step: int


class Forecaster:
    def __init__(self, trials: SimulatedTrials | None) -> None:
        self.trials = trials
        self._weights, self._hypotheses = _prior(trials)

    def forecast(
        self, robots: Sequence[Sequence[RealEpisodes]], attempts: Sequence[int] = ATTEMPTS
    ) -> Forecast | None:
        """It is for one of the robots that have reports, or for a new one if none has."""
        trials, robots = self.trials, [each for each in robots if each]
        if trials is None and not robots:
            return None
        step = max([trials.step if trials else 0, *(r.step for each in robots for r in each)])
        counts = np.array([_discounted(each, step) for each in robots or [[]]])
        mass = self._posterior(counts)
        below = np.r_[0, np.cumsum(mass)]
        # Whole cells, so that a rate of exactly 0 or 1 can lie within the interval.
        first, last = np.searchsorted(below, [_TAIL, 1 - _TAIL])
        ends = expit(_BOUNDS[[first - 1, last]])
        once, *within = (
            Chance(k, float(mass @ (1 - (1 - _RATES) ** k)), *(1 - (1 - ends) ** k).tolist())
            for k in (1, *attempts)
        )
        return Forecast(
            once.success_rate,
            once.low,
            once.high,
            within,
            step,
            simulated={
                engine: float(np.mean(wins)) / trials.episodes
                for engine, wins in trials.wins.items()
            }
            if trials
            else {},
            real_episodes=float(counts.sum()),
            measured=list(trials.measured) if trials else [],
            unmeasured=trials.unmeasured if trials else [],
            refusals=trials.refusals if trials else {},
        )

    def _posterior(self, counts: Array) -> Array:
        """Return the chance of each rate, given each robot's successes and failures."""
        log_likelihood = counts @ np.log([_RATES, 1 - _RATES])
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        evidence = self._hypotheses @ likelihood.T
        weights = softmax(self._weights + np.log(evidence).sum(axis=1))
        mass: Array = ((weights / evidence.T) @ self._hypotheses * likelihood).mean(axis=0)
        return mass


def _discounted(reports: Sequence[RealEpisodes], step: int) -> Array:
    """Return successes and failures, as so many of today's policy as they are worth."""
    latest_first = sorted(reports, key=lambda each: -each.step)
    rows = [(each.successes, each.episodes, step - each.step) for each in latest_first]
    successes, episodes, ago = np.reshape(rows, (-1, 3)).T
    drift, through = _POLICY_DRIFT * ago / max(step, 1), np.cumsum(episodes)
    # What each adds to the later ones, so that many small reports count as one large one does.
    worth = 1 / (1 + drift * through) / (1 + drift * (through - episodes))
    counts: Array = np.array([successes, episodes - successes]) @ worth
    return counts


def _prior(trials: SimulatedTrials | None) -> tuple[Array, Array]:
    """Return each hypothesis's log weight, and its chance of each rate."""
    anything = np.diff(betainc(0.5, 0.5, expit(_BOUNDS)))[None]
    if trials is None or not trials.wins:
        return np.zeros(1), anything
    a, b = (np.outer(each, _ALIKENESS).reshape(-1, 1) for each in (_MEANS, 1 - _MEANS))
    jeffreys = 0.5 * np.log(a * b / (a + b) ** 2)[:, 0]
    fits = [
        softmax(
            jeffreys + (betaln(a + wins, b + trials.episodes - wins) - betaln(a, b)).sum(axis=1)
        )
        for wins in map(np.array, trials.wins.values())
    ]
    simulated = np.diff(betainc(a, b, expit(_BOUNDS)))
    moves = _BOUNDS - _LOG_ODDS[:, None] - _FLEET_GAPS[:, None, None]
    real = simulated @ np.diff(stdtr(_FREEDOM, moves / _ROBOT_SCALE))
    between = np.r_[-np.inf, (_FLEET_GAPS[1:] + _FLEET_GAPS[:-1]) / 2, np.inf]
    gaps = np.diff(stdtr(_FREEDOM, (between - _USUAL_GAP) / _FLEET_SCALE))
    weights = np.log(np.outer(gaps, np.mean(fits, axis=0)).ravel() + 1e-300)
    unknown = 1 - len(trials.measured) / max(len(trials.measured) + len(trials.unmeasured), 1)
    distrust = _MIN_DISTRUST + (_MAX_DISTRUST - _MIN_DISTRUST) * unknown**2
    return (
        np.r_[weights - logsumexp(weights) + np.log1p(-distrust), np.log(distrust)],
        np.vstack([*real, anything]),
    )

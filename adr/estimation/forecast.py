"""Forecasts the rate of success on hardware, with a hierarchical Bayesian model on a grid.

A robot has its own rate of success, which its retries share. Each hypothesis is a distribution of
that rate over robots: how one engine's trials scatter, shifted by a sim-to-real gap. One more says
that the simulation tells nothing. Real outcomes weigh the hypotheses, and narrow down the rate of
the robot that had them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit, logsumexp, softmax, stdtr

from adr.core.arrays import Array
from adr.core.status import Chance, Forecast

ATTEMPTS = (2, 3, 5, 10)
_INTERVAL_TAIL = 0.05

# The grid of rates, whose cells are even in the log-odds.
_CELL_WIDTH = 0.25
_LOG_ODDS = np.arange(-7, 7 + _CELL_WIDTH, _CELL_WIDTH)
_CELL_EDGES = np.r_[-np.inf, _LOG_ODDS[1:] - _CELL_WIDTH / 2, np.inf]
_RATES = expit(_LOG_ODDS)
# The grid of Beta distributions of the rate over simulated robots.
_BETA_MEANS = expit(np.arange(-6, 6.5, 0.5))
_BETA_CONCENTRATIONS = np.array([0.3, 1, 3, 10, 30, 100])
# The sim-to-real gap, in log-odds. Hardware mostly does a little worse, and sometimes far worse,
# so a fleet's gap follows Student's t, and so does each robot's around that.
_FLEET_GAPS = np.array([-8, -5, -3, -2, -1.25, -0.5, 0.25, 1, 2, 4])
_TYPICAL_GAP = -0.5
_FLEET_GAP_SCALE, _ROBOT_GAP_SCALE = 0.8, 0.6
_GAP_DOF = 3

_MIN_UNINFORMATIVE, _MAX_UNINFORMATIVE = 0.05, 0.4
"""The prior probability that the simulation tells nothing, if all was measured and if nothing."""
_POLICY_DRIFT = 4.0
"""Outcomes from a quarter of the training ago count as one episode of the current policy."""


@dataclass(frozen=True)
class SimulatedTrials:
    """The results of one policy on simulated robots that were drawn from the estimate."""

    step: int
    wins: dict[str, list[int]]  # The successes of each robot, by engine.
    episodes: int  # How many each robot ran.
    measured: dict[str, float]  # The estimate that the robots were drawn from.
    unmeasured: list[str]
    refusals: dict[str, str]  # Why an engine is missing from `wins`.


@dataclass(frozen=True)
class RealEpisodes:
    """A report of episodes on hardware, and how far their policy had been trained."""

    successes: int
    episodes: int
    step: int


class Forecaster:
    """The prior that simulated trials give, which real episodes update to a forecast."""

    def __init__(self, trials: SimulatedTrials | None) -> None:
        self.trials = trials
        self._log_prior, self._hypotheses = _prior(trials)

    def forecast(
        self, robots: Sequence[Sequence[RealEpisodes]], attempts: Sequence[int] = ATTEMPTS
    ) -> Forecast | None:
        """Forecast success on one of the robots that have reports, or on a new one if none has."""
        robots = [reports for reports in robots if reports]
        if self.trials is None and not robots:
            return None
        trials = self.trials or SimulatedTrials(0, {}, 0, {}, [], {})
        step = max([trials.step, *(report.step for reports in robots for report in reports)])
        counts = np.array([_discounted_counts(reports, step) for reports in robots or [[]]])
        posterior = self._posterior(counts)
        # Whole cells, so that a rate of exactly 0 or 1 can lie within the credible interval.
        cumulative = np.r_[0, np.cumsum(posterior)]
        first, last = np.searchsorted(cumulative, [_INTERVAL_TAIL, 1 - _INTERVAL_TAIL])
        interval = expit(_CELL_EDGES[[first - 1, last]])

        def chance(tries: int) -> Chance:
            low, high = (1 - (1 - interval) ** tries).tolist()
            return Chance(tries, float(posterior @ (1 - (1 - _RATES) ** tries)), low, high)

        once = chance(1)
        return Forecast(
            once.success_rate,
            once.low,
            once.high,
            within=[chance(tries) for tries in attempts],
            step=step,
            simulated={
                engine: float(np.mean(successes)) / trials.episodes
                for engine, successes in trials.wins.items()
            },
            real_episodes=float(counts.sum()),
            measured=list(trials.measured),
            unmeasured=trials.unmeasured,
            refusals=trials.refusals,
        )

    def _posterior(self, counts: Array) -> Array:
        """Return the probability of each rate, given each robot's successes and failures."""
        log_likelihood = counts @ np.log([_RATES, 1 - _RATES])
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
        marginal = self._hypotheses @ likelihood.T
        weights = softmax(self._log_prior + np.log(marginal).sum(axis=1))
        posterior: Array = ((weights / marginal.T) @ self._hypotheses * likelihood).mean(axis=0)
        return posterior


def _discounted_counts(reports: Sequence[RealEpisodes], step: int) -> Array:
    """Return successes and failures, discounted by how far the policy has trained since."""
    latest_first = sorted(reports, key=lambda report: -report.step)
    rows = [(report.successes, report.episodes, step - report.step) for report in latest_first]
    successes, episodes, age = np.reshape(rows, (-1, 3)).T
    drift = _POLICY_DRIFT * age / max(step, 1)
    cumulative = np.cumsum(episodes)
    # What each adds to the later ones, so that many small reports count as one large one does.
    weights = 1 / (1 + drift * cumulative) / (1 + drift * (cumulative - episodes))
    counts: Array = np.array([successes, episodes - successes]) @ weights
    return counts


def _prior(trials: SimulatedTrials | None) -> tuple[Array, Array]:
    """Return each hypothesis's log probability, and its probability of each rate."""
    uninformative = np.diff(betainc(0.5, 0.5, expit(_CELL_EDGES)))[None]
    if trials is None or not trials.wins:
        return np.zeros(1), uninformative
    alpha = np.outer(_BETA_MEANS, _BETA_CONCENTRATIONS).reshape(-1, 1)
    beta = np.outer(1 - _BETA_MEANS, _BETA_CONCENTRATIONS).reshape(-1, 1)
    jeffreys = 0.5 * np.log(alpha * beta / (alpha + beta) ** 2)[:, 0]
    by_engine = []
    for successes in map(np.array, trials.wins.values()):
        updated = betaln(alpha + successes, beta + trials.episodes - successes)
        by_engine.append(softmax(jeffreys + (updated - betaln(alpha, beta)).sum(axis=1)))

    simulated_rates = np.diff(betainc(alpha, beta, expit(_CELL_EDGES)))
    robot_gaps = _CELL_EDGES - _LOG_ODDS[:, None] - _FLEET_GAPS[:, None, None]
    real_rates = simulated_rates @ np.diff(stdtr(_GAP_DOF, robot_gaps / _ROBOT_GAP_SCALE))
    gap_edges = np.r_[-np.inf, (_FLEET_GAPS[1:] + _FLEET_GAPS[:-1]) / 2, np.inf]
    gap_prior = np.diff(stdtr(_GAP_DOF, (gap_edges - _TYPICAL_GAP) / _FLEET_GAP_SCALE))
    log_prior = np.log(np.outer(gap_prior, np.mean(by_engine, axis=0)).ravel() + 1e-300)

    unmeasured = 1 - len(trials.measured) / max(len(trials.measured) + len(trials.unmeasured), 1)
    p_uninformative = _MIN_UNINFORMATIVE + (_MAX_UNINFORMATIVE - _MIN_UNINFORMATIVE) * unmeasured**2
    log_prior = log_prior - logsumexp(log_prior) + np.log1p(-p_uninformative)
    return np.r_[log_prior, np.log(p_uninformative)], np.vstack([*real_rates, uninformative])

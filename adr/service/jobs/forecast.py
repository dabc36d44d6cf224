"""Keeps the simulated trials behind a service's forecast up to date."""

import contextlib
import logging
import time

from adr.config import Config
from adr.controller import Controller
from adr.core.errors import AdrError, InputError
from adr.core.estimate import HardwareEstimate
from adr.core.process import run_in_process
from adr.estimation.forecast import SimulatedTrials
from adr.policy.network import PolicyNetwork
from adr.rl.forecast_trials import run_trials
from adr.service.jobs.periodic import CheckCancelled
from adr.store import RunDirectory

_FIRST_DELAY_SECONDS = 30.0
# The shares of one core that trials may take: as training goes on, and when they are far behind.
_USUAL_CPU_SHARE = 0.03
_URGENT_CPU_SHARE = 0.2
_MAX_ESTIMATE_SHIFT = 0.02
"""As a share of the limits. Trials for an estimate that has moved further are far behind."""
_NICENESS = 5

_log = logging.getLogger(__name__)


class ForecastJob:
    """The periodic job that tries the latest policy in simulation, within a budget of CPU time."""

    PERIOD = 0.5

    def __init__(self, config: Config, directory: RunDirectory, controller: Controller) -> None:
        self._config = config
        self._directory = directory
        self._controller = controller
        self._last_run = time.monotonic()
        self._cpu_seconds = _FIRST_DELAY_SECONDS * _URGENT_CPU_SHARE

    def __call__(self, check_cancelled: CheckCancelled) -> None:
        idle = time.monotonic() - self._last_run
        if idle < self._cpu_seconds / _URGENT_CPU_SHARE:
            return
        trials, estimate, step = self._controller.forecast_inputs()
        urgent = trials is None or self._is_far_behind(trials, estimate, step)
        outdated = trials is not None and trials.step != step
        due = outdated and idle > self._cpu_seconds / _USUAL_CPU_SHARE
        if not (urgent or due) or not self._directory.checkpoint.exists():
            return
        try:
            trials, self._cpu_seconds = run_in_process(
                _timed_trials,
                *self._saved_policy(),
                estimate,
                step,
                while_waiting=check_cancelled,
                niceness=_NICENESS,
            )
            self._controller.record_trials(trials)
        except AdrError as error:
            _log.warning("The forecast could not be renewed: %s", error)
            self._cpu_seconds *= 2
        self._last_run = time.monotonic()

    def run_now(self, force: bool = False) -> None:
        """Try the saved policy in this process, unless the trials are up to date."""
        trials, estimate, step = self._controller.forecast_inputs()
        is_current = (
            trials is not None
            and trials.step == step
            and not self._is_far_behind(trials, estimate, step)
        )
        if force or not is_current:
            with contextlib.suppress(InputError):  # There is no policy.
                self._controller.record_trials(run_trials(*self._saved_policy(), estimate, step))

    def _saved_policy(self) -> tuple[Config, PolicyNetwork]:
        policy = self._directory.trained_policy()
        return self._directory.config_with_actuator(self._config), policy

    def _is_far_behind(
        self, trials: SimulatedTrials, estimate: HardwareEstimate, step: int
    ) -> bool:
        space = self._config.space
        values = estimate.located_values(space)
        if step > 2 * trials.step or values.keys() != trials.measured.keys():
            return True
        return any(
            abs(value - trials.measured[name]) / space.span[space.index(name)] > _MAX_ESTIMATE_SHIFT
            for name, value in values.items()
        )


def _timed_trials(
    config: Config, policy: PolicyNetwork, estimate: HardwareEstimate, step: int
) -> tuple[SimulatedTrials, float]:
    """Return the trials, and the seconds of CPU that this process has taken."""
    return run_trials(config, policy, estimate, step), time.process_time()

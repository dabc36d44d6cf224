"""Keeps the simulated trials behind a service's forecast up to date."""

import contextlib
import logging
import time
from dataclasses import dataclass, field
from functools import partial

from adr.core.errors import AdrError, InputError
from adr.core.estimate import HardwareEstimate
from adr.core.process import run_in_process
from adr.estimation.forecast import SimulatedTrials
from adr.rl.forecast_trials import run_trials
from adr.service.jobs.periodic import CheckCancelled, Job

_FIRST_DELAY_SECONDS = 30.0
# The shares of one core that trials may take: as training goes on, and when they are far behind.
_USUAL_CPU_SHARE = 0.03
_URGENT_CPU_SHARE = 0.2
_MAX_ESTIMATE_SHIFT = 0.02  # As a share of the limits. Beyond it, the trials are far behind.
_MAX_STEP_RATIO = 1.25  # The same for the training, now and at the trials
_NICENESS = 5

_log = logging.getLogger(__name__)


@dataclass
class ForecastJob(Job):
    """The periodic job that tries the latest policy in simulation, within a budget of CPU time."""

    PERIOD = 0.5
    _last_run: float = field(default_factory=time.monotonic)
    _cpu_seconds: float = _FIRST_DELAY_SECONDS * _URGENT_CPU_SHARE
    _policy_stamp: int | None = None  # Of the user's own file, when it was last tried

    def poll(self, check_cancelled: CheckCancelled) -> None:
        idle = time.monotonic() - self._last_run
        if idle < self._cpu_seconds / _URGENT_CPU_SHARE:
            return
        trials, estimate, step = self.controller.forecast_inputs()
        if self.config.policy is None:
            exists = self.directory.checkpoint.exists()
            outdated = trials is not None and trials.step != step
            due = outdated and idle > self._cpu_seconds / _USUAL_CPU_SHARE
        else:
            exists = (stamp := self.config.policy.stamp()) is not None
            due = stamp != self._policy_stamp
        if not (exists and (due or trials is None or self._lags(trials, estimate, step))):
            return
        try:
            call = partial(_with_cpu_seconds, self._prepare_trials(estimate, step))
            result = run_in_process(call, while_waiting=check_cancelled, niceness=_NICENESS)
            trials, self._cpu_seconds = result
            self.controller.record_trials(trials)
        except AdrError as error:
            _log.warning("The forecast could not be renewed: %s", error)
            self._cpu_seconds *= 2
        self._last_run = time.monotonic()

    def run_now(self, force: bool = False) -> None:
        """Try the saved policy in this process, unless the trials are up to date."""
        trials, estimate, step = self.controller.forecast_inputs()
        if force or trials is None or trials.step != step or self._lags(trials, estimate, step):
            with contextlib.suppress(InputError):  # There is no policy.
                self.controller.record_trials(self._prepare_trials(estimate, step)())

    def _prepare_trials(self, estimate: HardwareEstimate, step: int) -> partial[SimulatedTrials]:
        self._policy_stamp = self.config.policy.stamp() if self.config.policy else None
        policy = self.directory.policy(self.config)
        config = self.directory.config_with_actuator(self.config)
        return partial(run_trials, config, policy, estimate, step)

    def _lags(self, trials: SimulatedTrials, estimate: HardwareEstimate, step: int) -> bool:
        """Tell whether the trials are far behind the training or the estimate."""
        space = self.config.space
        values = estimate.constrained_values(space)
        if step > _MAX_STEP_RATIO * trials.step or values.keys() != trials.measured.keys():
            return True
        return any(
            abs(value - trials.measured[name]) / space.span[space.index(name)] > _MAX_ESTIMATE_SHIFT
            for name, value in values.items()
        )


def _with_cpu_seconds(run: partial[SimulatedTrials]) -> tuple[SimulatedTrials, float]:
    """Return the trials, and the seconds of CPU that this process has taken."""
    return run(), time.process_time()

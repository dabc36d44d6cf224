"""Keeps the trials behind a service's forecast fresh, from a process of their own."""

import contextlib
import logging
import os
import time

import numpy as np

from adr.config import Config
from adr.controller import Controller
from adr.core.errors import AdrError, InputError
from adr.core.estimate import HardwareEstimate
from adr.core.process import run_in_process
from adr.estimation.forecast import SimulatedTrials
from adr.policy.network import PolicyNetwork
from adr.service.jobs.background import Ending, in_background
from adr.store import RunDirectory

_FIRST_SECONDS, _POLL_SECONDS = 30.0, 0.5
_USUAL_SHARE, _URGENT_SHARE = 0.03, 0.2
"""Of one core, which trials may take: as training goes on, and when they are far behind."""
_MOVED = 0.02
"""As a share of the limits."""
_NICENESS = 5

_log = logging.getLogger(__name__)


def forecasting(
    config: Config, directory: RunDirectory, controller: Controller
) -> contextlib.AbstractContextManager[None]:
    return in_background(_keep_fresh, config, directory, controller)


def refresh_forecast(
    config: Config, directory: RunDirectory, controller: Controller, anyway: bool = False
) -> None:
    """Try the saved policy now and in this process, unless that has been done."""
    trials, belief, step = controller._forecast_basis()
    if anyway or trials is None or trials.step != step or _far_behind(config, trials, belief, step):
        with contextlib.suppress(InputError):  # There is no policy.
            policy = PolicyNetwork.from_checkpoint(directory.trained_checkpoint())
            controller._take_trials(
                _tried(directory.config_with_actuator(config), policy, belief, step)
            )


def _keep_fresh(
    config: Config, directory: RunDirectory, controller: Controller, ending: Ending
) -> None:
    last, cost = time.monotonic(), _FIRST_SECONDS * _URGENT_SHARE
    while not ending.wait(_POLL_SECONDS):
        if (idle := time.monotonic() - last) < cost / _URGENT_SHARE:
            continue
        trials, belief, step = controller._forecast_basis()
        urgent = trials is None or _far_behind(config, trials, belief, step)
        usual = trials is not None and trials.step != step and idle > cost / _USUAL_SHARE
        if not (urgent or usual) or not directory.checkpoint.exists():
            continue
        try:
            policy = PolicyNetwork.from_checkpoint(directory.trained_checkpoint())
            trials, cost = run_in_process(
                _at_low_priority,
                directory.config_with_actuator(config),
                policy,
                belief,
                step,
                waiting=ending.check,
            )
            controller._take_trials(trials)
        except AdrError as error:
            _log.warning("The forecast could not be renewed: %s", error)
            cost *= 2
        last = time.monotonic()


def _far_behind(
    config: Config, trials: SimulatedTrials, belief: HardwareEstimate, step: int
) -> bool:
    space, now = config.space, belief.located_values(config.space)
    if step > 2 * trials.step or now.keys() != trials.measured.keys():
        return True
    moves = [(now[name] - trials.measured[name]) / space.span[space.index(name)] for name in now]
    return bool(np.max(np.abs(moves), initial=0) > _MOVED)


def _at_low_priority(
    config: Config, policy: PolicyNetwork, belief: HardwareEstimate, step: int
) -> tuple[SimulatedTrials, float]:
    """Also return the seconds of CPU that this process has taken."""
    os.nice(_NICENESS)
    return _tried(config, policy, belief, step), time.process_time()


def _tried(
    config: Config, policy: PolicyNetwork, belief: HardwareEstimate, step: int
) -> SimulatedTrials:
    from adr.rl.forecast_trials import run_trials  # Late, since it loads PyBullet.

    return run_trials(config, policy, belief, step)

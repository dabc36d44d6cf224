"""Runs a forecast's trials: a policy in both engines, on robots drawn from the estimate."""

from contextlib import closing

import numpy as np

from adr.config import Config
from adr.core.errors import InputError
from adr.core.estimate import HardwareEstimate
from adr.estimation.forecast import SimulatedTrials
from adr.policy.network import Network
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.sampler import run_episodes
from adr.sim.model.rig import EngineName

_ENGINES: tuple[EngineName, ...] = ("pybullet", "mujoco")
_ROBOTS = 32
_EPISODES = 4  # Several on one robot show whether failures belong to robots or to chance.


def run_trials(
    config: Config, policy: Network, estimate: HardwareEstimate, step: int
) -> SimulatedTrials:
    rng = np.random.default_rng(config.seed)
    values = estimate.draw_robots(config.space, _ROBOTS, rng).repeat(_EPISODES, axis=0)
    seeds = rng.integers(2**32, size=len(values))
    batches = np.arange(len(values)).reshape(-1, ROBOTS_PER_WORKER)
    successes: dict[str, list[int]] = {}
    refusals: dict[str, str] = {}
    for engine in _ENGINES:
        try:
            with closing(make_environment(config, ROBOTS_PER_WORKER, engine)) as environment:
                outcomes = [
                    run_episodes(environment, policy, values[batch], seeds[batch].tolist())
                    for batch in batches
                ]
            successes[engine] = np.reshape(outcomes, (_ROBOTS, _EPISODES)).sum(axis=1).tolist()
        except InputError as error:
            refusals[engine] = str(error)
    measured = estimate.constrained_values(config.space)
    unmeasured = [name for name in config.space.names if name not in measured]
    return SimulatedTrials(step, successes, _EPISODES, measured, unmeasured, refusals)

"""Tries a policy in both engines, on robots that the real one may be like."""

from contextlib import closing

import numpy as np

from adr.config import Config
from adr.core.errors import InputError
from adr.core.estimate import HardwareEstimate
from adr.estimation.forecast import SimulatedTrials
from adr.policy.network import PolicyNetwork
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.sampler import run_episodes
from adr.sim.engines.protocol import EngineName

_ENGINES: tuple[EngineName, ...] = ("pybullet", "mujoco")
_ROBOTS, _EPISODES = 32, 4
"""Several episodes on one robot show whether failures belong to robots or to chance."""


def run_trials(
    config: Config, policy: PolicyNetwork, belief: HardwareEstimate, step: int
) -> SimulatedTrials:
    space, rng = config.space, np.random.default_rng(config.seed)
    values = belief.plausible(space, _ROBOTS, rng).repeat(_EPISODES, axis=0)
    seeds = rng.integers(2**32, size=len(values))
    batches, wins, refusals = np.arange(len(values)).reshape(-1, ROBOTS_PER_WORKER), {}, {}
    for engine in _ENGINES:
        try:
            with closing(make_environment(config, ROBOTS_PER_WORKER, engine)) as environment:
                outcomes = [
                    run_episodes(environment, policy, values[b], seeds[b].tolist()) for b in batches
                ]
        except InputError as error:
            refusals[str(engine)] = str(error)
        else:
            wins[str(engine)] = np.reshape(outcomes, (_ROBOTS, _EPISODES)).sum(axis=1).tolist()
    measured = belief.located_values(space)
    unmeasured = [name for name in space.names if name not in measured]
    return SimulatedTrials(step, wins, _EPISODES, measured, unmeasured, refusals)

"""MuJoCo Playground's cart-pole under Brax's PPO, with new draws for each call of `train`."""

from pathlib import Path

from brax.training.agents.ppo import train as ppo
from mujoco_playground import registry

import adr

CALLS = 2
SETTINGS = {"num_timesteps": 4096, "episode_length": 100, "num_envs": 16, "num_eval_envs": 16}
SETTINGS |= {"batch_size": 8, "num_minibatches": 2, "run_evals": False}

controller = adr.serve(Path(__file__).with_name("playground.yaml"))
env = registry.load("CartpoleBalance", config_overrides={"impl": "jax"})
params = None
for call in range(CALLS):
    with adr.randomize_mjx(env, controller) as options:
        _, params, _ = ppo.train(env, seed=call, restore_params=params, **SETTINGS, **options)
print(controller.status().episodes, "episodes.", dict(controller.ranges()))

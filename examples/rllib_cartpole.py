"""RLlib's PPO on CartPole, with env runners on a Ray cluster that all share one service.

python examples/rllib_cartpole.py RAY_ADDRESS ADR_ADDRESS

Start `adr serve examples/cartpole.yaml` first, where every node can reach it.
"""

import sys

import gymnasium
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune import register_env

import adr

ITERATIONS = 2


def apply(cartpole, values):
    cartpole.length, cartpole.force_mag = values["length"], values["force_mag"]
    cartpole.polemass_length = cartpole.masspole * cartpole.length


def make_env(_):
    env = gymnasium.make("CartPole-v1", max_episode_steps=100)
    return adr.Randomize(env, controller, apply, success=lambda episode: not episode.terminated)


ray.init(sys.argv[1])
controller = adr.connect(sys.argv[2])  # A connection can be pickled, and so goes to every runner.
register_env("randomized", make_env)
config = PPOConfig().environment("randomized").env_runners(num_env_runners=2)
algorithm = config.training(train_batch_size_per_learner=1000, num_epochs=4).build_algo()
for _ in range(ITERATIONS):
    algorithm.train()
algorithm.stop()
print(controller.status().episodes, "episodes.", dict(controller.ranges()))

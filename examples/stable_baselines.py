"""Stable-Baselines3 on Gymnasium's CartPole, with ranges that adapt to the policy."""

from pathlib import Path

import gymnasium
from stable_baselines3 import PPO

import adr


def apply(cartpole, values):
    cartpole.length, cartpole.force_mag = values["length"], values["force_mag"]
    cartpole.polemass_length = cartpole.masspole * cartpole.length


controller = adr.Controller(adr.load_config(Path(__file__).with_name("cartpole.yaml")))
env = gymnasium.make("CartPole-v1", max_episode_steps=100)
with adr.Randomize(env, controller, apply, success=lambda episode: not episode.terminated) as env:
    PPO("MlpPolicy", env, seed=0).learn(40_000)
print(dict(controller.ranges()))

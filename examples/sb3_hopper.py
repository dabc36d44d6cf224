"""Stable-Baselines3 on Gymnasium's Hopper. Three lines are added to make its ranges adapt."""

import sys
from pathlib import Path

import gymnasium
from stable_baselines3 import PPO

import adr

controller = adr.serve(Path(__file__).with_suffix(".yaml"))
env = adr.Randomize(gymnasium.make("Hopper-v5"), controller)
PPO("MlpPolicy", env).learn(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

"""Runs on the oldest Python and NumPy that the slim distribution accepts."""

import importlib
import pkgutil
import sys

import gymnasium
import numpy as np

import adr

assert sys.version_info[:2] == (3, 10)
assert np.__version__.startswith("1.26")
assert not hasattr(adr, "Controller")
for module in pkgutil.walk_packages(adr.__path__, "adr."):
    if not module.name.startswith(("adr.adapters.mjlab.", "adr.adapters.mjx")):
        importlib.import_module(module.name)

config, policy_file = sys.argv[1:]
adr.load_policy(policy_file).save("copy.npz")
assert len(adr.load_policy("copy.npz").act(position=3.1, velocity=0)) == 1

controller = adr.serve(config, listen="127.0.0.1:0")
outbox = adr.Outbox("outbox")
outbox.submit_value("link.torso.mass", 6, stderr=0.01)
assert outbox.send(controller)[0].state == "applied"
env, masses = adr.Randomize(gymnasium.make("Hopper-v5"), controller), []
for _ in range(30):
    env.reset()
    masses.append(env.unwrapped.model.body("torso").mass[0])
    while not any(env.step(env.action_space.sample())[2:4]):
        pass
assert abs(np.median(masses) - 6) < 0.05

"""mjlab's own training of the Go1, with ranges that adapt. It takes the options of `train`."""

from pathlib import Path

from mjlab.scripts.train import main
from mjlab.tasks import registry

import adr

TASK = "Mjlab-Velocity-Flat-Unitree-Go1"

cfg = registry.load_env_cfg(TASK)
adr.randomize_mjlab(cfg, adr.serve(Path(__file__).with_name("go1.yaml")))
agent, runner = registry.load_rl_cfg(TASK), registry.load_runner_cls(TASK)
registry.register_mjlab_task("Go1-Adr", cfg, registry.load_env_cfg(TASK, play=True), agent, runner)
main()

"""How soon legged robots learn `locomotion` from their model files, within wide limits.

python benchmarks/walking.py FOLDER [ROBOT...]

The Go2 needs ADR_HARDWARE_LOGS. The runs stay in FOLDER, for `adr evaluate --animation`.
"""

import os
import sys
from pathlib import Path

import pybullet_data
from watched_run import WatchedRun

MINUTES = 30
MODELS = {
    "go2": ("mjcf", Path(os.environ.get("ADR_HARDWARE_LOGS", ""), "go2/go2.xml"), "base", "calf"),
    "a1": ("urdf", Path(pybullet_data.getDataPath(), "a1/a1.urdf"), "trunk", "toe"),
}
CONFIG = """task: locomotion
robot:
  {}: {}
  engine: mujoco
parameters:
  link.*.mass:         {{limits: [0.6, 1.6], relative: true, shared: true}}
  link.{}.payload:   {{limits: [-2, 25]}}
  link.*_{}.friction: {{limits: [0.02, 1.5], shared: true}}
  actuator.*.gain:     {{limits: [0.3, 1.5], shared: true}}
  actuator.*.delay:    {{limits: [0, 0.15], shared: true}}
  world.push:          {{limits: [0, 400]}}
"""


def report(robot: str, folder: Path) -> str:
    folder.mkdir(parents=True)
    config = folder / f"{robot}.yaml"
    config.write_text(CONFIG.format(*MODELS[robot]))
    run = WatchedRun(config, folder)
    while run.watch(60).seconds < 60 * MINUTES:
        pass
    run.stop()
    first, last = run.first_at(0.8), run.moments[-1]
    reached = f"80% after {first.seconds / 60:.0f} min" if first else "never 80%"
    lines = [
        f"{robot}: {reached}, {run.success(last):.1%} at last, {run.steps_per_second():,.0f}/s"
    ]
    lines += (
        f"  {name}: {row.low:.3g} to {row.high:.3g} of {row.limits}"
        for name, row in last.status.parameters.items()
    )
    return "\n".join(lines)


if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        print(report(name, Path(sys.argv[1], name)), flush=True)

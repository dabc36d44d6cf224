"""`adr run` beside Stable-Baselines3's PPO, in turns on the same cores.

python benchmarks/side_by_side.py [TASK...]
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from watched_run import WatchedRun

SEEDS = (0, 1, 2)
OUR_STEPS = {"pendulum": 1_600_000, "cartpole": 1_400_000}
PATIENCE = 2
"""A rival gets so many times as long as `adr` took to reach 90%."""
# The kind of VecEnv, its environments, and PyTorch's threads.
SETUPS = {
    "`DummyVecEnv` × 16": "dummy-16-2",
    "`DummyVecEnv` × 64": "dummy-64-2",
    "`SubprocVecEnv` × 8": "subproc-8-1",
    "`adr`'s batched world × 64": "batched-64-2",
    "`adr`'s batched world × 256": "batched-256-2",
}


def ours(task: str, seed: int) -> tuple[float, float, float]:
    """Return steps a second, and seconds to 90% from the command's start and the first step."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, f"{task}.yaml")
        config.write_text(f"task: {task}\nseed: {seed}\n")
        run = WatchedRun(config, Path(folder))
        run.watch_until(OUR_STEPS[task], every=0.5)
        run.stop()
        began = max(moment.seconds for moment in run.moments if not moment.status.steps)
        if (first := run.first_at(0.9)) is None:
            sys.exit(f"adr did not reach 90% with seed {seed}")
        return run.steps_per_second(), first.seconds, first.seconds - began


def theirs(task: str, setup: str, seed: int, allowed: float) -> tuple[float, float, float]:
    script = Path(__file__).with_name("rival.py")
    output = subprocess.check_output([sys.executable, script, task, setup, str(seed), str(allowed)])
    report = json.loads(output.splitlines()[-1])
    seconds = report["seconds"] or math.inf
    return report["steps_per_second"], seconds, seconds - report["began"]


def turn(task: str, seed: int) -> list[tuple[float, float, float]]:
    our_result = ours(task, seed)
    allowed = PATIENCE * our_result[1]
    return [our_result, *(theirs(task, setup, seed, allowed) for setup in SETUPS.values())]


def compare(task: str) -> None:
    turns = [turn(task, seed) for seed in SEEDS]
    print(f"\n| `{task}` | Steps/s | Ratio | 90% from the start, by seed | From the first step |")
    print("|---|---|---|---|---|")
    by_trainer = np.transpose(turns, (1, 2, 0))
    for name, (rates, *times) in zip(("`adr run`", *SETUPS), by_trainer, strict=True):
        ratio = np.median(by_trainer[0, 0] / rates)
        listed = (", ".join(f"{seconds:.1f}" for seconds in by_seed) + " s" for by_seed in times)
        print(
            f"| {name} | {np.median(rates):,.0f} | {ratio:.1f} | {' | '.join(listed)} |", flush=True
        )


if __name__ == "__main__":
    for task in sys.argv[1:] or OUR_STEPS:
        compare(task)

"""How soon `adr run` succeeds at each task's nominal values, with adaptation on.

python benchmarks/learning.py FOLDER [TASK...]

The runs stay in FOLDER, for `adr evaluate --animation`.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from watched_run import ADR, WatchedRun

# Steps of training, seconds between looks, the success to reach, and the seeds.
TASKS = {
    "pendulum": (1_400_000, 1, 0.9, (0, 1, 2)),
    "cartpole": (700_000, 1, 0.9, (0, 1, 2)),
    "push": (1_300_000, 30, 0.8, (0,)),
    "quadruped": (3_500_000, 30, 0.8, (0,)),
}


def row(task: str, seed: int, folder: Path) -> str:
    steps, every, goal, _ = TASKS[task]
    folder.mkdir(parents=True)
    config = folder / f"{task}.yaml"
    config.write_text(f"task: {task}\nseed: {seed}\n")
    run = WatchedRun(config, folder)
    run.watch_until(steps, every)
    left = run.stop()
    first, last = run.first_at(goal), run.moments[-1]
    width = statistics.mean(
        (parameter.high - parameter.low) / (parameter.limits[1] - parameter.limits[0])
        for parameter in last.status.parameters.values()
    )
    cells = [
        f"`{task}`, seed {seed}",
        f"{goal:.0%} after {first.seconds:.0f} s" if first else "never",
        f"{last.seconds:.0f} s",
        f"{run.success(last):.1%}",
        f"{run.success(last, '--engine', 'mujoco'):.1%}",
        f"{width:.0%}",
        f"{run.steps_per_second():,.0f}",
        f"{run.peak_bytes / 1e9:.2f} GB",
        str(left),
    ]
    return f"| {' | '.join(cells)} |"


def help_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([*ADR, "--help"], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(f"adr --help: {statistics.median(help_seconds() for _ in range(9)):.2f} s\n")
    print("| Run | Reached | Trained | Success | In MuJoCo | Width | Steps/s | Memory | Left |")
    print("|---|---|---|---|---|---|---|---|---|")
    for task in sys.argv[2:] or TASKS:
        for seed in TASKS[task][-1]:
            print(row(task, seed, Path(sys.argv[1], f"{task}-{seed}")), flush=True)

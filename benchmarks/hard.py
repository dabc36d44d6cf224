"""`adaptive` and its rivals on hard tasks, with the same learner and the same steps.

python benchmarks/hard.py FOLDER [TASK...]

FOLDER keeps each run's result, so the same command resumes.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
from hard_tasks import LIMITS, Result, trial

SEEDS = (0, 1, 2)
CONTENDERS = {
    "`adaptive`": [{"strategy": "adaptive"}],
    "The whole limits": [{"strategy": "fixed"}],
    "`classic`": [{"strategy": "classic", "buffer": 10, "step": s} for s in (0.05, 0.1, 0.2)],
    "`entropy`": [{"strategy": "entropy", "buffer": size} for size in (32, 64, 128)],
}
"""The settings to choose from, for each task. The best on the first seed keeps that score."""


def kept_trial(folder: Path, task: str, adaptation: dict, seed: int) -> Result:
    file = folder / f"{'-'.join(map(str, [task, *adaptation.values(), seed]))}.json"
    if not file.exists():
        file.write_text(json.dumps(asdict(trial(task, adaptation, seed))))
    return Result(**json.loads(file.read_text()))


def tuned(folder: Path, task: str, name: str) -> dict:
    """Return the best setting on the first seed, or on the next if it tells none from another."""
    for seed in SEEDS:
        scores = [kept_trial(folder, task, each, seed).in_limits for each in CONTENDERS[name]]
        if np.ptp(scores):
            break
    return CONTENDERS[name][np.argmax(scores)]


def row(folder: Path, task: str, name: str) -> str:
    best = tuned(folder, task, name)
    results = [kept_trial(folder, task, best, seed) for seed in SEEDS]
    in_limits, in_ranges, shown = 100 * np.transpose([list(vars(r).values()) for r in results])
    settings = "".join(f", {key} {value}" for key, value in list(best.items())[1:])
    by_seed = ", ".join(f"{rate:.1f}" for rate in in_limits)
    cells = f"{in_limits.mean():.1f} ({by_seed}) | {in_ranges.mean():.0f} | {shown.mean():.0f}"
    return f"| {task} | {name}{settings} | {cells} |"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    print("| Task | Strategy | In the limits | In its ranges | Shown |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        tasks = sys.argv[2:] or LIMITS
        for future in [pool.submit(row, folder, t, name) for t in tasks for name in CONTENDERS]:
            print(future.result(), flush=True)

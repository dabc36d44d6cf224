"""The full loop against eight rivals, on robots that no trainer sees.

python benchmarks/transfer.py FOLDER [TASK...]

Each result is kept in FOLDER as soon as it is known, so the same command resumes. After a change
of the code, name a new folder.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", NPROC="1")  # A process for each core, so a thread for each.

import numpy as np
import transfer_methods as methods
from hidden_robots import ROBOTS, HiddenRobot
from transfer_methods import AROUND_POINT, FULL, POINT, STEPS, WITHOUT_DATA

from adr.core.files import write_atomically

SEEDS = range(3)
POSSIBLE = 0.8
"""A robot is dropped if a policy that was trained at its true values does worse."""
_FIRST_FOR_TUNING = 100 * ROBOTS
_RESAMPLES = 10_000


def cached(file: Path, function: Callable, *arguments: object) -> object:
    if not file.exists():
        write_atomically(file, json.dumps(function(*arguments)).encode())
        print(f"Done: {file.stem}", file=sys.stderr, flush=True)
    return json.loads(file.read_text())


def tuned(task: str, start: Callable[..., Future]) -> dict[str, dict]:
    """Return each rival's best settings, by robots and a seed that are not scored."""
    others = [HiddenRobot(task, _FIRST_FOR_TUNING + offset) for offset in range(ROBOTS)]
    tries = {
        method: [
            start(f"tuning {settings}", methods.without_data, settings, others, len(SEEDS))
            for settings in choices
        ]
        for method, choices in WITHOUT_DATA.items()
        if choices[1:]
    }
    chosen = {method: choices[0] for method, choices in WITHOUT_DATA.items()}
    for method, futures in tries.items():
        chosen[method] = WITHOUT_DATA[method][np.argmax([np.mean(f.result()) for f in futures])]
        print(f"{method} gets {chosen[method]}")
    return chosen


def measure(task: str, start: Callable[..., Future]) -> tuple[dict[str, np.ndarray], list[dict]]:
    """Return each method's scores, shaped (robots, seeds, drifted), and the full loop's runs."""
    robots, drawn = [], 0
    while missing := ROBOTS - len(robots):
        candidates = [HiddenRobot(task, drawn + offset) for offset in range(missing)]
        truths = [
            start(f"truth {robot.number}", methods.at_the_truth, robot) for robot in candidates
        ]
        for robot, truth in zip(candidates, truths, strict=True):
            if truth.result() >= POSSIBLE:
                robots.append(robot)
            else:
                print(f"Dropped robot {robot.number}, at {truth.result():.0%}: {robot.values}")
        drawn += missing
    cases = [
        (robot, seed, f"robot {robot.number} seed {seed}") for robot in robots for seed in SEEDS
    ]
    chosen = tuned(task, start)
    loops = [start(f"{FULL} {name}", methods.full_loop, *case) for *case, name in cases]
    blind = {
        method: [
            start(f"{settings} seed {n}", methods.without_data, settings, robots, n) for n in SEEDS
        ]
        for method, settings in chosen.items()
    }
    loops = [future.result() for future in loops]
    fitted = {
        method: [
            start(f"{method} {name}", methods.around, *case, loop["point"], width)
            for (*case, name), loop in zip(cases, loops, strict=True)
        ]
        for method, width in ((POINT, 0), (AROUND_POINT, 0.2))
    }
    shape = (ROBOTS, len(SEEDS), 2)
    scores = {FULL: np.reshape([loop["scores"] for loop in loops], shape)}
    for method, futures in blind.items():
        scores[method] = np.stack([future.result() for future in futures], axis=1)
    for method, futures in fitted.items():
        scores[method] = np.reshape([future.result() for future in futures], shape)
    return scores, loops


def with_interval(scores: np.ndarray, sign: str = "") -> str:
    """A 95% bootstrap interval, drawing both the robots and the seeds anew."""
    rng = np.random.default_rng(0)
    robots, seeds = (rng.integers(size, size=(_RESAMPLES, size)) for size in scores.shape)
    means = scores[robots[:, :, None], seeds[:, None]].mean(axis=(1, 2))
    low, high = 100 * np.quantile(means, [0.025, 0.975])
    return f"{100 * scores.mean():{sign}.1f} ({low:{sign}.0f} to {high:{sign}.0f})"


def report(scores: dict[str, np.ndarray], loops: list[dict]) -> None:
    print("| Method |" + " Success, % | Worst | The loop's lead |" * 2, "|---" * 7 + "|", sep="\n")
    for method, method_scores in scores.items():
        cells = [method]
        for drifted in range(2):
            mine, full = method_scores[..., drifted], scores[FULL][..., drifted]
            lead = "" if method == FULL else with_interval(full - mine, "+")
            cells += with_interval(mine), f"{100 * mine.mean(axis=1).min():.0f}", lead
        print(f"| {' | '.join(cells)} |")
    print(f"\nLogs that were held: {sum(loop['log'] != 'applied' for loop in loops)}")
    true = np.array([loop["true_rate"] for loop in loops])
    for index, when in enumerate(("before any real episode", "after 10")):
        rate, low, high = np.transpose(
            [[e["forecasts"][index][key] for key in ("success_rate", "low", "high")] for e in loops]
        )
        print(
            f"The forecast {when} holds {np.sum((low <= true) & (true <= high))} of {len(true)} "
            f"true rates. It is {100 * np.mean(high - low):.0f} points wide, and its mean is "
            f"{rate.mean():.1%} for a true {true.mean():.1%}."
        )


def run(task: str, folder: Path, pool: ProcessPoolExecutor) -> None:
    def start(name: str, *job: object) -> Future:
        return pool.submit(
            cached, folder / f"{'-'.join(re.findall(r'[a-z0-9]+', name.lower()))}.json", *job
        )

    folder.mkdir(parents=True, exist_ok=True)
    print(f"\n`{task}`: as measured, and then after the drift\n")
    report(*measure(task, start))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare the full loop with eight rivals.")
    parser.add_argument("folder", type=Path, help="keeps the results, and resumes from them")
    parser.add_argument("tasks", nargs="*", default=list(STEPS), help=" or ".join(STEPS))
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - STEPS.keys():
        parser.error(f"there is no benchmark for {unknown.pop()}")
    pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
    try:
        for task in arguments.tasks:
            run(task, arguments.folder / task, pool)
    finally:
        pool.shutdown(cancel_futures=True)

"""How long a step of an exported policy takes, and how closely it follows the trained one.

PYTHONPATH=tests python benchmarks/inference.py RUN...

`learning.py` leaves a run of each task.
"""

import sys
import time
from pathlib import Path

import numpy as np

from adr.store import RunDirectory

from support.exports import both_exports, episode


def cells(policy, steps: list) -> list[str]:
    errors, seconds = [], []
    for readings, action, _ in steps:
        start = time.perf_counter()
        policy.act(**readings)
        seconds.append(time.perf_counter() - start)
        errors.append(np.abs(policy.action - action).max())
    median, slow = 1e6 * np.quantile(seconds, [0.5, 0.99])
    return [f"{max(errors):.0e}", f"{median:.0f}, {slow:.0f}"]


if __name__ == "__main__":
    print("| Run | `.npz`: error | Median, 99th, µs | ONNX: error | Median, 99th, µs |")
    print("|---|---|---|---|---|")
    for directory in map(RunDirectory, map(Path, sys.argv[1:])):
        steps = list(episode(directory))
        row = [cell for policy in both_exports(directory) for cell in cells(policy, steps)]
        print(f"| {directory.read_status().experiment} | {' | '.join(row)} |")

"""A controller with 1,000 parameters and a run directory: its speed, its writes and its memory.

python benchmarks/large.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from edges import ADAPTIVE, made_up_config
from scipy.special import expit

import adr

PARAMETERS, RELEVANT = 1000, 10
BATCH = 1024
PARTS, BATCHES_PER_PART = 5, 200
LOST = 1  # In each batch


def chance(values: np.ndarray) -> np.ndarray:
    return 0.97 * expit((0.25 - np.abs(values[:, :RELEVANT] - 0.5)) / 0.02).prod(axis=1)


def row(controller: adr.Controller, rng: np.random.Generator) -> str:
    process = psutil.Process()
    start, written = time.perf_counter(), process.io_counters().write_chars
    for _ in range(BATCHES_PER_PART):
        batch = controller.assign_arrays(BATCH)
        success = (rng.random(BATCH) < chance(batch.values))[LOST:]
        controller.report_arrays(batch.ids[LOST:], success, episode_return=1.0 * success)
    seconds = time.perf_counter() - start
    bytes_per_hour = 3600 * (process.io_counters().write_chars - written) / seconds
    status = controller.status()
    low, high = np.transpose([(row.low, row.high) for row in status.parameters.values()])
    cells = [
        f"{status.episodes:,}",
        f"{BATCH * BATCHES_PER_PART / seconds:,.0f}",
        f"{bytes_per_hour / 1e9:.2f}",
        f"{process.memory_info().rss / 1e6:.0f}",
        f"{np.mean(high[RELEVANT:] - low[RELEVANT:]):.0%}",
        f"{chance(rng.uniform(low, high, (4000, PARAMETERS))).mean():.0%}",
        f"{status.success_rate:.0%}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Episodes | A second | GB an hour | MB | Harmless ranges | Success | Shown |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        config = adr.load_config(made_up_config(Path(folder), PARAMETERS, ADAPTIVE, seed=0))
        with adr.Controller(config, directory=Path(folder, "run")) as controller:
            rng = np.random.default_rng(0)
            for _ in range(PARTS):
                print(row(controller, rng), flush=True)

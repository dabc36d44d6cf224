"""How soon `adr run pendulum` succeeds at the nominal values, with Ray and without.

python benchmarks/learning.py
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from watched_run import ADR, WatchedRun

SECONDS = 90
RUNS = [(0, []), (1, []), (2, []), (0, ["--workers", "0"])]


def row(seed: int, options: list[str], folder: Path) -> str:
    config = folder / "pendulum.yaml"
    config.write_text(f"task: pendulum\nseed: {seed}\n")
    run = WatchedRun(config, folder, *options)
    while run.seconds < SECONDS - 1:
        run.watch()
    left = run.stop()
    first_sightings = {each.checkpoint: each for each in reversed(run.moments)}.values()
    good = (
        each
        for each in sorted(first_sightings, key=lambda each: each.seconds)
        if run.success(each) >= 0.9
    )
    first, last = next(good, None), run.moments[-1]
    width = statistics.mean(
        (each.high - each.low) / (each.limits[1] - each.limits[0])
        for each in last.status.parameters.values()
    )
    started = next(each for each in run.moments if each.status.steps)
    cells = [
        f"{seed} {' '.join(options)}",
        f"{first.seconds:.0f} s" if first else "never",
        f"{run.success(last):.1%}",
        f"{width:.0%}",
        f"{(last.status.steps - started.status.steps) / (last.seconds - started.seconds):,.0f}",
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
    print("| Seed | 90% after | Success at 90 s | Width | Steps/s | Peak memory | Left behind |")
    print("|---|---|---|---|---|---|---|")
    for seed, options in RUNS:
        with tempfile.TemporaryDirectory() as folder:
            print(row(seed, options, Path(folder)), flush=True)

"""How often `adr diagnose` names a planted fault or blames a faithful log, and what it costs.

PYTHONPATH=tests python benchmarks/diagnosis.py [FIRST_SEED]
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from watched_run import ADR

import adr
from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import diagnose

from support import faulty

CAUSES, ROBOTS = list(faulty.KINDS), list(faulty.ROBOTS)


def case(number: int, count: int, first_seed: int) -> tuple[list[str], list, str]:
    """Causes and robots take turns. Return the planted causes, the findings, and a line on both."""
    rng = np.random.default_rng(seed := first_seed + 100 * count + number)
    robot, first = ROBOTS[number % len(ROBOTS)], CAUSES[number % len(CAUSES)]
    causes = [first, *rng.permutation([each for each in CAUSES if each != first]).tolist()][:count]
    faults = {k: v for cause in causes for k, v in faulty.draw(robot, cause, rng).items()}
    with tempfile.TemporaryDirectory() as folder:
        config = adr.load_config(faulty.write_config(robot, folder))
        logs = LogFiles.read(faulty.write_log(robot, faults, Path(folder, "log.csv"), seed))
    diagnosis = diagnose(config, logs, adr.Controller(config).ranges())
    findings = [each.finding for each in diagnosis.findings]
    planted = ", ".join(f"{kind} of {joint} {size:.3g}" for (kind, joint), size in faults.items())
    found = "; ".join(
        f"{' or '.join([f.cause, *f.also])} {f.share:.0%} ({', '.join(map(str, f.sizes))})"
        for f in findings
    )
    return causes, findings, f"{seed}, {robot}, {planted or 'faithful'}: {found or 'nothing'}"


def right(causes: list[str], findings: list) -> bool:
    """Only a finding's own cause counts, and not those that it names beside it."""
    named = [each.cause for each in findings]
    return set(causes) <= set(named[: 2 * len(causes) - 1]) if causes else not named


def cost(seed: int) -> str:
    """Of the whole command with its report, on a minute of a two-joint log with two faults."""
    robot, rng = "double pendulum", np.random.default_rng(seed)
    faults = faulty.draw(robot, "friction", rng) | faulty.draw(robot, "inertia", rng)
    with tempfile.TemporaryDirectory() as folder:
        config = faulty.write_config(robot, folder)
        log = faulty.write_log(robot, faults, Path(folder, "log.csv"), seed, seconds=60)
        command = [*ADR, "diagnose", config, log, "--report", Path(folder, "report.html")]
        began, peak = time.monotonic(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
    if process.returncode:
        sys.exit("adr diagnose failed")
    return f"A minute of two joints takes {time.monotonic() - began:.0f} s and {peak / 1e6:.0f} MB."


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if sys.argv[1:] else 50_000
    print(cost(first_seed), flush=True)
    with ProcessPoolExecutor() as pool:
        for count, logs in ((1, 40), (2, 20), (0, 20)):
            results = list(pool.map(case, range(logs), [count] * logs, [first_seed] * logs))
            missed = [line for causes, findings, line in results if not right(causes, findings)]
            print(f"With {count} faults: {logs - len(missed)} of {logs} are right.")
            print(*(f"  {line}" for line in missed), sep="\n", flush=True)

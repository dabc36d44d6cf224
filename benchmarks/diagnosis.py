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

from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import Subject, diagnose_logs

from support import faulty

CAUSES = list(faulty.KINDS)
ROBOTS = list(faulty.ROBOTS)


def trial(number: int, count: int, first_seed: int) -> tuple[list[str], list, str]:
    """Plant `count` faults. Return their causes, the findings, and a line that describes both."""
    seed = first_seed + 100 * count + number
    rng = np.random.default_rng(seed)
    robot = ROBOTS[number % len(ROBOTS)]
    first = CAUSES[number % len(CAUSES)]
    others = rng.permutation([cause for cause in CAUSES if cause != first]).tolist()
    causes = [first, *others][:count]
    faults = {}
    for cause in causes:
        faults |= faulty.draw(robot, cause, rng)
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject.load(str(faulty.write_config(robot, folder)))
        logs = LogFiles.read(faulty.write_log(robot, faults, Path(folder, "log.csv"), seed))
    findings = diagnose_logs(subject, logs).findings
    planted = ", ".join(f"{kind} of {joint} {size:.3g}" for (kind, joint), size in faults.items())
    found = "; ".join(map(describe, findings))
    return causes, findings, f"{seed}, {robot}, {planted or 'faithful'}: {found or 'nothing'}"


def describe(finding) -> str:
    causes = " or ".join([finding.cause, *finding.also])
    return f"{causes} {finding.share:.0%} ({', '.join(map(str, finding.sizes))})"


def is_right(causes: list[str], findings: list) -> bool:
    """Tell whether the planted causes are named early. Alternatives in `also` do not count."""
    named = [finding.cause for finding in findings]
    return set(causes) <= set(named[: 2 * len(causes) - 1]) if causes else not named


def cost(seed: int) -> str:
    """Measure the whole command with its report, on a minute of a two-joint log with two faults."""
    robot, rng = "double pendulum", np.random.default_rng(seed)
    faults = faulty.draw(robot, "friction", rng) | faulty.draw(robot, "inertia", rng)
    with tempfile.TemporaryDirectory() as folder:
        config = faulty.write_config(robot, folder)
        log = faulty.write_log(robot, faults, Path(folder, "log.csv"), seed, seconds=60)
        command = [*ADR, "diagnose", config, log, "--report", Path(folder, "report.html")]
        began = time.monotonic()
        peak = 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.2)
    if process.returncode:
        sys.exit("adr diagnose failed")
    return f"A minute of two joints takes {time.monotonic() - began:.0f} s and {peak / 1e6:.0f} MB."


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if sys.argv[1:] else 50_000
    print(cost(first_seed), flush=True)
    with ProcessPoolExecutor() as pool:
        for count, logs in ((1, 40), (2, 20), (0, 20)):
            results = list(pool.map(trial, range(logs), [count] * logs, [first_seed] * logs))
            missed = [line for causes, findings, line in results if not is_right(causes, findings)]
            print(f"With {count} faults: {logs - len(missed)} of {logs} are right.")
            print(*(f"  {line}" for line in missed), sep="\n", flush=True)

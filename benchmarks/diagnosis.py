"""How often `adr diagnose` names a planted fault, and how often it blames a faithful log.

PYTHONPATH=tests python benchmarks/diagnosis.py [FIRST_SEED]
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import adr
from adr.measurements import Logs
from adr.twin.diagnosis import diagnose

import faulty

CAUSES, ROBOTS = list(faulty.KINDS), list(faulty.ROBOTS)


def case(number: int, count: int, first_seed: int) -> tuple[list[str], list, str]:
    """Causes and robots take turns. Return the planted causes, the findings, and a line on both."""
    rng = np.random.default_rng(seed := first_seed + 100 * count + number)
    robot, first = ROBOTS[number % len(ROBOTS)], CAUSES[number % len(CAUSES)]
    causes = [first, *rng.permutation([each for each in CAUSES if each != first]).tolist()][:count]
    faults = {k: v for cause in causes for k, v in faulty.draw(robot, cause, rng).items()}
    with tempfile.TemporaryDirectory() as folder:
        config = adr.load_config(faulty.write_config(robot, folder))
        logs = Logs.read(faulty.write_log(robot, faults, Path(folder, "log.csv"), seed))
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


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if sys.argv[1:] else 50_000
    with ProcessPoolExecutor() as pool:
        for count, logs in ((1, 40), (2, 20), (0, 20)):
            results = list(pool.map(case, range(logs), [count] * logs, [first_seed] * logs))
            missed = [line for causes, findings, line in results if not right(causes, findings)]
            print(f"With {count} faults: {logs - len(missed)} of {logs} are right.")
            print(*(f"  {line}" for line in missed), sep="\n", flush=True)

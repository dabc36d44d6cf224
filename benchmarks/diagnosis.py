"""How often `adr diagnose` names a planted fault or blames a faithful log, and what it costs.

PYTHONPATH=tests python benchmarks/diagnosis.py [FIRST_SEED]
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from watched_run import ADR

from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import Subject, diagnose_logs

from support import faulty, planted_arm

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


def arm_trial(seed: int) -> tuple[bool, float, str]:
    """Plant a tool on an arm with other effects. Return whether it is right, and the seconds."""
    rng = np.random.default_rng(seed)
    tool = {"payload": rng.uniform(0.5, 3), "tool_length": rng.uniform(0, 0.15) * (seed % 2)}
    arm = replace(planted_arm.Arm.draw_with_effects(rng), **tool)
    with tempfile.TemporaryDirectory() as folder:
        subject = Subject.load(str(arm.write_config(Path(folder))))
        np.savez(Path(folder, "log"), **arm.record(rng, seconds=12))
        logs = LogFiles.read(Path(folder, "log.npz"))
    began = time.monotonic()
    findings = diagnose_logs(subject, logs).findings
    found = {size.name: size.found for first in findings[:1] for size in first.sizes}
    error = abs(found.get("link.wrist_3_link.payload", 0) / arm.payload - 1)
    # The arm's other friction is planted too.
    is_right = error < 0.1 and all(finding.cause == "friction" for finding in findings[1:])
    line = f"{seed}, {arm.payload:.3g} kg: {'; '.join(map(describe, findings))}"
    return is_right, time.monotonic() - began, line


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
        verdicts, seconds, lines = zip(
            *pool.map(arm_trial, first_seed + np.arange(30)), strict=True
        )
        print(f"On arms: {sum(verdicts)} of {len(lines)} are right, in up to {max(seconds):.0f} s.")
        print(*(f"  {line}" for line in np.compress(np.invert(verdicts), lines)), sep="\n")
        for count, logs in ((1, 40), (2, 20), (0, 20)):
            results = list(pool.map(trial, range(logs), [count] * logs, [first_seed] * logs))
            missed = [line for causes, findings, line in results if not is_right(causes, findings)]
            print(f"With {count} faults: {logs - len(missed)} of {logs} are right.")
            print(*(f"  {line}" for line in missed), sep="\n", flush=True)

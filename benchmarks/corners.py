"""`adr demo` on its own robot, and on eight near the corners of the pendulum's limits.

python benchmarks/corners.py
"""

import json
import subprocess
import tempfile
import time

import numpy as np
from scipy.linalg import hadamard
from watched_run import ADR

import adr

INSIDE = 0.05
"""How far each value is from its limit, as a share of the limits."""


def row(name: str, values: dict[str, float]) -> str:
    options = [f"--real={parameter}={value!r}" for parameter, value in values.items()]
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        result = subprocess.run(
            [*ADR, "demo", "--json", *options], cwd=folder, check=True, capture_output=True
        )
        seconds = time.monotonic() - began
    report = json.loads(result.stdout)
    rates = (f"{report[when]['success_rate']:.1%}" for when in ("before", "after"))
    return f"| {name} | {' | '.join(rates)} | {seconds:.0f} s |"


if __name__ == "__main__":
    space = adr.load_config("pendulum").space
    print("| Near the upper limit | Before | After | Time |\n|---|---|---|---|")
    print(row("The demo's own robot", {}), flush=True)
    # Any two parameters meet in each of their four corners twice.
    for high in hadamard(8)[:, 1 : 1 + len(space)] < 0:
        name = ", ".join(name.split(".")[-1] for name in np.array(space.names)[high]) or "None"
        values = space.from_unit(np.where(high, 1 - INSIDE, INSIDE))
        print(row(name.capitalize(), space.named(values)), flush=True)

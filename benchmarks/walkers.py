"""Fits of planted walkers from their encoders and their IMU, under another contact model.

PYTHONPATH=tests python benchmarks/walkers.py [FIRST_SEED]
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import yaml

import adr
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.logs.mapping import BASE_POSITION
from adr.sysid.identification import calibrate

from support.planted_walker import MJCF, PARAMETERS, Walker, write_csv

WALKERS, SECONDS, RATES = 20, 20, (200, 50)
_FALLEN = 0.15  # m. A walker that falls is drawn again.
_SLIPS = 0.1  # The share of the load on sliding feet from which a walker counts as slipping


def trial(seed: int) -> dict:
    rng, log = np.random.default_rng(seed), {"base.z": [0]}
    while min(log["base.z"]) < _FALLEN:
        walker = Walker.draw(rng)
        log, sliding = walker.record(rng, SECONDS, RATES[seed % 2], tracked=True)
    with tempfile.TemporaryDirectory() as name:
        folder, document = Path(name), {"robot": {"mjcf": "walker.xml"}, "parameters": PARAMETERS}
        (folder / "walker.xml").write_text(MJCF)
        (folder / "walker.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
        write_csv(folder / "log.csv", {key: log[key] for key in log if key not in BASE_POSITION})
        config, start = adr.load_config(folder / "walker.yaml"), time.process_time()
        fit = calibrate(config, LogFiles.read(folder / "log.csv", {}))
    estimates = estimate_from(config.space, fit.evidence).estimates(config.space)
    pairs = [(estimates[name], value) for name, value in walker.values().items()]
    return {
        "errors": [abs(found.value - value) for found, value in pairs],
        "holds": [found.low <= value <= found.high for found, value in pairs],
        "widths": [found.high - found.low for found, _ in pairs],
        "determined": [found.identified for found, _ in pairs],
        "slips": sliding > _SLIPS,
        "held": bool(fit.fault),
        "seconds": time.process_time() - start,
    }


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 2000
    with ProcessPoolExecutor() as pool:
        trials = list(pool.map(trial, range(first, first + WALKERS)))
    results = {key: np.array([each[key] for each in trials]) for key in trials[0]}
    everyone, slips = np.ones(WALKERS, bool), results["slips"]
    rows = {
        "Payload, kg": (0, everyone),
        "Friction, where feet slip": (1, slips),
        "Friction, where they hardly do": (1, ~slips),
        "Delay, s": (2, everyone),
    }
    print(f"| | Walkers | Determined | Median error | Worst | Holds | Width |\n{'|---' * 7}|")
    for name, (column, chosen) in rows.items():
        errors, holds, widths, determined = (
            results[key][chosen, column] for key in ("errors", "holds", "widths", "determined")
        )
        cells = (len(errors), determined.sum(), np.median(errors), errors.max(), holds.sum())
        print(f"| {name} | {' | '.join(f'{cell:.2g}' for cell in (*cells, np.median(widths)))} |")
    print(
        f"Held: {results['held'].sum()}. The longest fit took {results['seconds'].max():.0f} CPU s."
    )

"""The learned actuator: on planted motors, on the real servo, and what it costs a worker.

ADR_HARDWARE_LOGS=FOLDER PYTHONPATH=tests python benchmarks/actuator.py
"""

import statistics
import tempfile
import time
import timeit
from pathlib import Path

from hardware import DATA, EXAMPLES, GAINS, example, fitted, mrad
from worker import TURNS, worker

import adr
from adr.config import Config
from adr.core.measurements import LogFiles
from adr.sysid.actuator.learning import learn_actuator_network

from support.odd_motor import Odd, write_log

SEEDS = range(1000, 1005)


def learned(config: Config, logs: list[Path]) -> tuple[Config, float]:
    """Return the config with a network, if one was kept, and the seconds that it took."""
    began = time.monotonic()
    network = learn_actuator_network(config, [LogFiles.read(logs)], {}).network
    return config.with_network(network, Path()) if network else config, time.monotonic() - began


def planted(seed: int, torque: bool) -> tuple[Config, Config]:
    with tempfile.TemporaryDirectory() as folder:
        *seen, unseen = (
            write_log(
                Path(folder, f"{index}.csv"), Odd.drawn(seed), 10 * seed + index, torque=torque
            )
            for index in range(5)
        )
        analytic = fitted(adr.load_config("pendulum"), seen)
        corrected, seconds = learned(analytic, seen)
        before, after = mrad(analytic, unseen), mrad(corrected, unseen)
    change = f"{before:.1f} to {after:.1f} mrad ({after / before - 1:.0%}), in {seconds:.0f} s"
    print(f"{Odd.drawn(seed)}, {'with' if torque else 'without'} torque: {change}", flush=True)
    return analytic, corrected


def servo(unseen: int) -> None:
    logs = {gain: sorted(DATA.glob(f"servo/kp{gain}_*.json")) for gain in GAINS}
    seen = [log for gain in GAINS if gain != unseen for log in logs[gain]]
    plain, loaded = (
        fitted(example("servo.yaml", EXAMPLES / "servo.urdf", without), seen)
        for without in ("joint.horn.load_friction", "")
    )
    (on_plain, seconds), (on_loaded, _) = learned(plain, seen), learned(loaded, seen)
    errors = (
        f"{mrad(config, *logs[unseen]):.0f}" for config in (plain, loaded, on_plain, on_loaded)
    )
    print(f"| {unseen} | {' | '.join(errors)} | {seconds:.0f} s |", flush=True)


def slowdown(analytic: Config, corrected: Config) -> float:
    collectors = worker(analytic), worker(corrected)
    turns = [[timeit.timeit(c, "gc.enable()", number=2) for c in collectors] for _ in range(TURNS)]
    return statistics.median(1 - without / with_it for without, with_it in turns)


if __name__ == "__main__":
    pendulums = [planted(seed, torque) for torque in (False, True) for seed in SEEDS]
    print(f"A worker loses {slowdown(*pendulums[0]):.0%} of its rate.\n")
    print(
        "| Gain left out | Coulomb | Load friction | Learned | Both | Time |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for gain in GAINS:
        servo(gain)

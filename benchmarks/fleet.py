"""Fleets and drift, through a controller, with a fit of a planted log for every measurement.

python benchmarks/fleet.py
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from planted import DELAYED_PENDULUM as CHAIN

import adr

SECONDS = 6
SPREAD = 0.04
"""Between robots, as a share of the limits."""
MASS = "link.l0.mass"


def report(controller: adr.Controller, values: dict, rng: np.random.Generator, robot: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_bytes(CHAIN.record(values, rng, SECONDS).files[0].content)
        return controller.wait(controller.submit_logs(path, robot=robot).id).state


def fleet(seed: int) -> list[int]:
    """Return for each parameter how many of 20 new robots the range covers, after 10 reported."""
    rng, config = np.random.default_rng(seed), CHAIN.config()
    space = config.space
    unit = rng.uniform(0.25, 0.75, len(space)) + rng.normal(0, SPREAD, (30, len(space)))
    robots = space.from_unit(unit)
    with adr.Controller(config) as controller:
        for number, values in enumerate(robots[:10]):
            report(controller, space.named(values), rng, str(number))
        ranges = controller.ranges().values()
    low, high = np.transpose([(range_.low, range_.high) for range_ in ranges])
    return ((low <= robots[10:]) & (robots[10:] <= high)).sum(axis=0).tolist()


def payload(seed: int, grams: int) -> int | None:
    """Return after how many logs a change is reported and the estimate holds the new mass."""
    rng = np.random.default_rng(seed)
    values = CHAIN.draw(rng) | {MASS: rng.uniform(0.5, 0.9)}
    with adr.Controller(CHAIN.config()) as controller:
        for _ in range(4):
            report(controller, values, rng, "a")
        values[MASS] += grams / 1000
        for count in range(1, 6):
            report(controller, values, rng, "a")
            robot = controller.status().robots["a"]
            if robot.changes and abs(robot.estimates[MASS].value - values[MASS]) < grams / 4000:
                return count
    return None


def steady(seed: int) -> str:
    rng = np.random.default_rng(seed)
    values = CHAIN.draw(rng)
    with adr.Controller(CHAIN.config()) as controller:
        states = [report(controller, values, rng, "a") for _ in range(100)]
        changes = controller.status().robots["a"].changes
    return (
        f"A steady robot, seed {seed}: {len(changes)} alarms, {states.count('held')} of 100 held."
    )


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        print("New robots covered, of 20:", *pool.map(fleet, range(6)), flush=True)
        for grams in (100, 30):
            print(
                f"{grams} g is followed after:",
                *pool.map(payload, range(4), [grams] * 4),
                flush=True,
            )
        print(*pool.map(steady, range(2)), sep="\n")

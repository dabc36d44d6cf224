"""What a fit costs: simulator steps beside CMA-ES alone, and time and memory against length.

ADR_HARDWARE_LOGS=FOLDER python benchmarks/fit_cost.py
"""

import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np
from hardware import DATA, example
from planted import DELAYED_PENDULUM

from adr import twin
from adr.calibrate.problem import Problem, Unknowns, loss
from adr.calibrate.replay import WINDOW, cut_windows, errors_at, rmse
from adr.calibrate.search import search
from adr.config import Config
from adr.measurements import Logs
from adr.sim.playback import Playback

MOST_TIMES = 8
CLOSE = 1.02


def race(name: str, config: Config, logs: Logs, unseen: Logs, seed: int) -> str:
    """CMA-ES minimizes the same loss on the same windows, and both are scored on new logs."""
    found = twin.calibrate(config, logs)
    model, space = config.simulation.model, config.space
    with closing(Playback(model)) as playback, closing(Playback(model)) as scorer:
        windows, tests = (
            cut_windows(twin.read_logs(config, each).motions, playback, WINDOW)
            for each in (logs, unseen)
        )
        ours, unknowns = space.vector(found.values), Unknowns(space, playback.matters)
        point = space.to_unit(ours)[unknowns.free]
        problem = Problem.near(point, playback, unknowns, [w for w in windows if w.moves.any()])
        goal, playback.steps_taken = rmse(errors_at(scorer, windows, ours)), 0
        level = five_times = None
        for best in search(lambda points: loss(problem.errors(points)), unknowns.nominal, seed):
            times, theirs = playback.steps_taken / found.simulator_steps, unknowns.values(best)
            if level is None and rmse(errors_at(scorer, windows, theirs)) <= CLOSE * goal:
                level = times
            if five_times is None and times >= 5:
                five_times = theirs
            if five_times is not None and (level or times >= MOST_TIMES):
                break
        errors = [1000 * rmse(errors_at(scorer, tests, each)) for each in (ours, five_times)]
    caught_up = f"{level:.1f}" if level else f"over {MOST_TIMES}"
    return (
        f"| {name} | {found.simulator_steps:,} | {caught_up} | {errors[0]:.1f} | {errors[1]:.1f} |"
    )


def planted(seed: int) -> str:
    chain, rng = DELAYED_PENDULUM, np.random.default_rng(seed)
    values = chain.draw(rng)
    logs, unseen = (chain.record(values, rng, 20) for _ in range(2))
    return race(f"Planted pendulum, seed {seed}", chain.config(), logs, unseen, seed)


def real() -> str:
    folder = DATA / "double-pendulum"
    logs, unseen = (
        Logs.read([folder / f"{name}.csv" for name in names])
        for names in (("sine_00", "sine_01", "sine_04", "drop_1"), ("sine_02", "drop_2"))
    )
    config = example("double_pendulum.yaml", folder / "double_pendulum.urdf")
    return race("Real double pendulum", config, logs, unseen, 0)


def cost_of(seconds: int) -> str:
    chain, rng = DELAYED_PENDULUM, np.random.default_rng(0)
    logs, config = chain.record(chain.draw(rng), rng, seconds), chain.config()
    began = time.perf_counter()
    twin.calibrate(config, logs)
    took = time.perf_counter() - began
    tracemalloc.start()
    twin.calibrate(config, logs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"| {seconds} s | {took:.1f} s | {peak / 1e6:.1f} MB |"


if __name__ == "__main__":
    print("| Log | Time | Peak of allocations |\n|---|---|---|")
    cost_of(2)  # The first fit pays for imports.
    print(*map(cost_of, (10, 100, 1000)), sep="\n", flush=True)
    print("\n| Logs | Steps | CMA-ES draws level | Error | CMA-ES's at 5× |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for row in [pool.submit(real), *(pool.submit(planted, seed) for seed in range(5))]:
            print(row.result(), flush=True)

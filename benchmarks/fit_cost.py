"""What a fit costs: simulator steps beside CMA-ES alone, and time and memory against length.

ADR_HARDWARE_LOGS=FOLDER python benchmarks/fit_cost.py
"""

import time
import tracemalloc
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np
from hardware import DATA, example
from planted import DELAYED_PENDULUM

from adr.config import Config
from adr.core.measurements import LogFiles
from adr.sim.model.physics import Model
from adr.sysid.fit.global_search import search
from adr.sysid.fit.objective import FreeParameters, Objective, loss
from adr.sysid.fit.stages import fit
from adr.sysid.identification import calibrate
from adr.sysid.reading import read_logs
from adr.sysid.replay import Trajectories, errors_at, rmse
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import WINDOW, Window, cut_windows

MAX_TIMES = 8
CLOSE = 1.02


class Watched(ReplaySimulator):
    """Notes each point that a fit adopts, and the steps taken by then.

    A trial that is turned down is never simulated alone again.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.adopted: dict[tuple[float, ...], int] = {}
        self._tried: set[tuple[float, ...]] = set()

    def simulate(self, windows: Sequence[Window], values: np.ndarray) -> Trajectories:
        if (values == values[0]).all():
            point = tuple(values[0])
            if point in self._tried:
                self.adopted.setdefault(point, self.steps_taken)
            self._tried.add(point)
        return super().simulate(windows, values)


def steps_to_its_error(config: Config, logs: LogFiles) -> int:
    """Return a fit's steps until it is as near to its final error as CMA-ES is asked to come."""
    motions, model = read_logs(config, logs), config.simulation.model
    with closing(Watched(model)) as watched, closing(ReplaySimulator(model)) as scorer:
        found = fit(
            watched,
            motions,
            FreeParameters(config.space, watched.affects_replay),
            config.seed,
            float,
        )
        windows = cut_windows(motions, scorer, WINDOW)
        goal = rmse(errors_at(scorer, windows, found.values))
        for point, steps in watched.adopted.items():
            if rmse(errors_at(scorer, windows, np.array(point))) <= CLOSE * goal:
                return steps
        return watched.steps_taken


def race(name: str, config: Config, logs: LogFiles, unseen: LogFiles, seed: int) -> str:
    """CMA-ES minimizes the same loss on the same windows, and both are scored on new logs."""
    found = calibrate(config, logs)
    model, space = config.simulation.model, config.space
    with closing(ReplaySimulator(model)) as playback, closing(ReplaySimulator(model)) as scorer:
        windows, tests = (
            cut_windows(read_logs(config, each), playback, WINDOW) for each in (logs, unseen)
        )
        ours, unknowns = space.vector(found.values), FreeParameters(space, playback.affects_replay)
        point = space.to_unit(ours)[unknowns.free]
        problem = Objective.near(point, playback, unknowns, [w for w in windows if w.moves.any()])
        goal, playback.steps_taken = rmse(errors_at(scorer, windows, ours)), 0
        level = five_times = None
        for best in search(lambda points: loss(problem.errors(points)), unknowns.nominal, seed):
            times, theirs = playback.steps_taken / found.simulator_steps, unknowns.values(best)
            if level is None and rmse(errors_at(scorer, windows, theirs)) <= CLOSE * goal:
                level = times
            if five_times is None and times >= 5:
                five_times = theirs
            if five_times is not None and (level or times >= MAX_TIMES):
                break
        errors = [1000 * rmse(errors_at(scorer, tests, each)) for each in (ours, five_times)]
    reached, over = steps_to_its_error(config, logs), "" if level else "over "
    cells = [
        name,
        f"{reached:,}",
        f"{over}{(level or MAX_TIMES) * found.simulator_steps / reached:.1f}",
        f"{found.simulator_steps:,}",
        f"{over}{level or MAX_TIMES:.1f}",
        *(f"{error:.1f}" for error in errors),
    ]
    return f"| {' | '.join(cells)} |"


def planted(seed: int) -> str:
    chain, rng = DELAYED_PENDULUM, np.random.default_rng(seed)
    values = chain.draw(rng)
    logs, unseen = (chain.record(values, rng, 20) for _ in range(2))
    return race(f"Planted pendulum, seed {seed}", chain.config(), logs, unseen, seed)


def real() -> str:
    folder = DATA / "double-pendulum"
    logs, unseen = (
        LogFiles.read([folder / f"{name}.csv" for name in names])
        for names in (("sine_00", "sine_01", "sine_04", "drop_1"), ("sine_02", "drop_2"))
    )
    config = example("double_pendulum.yaml", folder / "double_pendulum.urdf")
    return race("Real double pendulum", config, logs, unseen, 0)


def cost_of(seconds: int) -> str:
    chain, rng = DELAYED_PENDULUM, np.random.default_rng(0)
    logs, config = chain.record(chain.draw(rng), rng, seconds), chain.config()
    began = time.perf_counter()
    calibrate(config, logs)
    took = time.perf_counter() - began
    tracemalloc.start()
    calibrate(config, logs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"| {seconds} s | {took:.1f} s | {peak / 1e6:.1f} MB |"


if __name__ == "__main__":
    print("| Log | Time | Peak of allocations |\n|---|---|---|")
    cost_of(2)  # The first fit pays for imports.
    print(*map(cost_of, (10, 100, 1000)), sep="\n", flush=True)
    print("\n| Logs | Steps to the error | Ratio | In all | Ratio | Error | CMA-ES's at 5× |")
    print("|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for row in [pool.submit(real), *(pool.submit(planted, seed) for seed in range(5))]:
            print(row.result(), flush=True)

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
from adr.sysid.fit.global_search import cma_es
from adr.sysid.fit.objective import FreeParameters, loss
from adr.sysid.fit.replay_objective import ReplayObjective
from adr.sysid.fit.stages import fit
from adr.sysid.identification import calibrate
from adr.sysid.reading import read_logs
from adr.sysid.replay import Trajectories, errors_at, rmse
from adr.sysid.replay_simulator import ReplaySimulator
from adr.sysid.windows import WINDOW, Window, cut_windows

MAX_TIMES = 8
CLOSE = 1.02


class RecordingSimulator(ReplaySimulator):
    """A simulator that notes each point that a fit adopts, and the steps taken by then.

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
    motion_logs, model = read_logs(config, logs), config.simulation.model
    with closing(RecordingSimulator(model)) as recorder, closing(ReplaySimulator(model)) as scorer:
        free_parameters = FreeParameters(config.space, recorder.affects_replay)
        result = fit(
            model,
            recorder,
            motion_logs,
            free_parameters,
            free_parameters.nominal,
            config.seed,
            lambda _: None,
        )
        windows = cut_windows(motion_logs, scorer, WINDOW)
        goal = rmse(errors_at(scorer, windows, result.solution.values))
        for point, steps in recorder.adopted.items():
            if rmse(errors_at(scorer, windows, np.array(point))) <= CLOSE * goal:
                return steps
        return recorder.steps_taken


def race(name: str, config: Config, logs: LogFiles, unseen: LogFiles, seed: int) -> str:
    """CMA-ES minimizes the same loss on the same windows, and both are scored on new logs."""
    result = calibrate(config, logs)
    model, space = config.simulation.model, config.space
    with closing(ReplaySimulator(model)) as simulator, closing(ReplaySimulator(model)) as scorer:
        windows, tests = (
            cut_windows(read_logs(config, files), simulator, WINDOW) for files in (logs, unseen)
        )
        ours = space.vector(result.solution.values)
        free_parameters = FreeParameters(space, simulator.affects_replay)
        point = space.to_unit(ours)[free_parameters.free]
        moving = [window for window in windows if window.moves.any()]
        objective = ReplayObjective.near(point, simulator, free_parameters, moving)
        goal, simulator.steps_taken = rmse(errors_at(scorer, windows, ours)), 0
        level = five_times = None
        start = free_parameters.nominal
        for best in cma_es(lambda points: loss(objective.residuals(points)), start, seed):
            times = simulator.steps_taken / result.simulator_steps
            theirs = free_parameters.values(best)
            if level is None and rmse(errors_at(scorer, windows, theirs)) <= CLOSE * goal:
                level = times
            if five_times is None and times >= 5:
                five_times = theirs
            if five_times is not None and (level or times >= MAX_TIMES):
                break
        errors = [1000 * rmse(errors_at(scorer, tests, values)) for values in (ours, five_times)]
    reached, over = steps_to_its_error(config, logs), "" if level else "over "
    cells = [
        name,
        f"{reached:,}",
        f"{over}{(level or MAX_TIMES) * result.simulator_steps / reached:.1f}",
        f"{result.simulator_steps:,}",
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

"""The full loop against four rivals on hard tasks, on fleets that no trainer sees.

python benchmarks/hard_transfer.py FOLDER [TASK...]

FOLDER keeps each run, so the same command resumes. The Go2 needs ADR_HARDWARE_LOGS.
"""

import itertools
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", NPROC="1")  # A process for each core, so a thread for each.

import numpy as np
from hard_tasks import WithoutEvaluations
from hidden_fleets import TASKS, HiddenFleet, make_config
from transfer import POSSIBLE, with_interval

import adr
from adr.config import Config
from adr.estimation.forecast import Forecaster
from adr.policy.network import PolicyNetwork
from adr.rl.forecast_trials import run_trials
from adr.rl.packaging import package_policy
from adr.rl.training import STEPS_PER_UPDATE, Trainer

_LOGGED_AFTER = 0.25  # The share of the loop's steps that pass before its policy is logged
_BUFFERS = {"pendulum": (32, 64, 128)}  # `entropy` gets the best on the scored robots, or else 64.


def kept(function: Callable, folder: Path, *arguments: object) -> object:
    names = (getattr(each, "number", each) for each in arguments)
    file = folder / "-".join(map(str, [function.__name__, *names]))
    if not file.exists():
        file.write_bytes(pickle.dumps(function(folder, *arguments)))
        print(f"Done: {file}", file=sys.stderr, flush=True)
    return pickle.loads(file.read_bytes())


def train(
    config: Config, controller: adr.Controller, measure: Callable[[Trainer], None] = lambda _: None
) -> PolicyNetwork:
    updates = TASKS[config.task_name].steps // STEPS_PER_UPDATE
    with closing(Trainer(config, controller, {})) as trainer:
        trainer.run(lambda: trainer.updates < _LOGGED_AFTER * updates)
        measure(trainer)
        trainer.run(lambda: trainer.updates < updates)
    return trainer.learner.policies().policy


def train_rival(config: Config) -> PolicyNetwork:
    with WithoutEvaluations(config) as controller:
        return train(config, controller)


def blind(folder: Path, buffer: int) -> PolicyNetwork:
    """One policy serves every fleet. Without a `buffer`, it trains on the whole limits."""
    if buffer:
        return train_rival(make_config(folder.name, 0, strategy="entropy", buffer=buffer))
    return train_rival(make_config(folder.name, 0, width=np.inf, strategy="fixed"))


def blind_scores(folder: Path, fleet: HiddenFleet, buffer: int) -> list[float]:
    return fleet.success(kept(blind, folder, buffer))


def possible(_: Path, fleet: HiddenFleet) -> bool:
    """Tell whether a policy that was trained at the fleet's center succeeds there."""
    center = fleet.config.space.named(fleet.center)
    policy = train_rival(make_config(fleet.task, 0, center, 0, strategy="fixed"))
    return fleet.success(policy, [center])[0] >= POSSIBLE


def loop(_: Path, fleet: HiddenFleet) -> dict:
    config = make_config(fleet.task, fleet.number)
    with tempfile.TemporaryDirectory() as folder, adr.Controller(config) as controller:

        def measure(trainer: Trainer) -> None:
            file = Path(folder, "policy.npz")
            file.write_bytes(package_policy(trainer.learner.checkpoint, config).npz())
            fleet.measure(controller, Path(folder), adr.load_policy(file))

        if TASKS[fleet.task].logs == "sweep":  # It needs no policy, and so comes first.
            fleet.measure(controller, Path(folder))
            policy = train(config, controller)
        else:
            policy = train(config, controller, measure)
        held = [each.reason for each in controller.measurements() if each.state == "held"]
        _, estimate, step = controller.forecast_inputs()
    forecast = Forecaster(run_trials(config, policy, estimate, step)).forecast([])
    return {
        "scores": fleet.success(policy),
        "point": estimate.fitted_values(config.space),
        "held": held,
        "forecast": (forecast.low, forecast.high),
    }


def around(folder: Path, fleet: HiddenFleet, width: float) -> list[float]:
    """It has the loop's fit from its first step on."""
    point = kept(loop, folder, fleet)["point"]
    config = make_config(fleet.task, fleet.number, point, width, strategy="fixed")
    return fleet.success(train_rival(config))


def fleets_of(folder: Path, pool: ProcessPoolExecutor) -> list[HiddenFleet]:
    """Where fleets may be anywhere in the limits, those that no policy can drive are dropped."""
    task, fleets = TASKS[folder.name], []
    candidates = (HiddenFleet(folder.name, number) for number in itertools.count())
    while batch := list(itertools.islice(candidates, task.fleets - len(fleets))):
        verdicts = pool.map(partial(kept, possible, folder), batch) if task.reach == 1 else batch
        fleets += itertools.compress(batch, verdicts)
    return fleets


def report(folder: Path, pool: ProcessPoolExecutor) -> None:
    def for_fleets(function: Callable, *more: object) -> list:
        futures = [pool.submit(kept, function, folder, fleet, *more) for fleet in fleets]
        return [future.result() for future in futures]

    fleets, buffers = fleets_of(folder, pool), _BUFFERS.get(folder.name, (64,))
    list(pool.map(partial(kept, blind, folder), (0, *buffers)))
    loops = for_fleets(loop)
    ours = np.array([each["scores"] for each in loops])
    scores = {
        "The full loop": ours,
        "The whole limits": for_fleets(blind_scores, 0),
        "`entropy`": max((for_fleets(blind_scores, size) for size in buffers), key=np.mean),
        "The fitted point": for_fleets(around, 0),
        "The fitted point ±20%": for_fleets(around, 0.2),
    }
    print(f"\n| `{folder.name}` | Success, % | By fleet | Worst robot | Lead |\n{'|---' * 5}|")
    for method, rates in scores.items():
        by_fleet = ", ".join(f"{100 * rate:.0f}" for rate in np.mean(rates, axis=1))
        worst = 100 * np.min(rates, axis=1).mean()
        lead = "" if rates is ours else with_interval(ours - rates, "+")
        print(f"| {method} | {100 * np.mean(rates):.1f} | {by_fleet} | {worst:.0f} | {lead} |")
    low, high = np.transpose([each["forecast"] for each in loops])[..., None]
    print(
        f"Fleets: {[fleet.number for fleet in fleets]}. The forecast holds "
        f"{np.sum((low <= ours) & (ours <= high))} of {ours.size} robots, and is "
        f"{100 * np.mean(high - low):.0f} points wide.",
        *(f"Held: {reason}" for each in loops for reason in each["held"]),
        sep="\n",
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in sys.argv[2:] or TASKS:
            Path(sys.argv[1], name).mkdir(parents=True, exist_ok=True)
            report(Path(sys.argv[1], name), pool)

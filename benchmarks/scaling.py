"""What a second Ray worker adds, and how many the controller and the learner could keep up with.

OMP_NUM_THREADS=1 NPROC=1 python benchmarks/scaling.py
"""

import contextlib
import tempfile
import time
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from learning import TASKS

import adr
from adr.config import Config
from adr.rl.collector import WorkerLimits
from adr.rl.environments import make_sampler
from adr.rl.hooks import TrainingHooks
from adr.rl.learner_config import RolloutPolicies, learner_config_for
from adr.rl.learner_process import LearnerProcess
from adr.rl.rollout import Rollout
from adr.rl.sampler import RolloutBatch
from adr.rl.worker_pool import WorkerFactory, WorkerPool
from adr.service.ray.cluster import Cluster

TURNS, SECONDS = 7, 5


def collect(
    config: Config,
    hire: WorkerFactory,
    size: int,
    controller: adr.Controller,
    players: RolloutPolicies,
) -> tuple[float, float, list[RolloutBatch]]:
    """Return the seconds between harvests, this process's CPU time for each, and them."""

    def hire_and_note(config: Config):
        hired.append(hire(config))
        return hired[-1]

    def take() -> RolloutBatch:
        while (harvest := pool.take(players)) is None:
            time.sleep(0.05)
        controller.report(harvest.results)
        return harvest

    hired, ready = [], Future()
    ready.set_result(hire_and_note)
    pool = WorkerPool(ready, config, size, controller, [0], TrainingHooks())
    while pool.at_work < size:
        take()
    for _ in range(size):
        take()
    began, spent, harvests = time.monotonic(), time.process_time(), []
    while time.monotonic() < began + SECONDS:
        harvests += [take() for _ in range(size)]
    costs = np.array([time.monotonic() - began, time.process_time() - spent]) / len(harvests)
    for worker in hired:
        worker.dismiss()
    return *costs, harvests


def update_seconds(learner: LearnerProcess, harvests: list[RolloutBatch]) -> float:
    """For each harvest, in an update on two."""
    rollout, seconds = Rollout.join([each.rollout for each in harvests[:2]]), []
    for _ in range(6):
        began = time.monotonic()
        learner.update(rollout, 0.0)
        seconds.append(time.monotonic() - began)
    return np.median(seconds) / 2


def row(task: str) -> str:
    config = adr.load_config(task)
    with (
        tempfile.TemporaryDirectory() as folder,
        adr.Controller(config, directory=folder) as controller,
        contextlib.closing(LearnerProcess(TrainingHooks())) as learner,
        Cluster(None).joined(config, WorkerLimits(2, 2)) as coming,
    ):
        shapes, _ = make_sampler(config, [0]).introduce()
        learner.start(shapes, learner_config_for(config, {}), {})
        players, turns = learner.policies(), []
        for _ in range(TURNS):
            alone, _, _ = collect(config, coming.result(), 1, controller, players)
            together, spent, harvests = collect(config, coming.result(), 2, controller, players)
            turns.append((alone / together, alone, spent, update_seconds(learner, harvests)))
    ratio, worker, central, update = np.median(turns, axis=0)
    times = (f"{1000 * seconds:.1f} ms" for seconds in (worker, central, update))
    counts = (f"{worker / seconds:.0f}" for seconds in (central, central + update))
    return f"| `{task}` | {ratio:.2f} | {' | '.join([*times, *counts])} |"


if __name__ == "__main__":
    print(
        "| Task | Two to one | Worker | Controller | Learner | Workers to fill it | With learner |"
    )
    print("|---|---|---|---|---|---|---|")
    # A process can join only one cluster that asks for a token.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        print(*processes.map(row, TASKS), sep="\n")

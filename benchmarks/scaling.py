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
    make_worker: WorkerFactory,
    size: int,
    controller: adr.Controller,
    policies: RolloutPolicies,
) -> tuple[float, float, list[RolloutBatch]]:
    """Return the seconds between batches, this process's CPU time for each, and the batches."""

    def make_and_keep(config: Config):
        workers.append(make_worker(config))
        return workers[-1]

    def next_batch() -> RolloutBatch:
        while (batch := pool.next_batch(policies)) is None:
            time.sleep(0.05)
        controller.report(batch.results)
        return batch

    workers, ready = [], Future()
    ready.set_result(make_and_keep)
    pool = WorkerPool(ready, config, size, controller, [0], TrainingHooks())
    while pool.active_count < size:
        next_batch()
    for _ in range(size):
        next_batch()
    began, spent, batches = time.monotonic(), time.process_time(), []
    while time.monotonic() < began + SECONDS:
        batches += [next_batch() for _ in range(size)]
    costs = np.array([time.monotonic() - began, time.process_time() - spent]) / len(batches)
    for worker in workers:
        worker.stop()
    return *costs, batches


def update_seconds(learner: LearnerProcess, batches: list[RolloutBatch]) -> float:
    """For each batch, in an update on two."""
    rollout, seconds = Rollout.concatenate([batch.rollout for batch in batches[:2]]), []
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
        Cluster(None).join(config, WorkerLimits(2, 2)) as cluster,
    ):
        shapes = make_sampler(config, [0]).shapes
        learner.start(shapes, learner_config_for(config, {}), {})
        policies, turns = learner.policies(), []
        for _ in range(TURNS):
            alone, _, _ = collect(config, cluster.result(), 1, controller, policies)
            together, spent, batches = collect(config, cluster.result(), 2, controller, policies)
            turns.append((alone / together, alone, spent, update_seconds(learner, batches)))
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

"""How many workers a run keeps busy, and what limits it.

python benchmarks/scaling.py [--workers N] [TASK...]

A run's service trains on a local Ray, whose workers replay a recorded rollout. It is measured with
the real learner, and then with empty rollouts and no updates, which leaves the controller as the
limit. 200 workers need 16 GB of memory.
"""

import argparse
import contextlib
import os
import pickle
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

# Ray would start a process for each of its CPUs at once, and they would time out.
os.environ.update(OMP_NUM_THREADS="1", RAY_worker_maximum_startup_concurrency="4")

import numpy as np
import psutil
from learning import TASKS
from replayed import Recording, ReplayedSampler, SkippingLearner
from worker import untrained_policy

import adr
from adr.rl.environments import make_sampler
from adr.rl.learner_config import RolloutPolicies, learner_config_for
from adr.rl.training import STEPS_PER_UPDATE
from adr.service.ray.cluster import Cluster
from adr.service.ray.trainer import ClusterTrainer
from adr.service.service import ServiceSetup, open_service
from adr.service.training import cluster_options, train
from adr.store import RunDirectory

SETTLING, MEASURED = 20, 30  # seconds
WARM_UP_ROLLOUTS, TIMED_ROLLOUTS = 6, 12


def record(config, folder: Path) -> Recording:
    sampler = make_sampler(config, [0])
    policies = RolloutPolicies(untrained_policy(sampler.shapes))
    seconds, episodes = [], []
    with adr.Controller(config) as controller:
        for _ in range(WARM_UP_ROLLOUTS + TIMED_ROLLOUTS):
            assignments, began = controller.assign(sampler.assignments_needed()), time.monotonic()
            batch = sampler.collect(policies, assignments)
            seconds.append(time.monotonic() - began)
            episodes.append(len(batch.results))
    for name, array in vars(batch.rollout).items():
        np.save(folder / name, array)
    space, timed = config.space, slice(WARM_UP_ROLLOUTS, None)
    limits = dict(zip(space.names, np.c_[space.lower, space.upper].tolist(), strict=True))
    return Recording(folder, np.median(seconds[timed]), np.mean(episodes[timed]), limits)


def counters(service) -> np.ndarray:
    """Return the time, and all that is measured over time."""
    sample = service.metrics.registry.get_sample_value
    [driver] = [
        child for child in psutil.Process().children() if "ray.driver" in child.cmdline()[-1]
    ]
    return np.array(
        [
            time.monotonic(),
            sample("adr_steps_total"),
            sample("adr_episodes_total"),
            sample("adr_busy_seconds_total", {"part": "worker"}),
            sample("adr_busy_seconds_total", {"part": "learner"}),
            time.process_time(),
            sum(driver.cpu_times()[:2]),
            sample("adr_policy_lag_sum"),
            sample("adr_policy_lag_count"),
            sample("adr_dropped_rollouts_total"),
        ]
    )


def let_workers_yield() -> None:
    """Give workers only the time that is left. Even an idle Ray actor takes 0.6% of a core."""
    for process in psutil.Process().children(recursive=True):
        for thread in process.threads() if "ray::Worker" in "".join(process.cmdline()) else ():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))


def wait(seconds: float):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield True


def measure(task: str, recording: Recording, service, workers: int, switch: Path):
    """Yield whenever training may go on, and print a row for each learner."""
    while service.metrics.registry.get_sample_value("adr_workers") < workers:
        time.sleep(5)  # Training would take the cores from the workers that are starting.
        yield True
    let_workers_yield()
    for learner in ("real", "none"):
        yield from wait(SETTLING)
        before = counters(service)
        yield from wait(MEASURED)
        seconds, *changes = counters(service) - before
        steps, episodes, at_work, learning, controller, driver, lag, used, dropped = (
            np.array(changes) / seconds
        )
        cells = [
            f"`{task}`, {1000 * recording.seconds:.0f} ms",
            learner,
            f"{steps:,.0f}",
            f"{episodes:,.0f}",
            f"{steps / STEPS_PER_UPDATE * recording.seconds:.0f}",
            f"{1 - at_work / workers:.0%}",
            f"{learning:.0%}",
            f"{controller:.2f} + {driver:.2f}",
            f"{lag / used:.1f}",
            f"{dropped / (used + dropped):.1%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        switch.touch()


def run(task: str, workers: int, folder: Path) -> None:
    config, switch = adr.load_config(task), folder / "skip"
    recording, learner = record(config, folder), learner_config_for(config, {})
    real_job = ClusterTrainer._job

    def replayed_job(trainer):
        job = real_job(trainer)
        return replace(
            job,
            make_sampler=pickle.dumps(partial(ReplayedSampler, recording, switch)),
            make_learner=pickle.dumps(partial(SkippingLearner, switch, job.shapes, learner)),
        )

    cluster = Cluster(cluster_options(workers))
    setup = ServiceSetup(config, RunDirectory(folder / "run"), display=None)
    # The forecast would take a share of the two cores that stand for the whole cluster.
    with (
        mock.patch.object(ClusterTrainer, "_job", replayed_job),
        mock.patch("adr.service.jobs.forecast.ForecastJob.poll"),
        open_service(setup) as service,
    ):
        turns = measure(task, recording, service, workers, switch)
        try:
            train(service, learner, cluster, lambda: next(turns, False))
        finally:
            cluster.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    arguments = parser.parse_args()
    print(
        "| Task, rollout | Learner | Steps/s | Episodes/s | Workers' worth | Workers wait "
        "| Learner busy | Controller + driver, cores | Lag | Dropped |"
    )
    print("|---" * 10 + "|", flush=True)
    for task in arguments.tasks:
        with tempfile.TemporaryDirectory() as folder:
            run(task, arguments.workers, Path(folder))

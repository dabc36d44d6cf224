"""What the controller costs.

python benchmarks/overhead.py
"""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from edges import ADAPTIVE, MadeUpTask, Scenario, made_up_config
from watched_run import ADR

import adr

PARAMETERS = 30


@contextlib.contextmanager
def served(config: Path, folder: Path) -> Iterator[adr.Controller]:
    """Connect to `adr serve`, which keeps a run directory and feeds MLflow meanwhile."""
    run = tempfile.mkdtemp(dir=folder)
    command = [*ADR, "serve", config, "--dir", run, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        address = next(line for line in service.stdout if "Listening" in line).split()[-1]
        time.sleep(10)  # MLflow's start is no part of the steady state.
        with adr.connect(address) as connection:
            yield connection
        service.terminate()
        service.communicate()


def episodes_per_second(controller: adr.Controller, episodes: int, batch: int) -> float:
    """The time includes that of the made-up task."""
    task, start = MadeUpTask(Scenario(PARAMETERS), seed=0), time.perf_counter()
    for _ in range(episodes // batch):
        assigned = controller.assign_arrays(batch)
        success = task.run_episodes(assigned.values, 0)
        controller.report_arrays(assigned.ids, success, episode_return=1.0 * success)
    return episodes / (time.perf_counter() - start)


def main(folder: Path) -> None:
    config = made_up_config(folder, PARAMETERS, ADAPTIVE, seed=0)
    with adr.Controller(adr.load_config(config)) as controller:
        for tenth in range(1, 11):
            rate = episodes_per_second(controller, 100_000, batch=64)
            megabytes = psutil.Process().memory_info().rss / 1e6
            print(f"In process, to {tenth * 100_000:,} episodes: {rate:,.0f}/s, {megabytes:.0f} MB")
        rate = episodes_per_second(controller, 102_400, batch=1024)
        print(f"In process, in batches of 1,024: {rate:,.0f}/s")
    with served(config, folder) as connection:
        for batch in (64, 1024):
            rate = episodes_per_second(connection, 102_400, batch)
            print(f"Over gRPC, in batches of {batch:,}: {rate:,.0f}/s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

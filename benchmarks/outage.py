"""What a minute without MLflow costs a run, with a real server over PostgreSQL.

PYTHONPATH=tests python benchmarks/outage.py
"""

import os
import signal
import tempfile
from pathlib import Path

from watched_run import WatchedRun

from support.mlflow_runs import differences
from support.servers import free_port, mlflow_server, postgres, signal_session

OUTAGE, AROUND, SETTLING = 60, 30, 20
PASSWORD = "a-password-for-this-benchmark"


def rate(run: WatchedRun, seconds: float) -> float:
    first, last = run.watch(0), run.watch(seconds)
    return (last.status.steps - first.status.steps) / (last.seconds - first.seconds)


def row(name: str, before: float, during: float, after: float) -> str:
    cost = 1 - during / ((before + after) / 2)
    return f"| {name} | {before:,.0f} | {during:,.0f} | {after:,.0f} | {cost:.1%} |"


def main(folder: Path) -> None:
    port, config = free_port(), folder / "pendulum.yaml"
    uri = f"http://127.0.0.1:{port}"
    config.write_text(f"task: pendulum\ntracking_uri: {uri}\n")
    print("| The server is | Steps/s before | During | After | Cost |\n|---|---|---|---|---|")
    with postgres(PASSWORD) as database:
        with mlflow_server(port, database, PASSWORD, folder):
            run = WatchedRun(config, folder)
            run.watch(2 * SETTLING)
            before = rate(run, AROUND)
        during = rate(run, OUTAGE)
        with mlflow_server(port, database, PASSWORD, folder) as server:
            run.watch(SETTLING)  # It has been starting on the run's cores.
            after = rate(run, AROUND)
            print(row("Killed", before, during, after), flush=True)

            signal_session(server, signal.SIGSTOP)
            during = rate(run, OUTAGE)
            signal_session(server, signal.SIGCONT)
            run.watch(SETTLING)
            print(row("Frozen", after, during, rate(run, AROUND)))
            run.stop()
            missing, surplus = differences(uri, folder / "run")
    print(f"\nPoints missing from MLflow: {missing.total()}. Too many: {surplus.total()}.")


if __name__ == "__main__":
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

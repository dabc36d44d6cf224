"""A secured `adr serve` under many clients, and under one large log.

python benchmarks/load.py
"""

import contextlib
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from watched_run import ADR

import adr

CLIENTS, SECONDS = 50, 60
LOADS = ((500, 1), (5000, 100))  # Values a second, and values in a call
LOG_BYTES = 100_000_000
MASS = "link.arm.mass"


class Service:
    """An `adr serve` with TLS and tokens. It is killed, so only what is on disk outlives it."""

    def __init__(self, folder: Path) -> None:
        self.directory, self._secrets = folder / "run", folder / "secrets"
        self._output = folder / "output.txt"
        script = Path(__file__).parent.parent / "deploy/make-secrets.sh"
        subprocess.run(["sh", script, self._secrets], check=True)

    @contextlib.contextmanager
    def running(self) -> Iterator[psutil.Process]:
        files = {"tls-cert": "server.crt", "tls-key": "server.key", "tokens": "tokens"}
        options = [f"--{option}={self._secrets / name}" for option, name in files.items()]
        command = [*ADR, "serve", "pendulum", f"--dir={self.directory}", "--listen=127.0.0.1:0"]
        with self._output.open("w") as file:
            process = psutil.Popen([*command, *options], stdout=file, stderr=file)
        try:
            while not (match := re.search(r"Listening on (\S+)\n", self._output.read_text())):
                if process.poll() is not None:
                    raise SystemExit(self._output.read_text())
                time.sleep(0.1)
            self._address = match[1]
            time.sleep(10)  # The MLflow mirror starts.
            yield process
        finally:
            children = process.children(recursive=True)
            process.kill()
            psutil.wait_procs([process, *children])

    def connect(self):
        token = (self._secrets / "submit.token").read_text().strip()
        connection = adr.connect(self._address, token=token, ca=self._secrets / "ca.crt")
        connection.status()
        return connection


def many_clients(service: Service, values_per_second: int, batch: int) -> None:
    """Latency counts from when a value was due, so that falling behind shows."""

    def client(number: int, connection) -> dict[str, float]:
        rng, latencies = np.random.default_rng(number), {}
        offsets = (np.arange(per_client) + rng.random()) * SECONDS / per_client
        for index, offset in enumerate(offsets):
            time.sleep(max(began + offset - time.monotonic(), 0))
            common = {"name": MASS, "stderr": 0.01, "robot": f"robot-{number}"}
            values = [
                common | {"value": value, "id": f"{number}-{index}-{row}"}
                for row, value in enumerate(rng.normal(0.8, 0.01, batch))
            ]
            receipts = connection.submit_values(values)
            assert all(receipt.state != "refused" for receipt in receipts)
            latency = time.monotonic() - began - offset
            latencies |= {receipt.id: latency for receipt in receipts}
        return latencies

    per_client = values_per_second * SECONDS // CLIENTS // batch
    with service.running(), ThreadPoolExecutor(CLIENTS) as pool:
        connections, began = [service.connect() for _ in range(CLIENTS)], time.monotonic()
        parts = pool.map(client, range(CLIENTS), connections)
        latencies = {id: seconds for part in parts for id, seconds in part.items()}
        took = time.monotonic() - began
    began = time.monotonic()
    with adr.Controller(adr.load_config("pendulum"), directory=service.directory) as resumed:
        resuming = time.monotonic() - began
        stored = [summary.id for summary in resumed.measurements()]
    size = (service.directory / "adr.db").stat().st_size
    median, p99, most = 1000 * np.percentile(list(latencies.values()), [50, 99, 100])
    print(
        f"{len(latencies):,} values from {CLIENTS} clients in {took:.1f} s. "
        f"After a kill: {len(stored):,} stored, {len(latencies.keys() - set(stored))} lost, "
        f"resumed in {resuming:.1f} s, {size / 1e6:.0f} MB."
    )
    print(f"Latency: median {median:.0f} ms, 99th percentile {p99:.0f} ms, most {most:.0f} ms")


def write_large_log(path: Path) -> None:
    """A pendulum of 0.8 kg at 1 kHz. The torque is what its motion takes, so no simulator runs."""
    times = np.arange(LOG_BYTES // 63) / 1000
    waves = [(size * np.sin(rate * times), rate) for size, rate in ((0.3, 2.3), (0.1, 5.9))]
    angle = sum(wave for wave, _ in waves)
    acceleration = sum(-(rate**2) * wave for wave, rate in waves)
    torque = 0.8 * 0.5 * (0.5 * acceleration + 9.81 * np.sin(angle))
    angle += np.random.default_rng(0).normal(0, 1e-3, len(times))
    rows, header = np.c_[times, torque, angle], "time,hinge.command,hinge.position"
    np.savetxt(path, rows, "%.14e", ",", header=header, comments="")


def large_log(service: Service, log: Path) -> None:
    done, answers, memory = threading.Event(), [], []

    def watch(server: psutil.Process, connection) -> None:
        known = server.children(recursive=True)
        while not done.wait(0.02):
            began = time.monotonic()
            connection.status()
            answers.append(time.monotonic() - began)
            with contextlib.suppress(psutil.NoSuchProcess):
                fits = [child for child in server.children(recursive=True) if child not in known]
                groups = ([server], fits)
                memory.append([sum(p.memory_info().rss for p in group) for group in groups])

    with service.running() as server, ThreadPoolExecutor(1) as pool:
        before, connection = server.memory_info().rss, service.connect()
        watching, began = pool.submit(watch, server, service.connect()), time.monotonic()
        try:
            id = connection.submit_logs(log).id
            acknowledged = time.monotonic() - began
            receipt = connection.wait(id)
            fitted = time.monotonic() - began
        finally:
            done.set()
        watching.result()
        estimate = connection.status().parameters[MASS].estimate
    in_server, fit = np.max(memory, axis=0)
    print(
        f"A log of {log.stat().st_size / 1e6:.0f} MB: acknowledged after {acknowledged:.1f} s, "
        f"{receipt.state} after {fitted:.0f} s. {estimate or receipt.reason}"
    )
    print(
        f"Extra memory: {(in_server - before) / 1e6:.0f} MB in the server, "
        f"{fit / 1e6:.0f} MB in the fit"
    )
    print(f"The slowest of {len(answers)} calls of status: {1000 * max(answers):.0f} ms")


if __name__ == "__main__":
    for load in LOADS:
        with tempfile.TemporaryDirectory() as folder:
            many_clients(Service(Path(folder)), *load)
    with tempfile.TemporaryDirectory() as folder:
        write_large_log(log := Path(folder, "large.csv"))
        large_log(Service(Path(folder)), log)

"""Real servers and programs for tests: Ray clusters, PostgreSQL, MLflow, grpcurl."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import psutil
import pytest

import adr
from adr.service.addresses import check_address
from adr.service.grpc.server import serve_grpc

from support.processes import until

_RAY_CLUSTER = """
import sys
from ray.cluster_utils import Cluster

small = {"object_store_memory": 2**27}
head = {"num_cpus": 0, "include_dashboard": False} | small
cluster, nodes = Cluster(initialize_head=True, head_node_args=head), []
print("Done", cluster.address, flush=True)
for line in sys.stdin:
    if line.startswith("add"):
        cpus, gpus = map(int, line.split()[1:])
        nodes.append(cluster.add_node(num_cpus=cpus, num_gpus=gpus, **small))
    else:
        cluster.remove_node(nodes.pop(0), allow_graceful=False)
    print("Done", flush=True)
cluster.shutdown()
"""


@contextlib.contextmanager
def endpoint_of(config, way):
    """Yield a new controller "in process", or else a connection to it over gRPC."""
    with adr.Controller(config) as controller:
        if way == "in process":
            yield controller
        else:
            with serve_grpc(controller, "127.0.0.1:0") as address, adr.connect(address) as client:
                yield client


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return shutil.which(name) or (debian[-1] if debian else pytest.skip(f"install {name}"))


def free_port():
    return check_address("127.0.0.1:0")


def fetch(url):
    """Return the status and the text of a page, or (None, "") if nothing answers."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            url, None, 60
        ) as page:
            return page.status, page.read().decode()
    except OSError as error:
        return getattr(error, "code", None), ""


def metric(running, name):
    _, text = fetch(running.printed(r"Metrics: (http://[\w.:/]+)"))
    [line] = [line for line in text.splitlines() if line.startswith(f"{name} ")]
    return float(line.rpartition(" ")[2])


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def quiet_ray(home):
    """Return an environment in which a Ray that a test starts asks and tells no other host."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": "a token for this test",
    }


class RayCluster:
    """A head without CPUs, and nodes that come and go."""

    def __init__(self, home):
        self.env = quiet_ray(home)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", _RAY_CLUSTER]
        self._process = subprocess.Popen(command, cwd=home, env=self.env, **pipes)
        self.address = self._answer()

    def add_node(self, cpus=1, gpus=0):
        print("add", cpus, gpus, file=self._process.stdin, flush=True)
        self._answer()

    def kill_oldest_node(self):
        print("kill", file=self._process.stdin, flush=True)
        self._answer()

    def processes(self, title):
        return titled(psutil.Process(self._process.pid).children(recursive=True), title)

    def close(self):
        self._process.communicate()

    def _answer(self):
        return next(line for line in self._process.stdout if line.startswith("Done"))[4:].strip()


def titled(processes, title):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found += [process] * (title in " ".join(process.cmdline()))
    return found


@contextlib.contextmanager
def session(command, **options):
    """Run a program, and in the end kill all that it has started, daemons included."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        signal_session(process, signal.SIGKILL)
        process.wait()


def signal_session(leader, number):
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == leader.pid:
                os.kill(pid, number)


@contextlib.contextmanager
def postgres(password):
    """Yield the port of a server with the user and the database `mlflow`."""
    binaries, port = Path(program("initdb")).resolve().parent, free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(password)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        init = ["-U", "mlflow", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N"]
        subprocess.run([binaries / "initdb", *init, "data"], check=True, **options)
        place = ["-h", "127.0.0.1", "-p", str(port)]
        create = [binaries / "createdb", *place, "-U", "mlflow", "mlflow"]
        env = os.environ | {"PGPASSWORD": password}
        start = [binaries / "postgres", "-D", "data", "-k", folder, *place]
        with subprocess.Popen(start, **options) as server:
            try:
                until(lambda: not subprocess.call(create, env=env, **options), "PostgreSQL")
                yield port
            finally:
                server.send_signal(signal.SIGINT)


@contextlib.contextmanager
def mlflow_server(port, database_port, password, folder):
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--workers", 1, "--port", port),
        *("--backend-store-uri", f"postgresql+psycopg2://mlflow@127.0.0.1:{database_port}/mlflow"),
        *("--host", "127.0.0.1", "--artifacts-destination", folder / "artifacts"),
    ]
    env = os.environ | {
        "PGPASSWORD": password,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (
        (folder / "mlflow.txt").open("a") as log,
        session(command, env=env, cwd=folder, stdout=log, stderr=log) as server,
    ):

        def is_up():
            assert server.poll() is None, (folder / "mlflow.txt").read_text()
            return fetch(f"http://127.0.0.1:{port}/health")[0] == 200

        until(is_up, "MLflow")
        yield server

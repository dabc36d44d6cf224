"""Several Ray nodes, which find nothing of the user's on their own disks."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing

import pytest

import adr
from adr.tasks import pendulum

from support import reference
from support.checkpoints import no_learning_lost
from support.processes import ADR, json_of, refusal
from support.servers import RayCluster, metric

pytestmark = pytest.mark.slow

TASK = """
import os, pathlib, sys, time
from adr.tasks.pendulum import Pendulum

class Own(Pendulum):
    def __reduce__(self):
        return arrive, (vars(self),)

    def reward(self, truth, action):
        from parts.scale import FACTOR

        return FACTOR * super().reward(truth, action)

def arrive(state):
    # While the gate exists, a Ray process that is sent the task signs in there, and waits.
    gate = pathlib.Path("{gate}")
    if "ray" in sys.modules and gate.exists() and "worker" in sys.argv[0]:
        (gate / str(os.getpid())).touch()
        while gate.exists():
            time.sleep(0.1)
    task = Own.__new__(Own)
    vars(task).update(state)
    return task
"""
SCALE = """
import pathlib
FACTOR = float(pathlib.Path(__file__).with_name("factor.txt").read_text())
"""
BOX = "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
MESH = '<collision><geometry><mesh filename="tip.obj"/></geometry></collision></link>'


@pytest.fixture
def cluster(tmp_path_factory):
    with closing(RayCluster(tmp_path_factory.mktemp("home"))) as cluster:
        yield cluster


@pytest.fixture
def project(tmp_path, write_config):
    (tmp_path / "project/parts").mkdir(parents=True)
    before, _, after = pendulum.URDF.read_text().rpartition("</link>")
    files = {
        "own.py": TASK.format(gate=tmp_path / "gate"),
        "parts/scale.py": SCALE,
        "parts/factor.txt": "1.0",
        "own.urdf": before + MESH + after,
        "tip.obj": BOX,
    }
    for name, text in files.items():
        (tmp_path / "project" / name).write_text(text)
    parameters = {"link.arm.mass": {"limits": [0.3, 1.0]}}
    return write_config(
        "project/own.yaml", task="own:Own", robot={"urdf": "own.urdf"}, parameters=parameters
    )


def run_arguments(cluster, config, *options):
    addresses = ("--dir", "run", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0")
    return "run", config, *addresses, "--ray-address", cluster.address, *options


def test_a_user_s_task_goes_on_learning_while_a_node_dies_and_another_joins(
    cluster, project, start, tmp_path
):
    def trains_with(workers):
        running.until(lambda: metric(running, "adr_workers") == workers, f"{workers} workers")
        goal = service.status().steps + 50_000
        running.until(lambda: service.status().steps > goal, "more training")

    cluster.add_node()
    cluster.add_node()
    too_many = refusal(
        *run_arguments(cluster, project, "--workers", 3), cwd=tmp_path, env=cluster.env
    )
    assert "needs 3 CPUs, and the Ray cluster has 2 free" in too_many
    running = start(*run_arguments(cluster, project, "--workers", 2), env=cluster.env)
    service = adr.connect(running.address)
    trains_with(2)
    shutil.rmtree(project.parent)
    with no_learning_lost(tmp_path / "run"):
        cluster.kill_oldest_node()
        trains_with(1)
    assert "episodes count for nothing" in running.output
    cluster.add_node()
    trains_with(2)

    # Two fits share the workers' cores. With three spare CPUs, a third starts beside them.
    logs = [reference.write_log(tmp_path / f"{seed}.csv", 4, seed, mass=0.8) for seed in range(3)]
    (gate := tmp_path / "gate").mkdir()
    ids = [service.submit_logs(log).id for log in logs]
    fits = running.until(lambda: list(gate.iterdir())[1:], "two fits at once")
    trains_with(2)
    assert len(cluster.processes("ray::Fit")) == 2
    cluster.add_node(cpus=3)
    running.until(lambda: list(gate.iterdir())[2:], "a third fit")
    os.kill(int(fits[0].name), signal.SIGKILL)
    gate.rename(tmp_path / "opened")
    assert [service.wait(id).state for id in ids] == ["applied"] * 3
    assert metric(running, 'adr_deaths_total{part="fit"}') == 1
    running.until(lambda: (service.status().center_success_rate or 0) > 0.9, "success")
    running.terminate()
    # The run directory has the task too, with its package.
    assert json_of("evaluate", tmp_path / "run")["success_rate"] >= 0.9


def test_an_elastic_run_starts_without_nodes_and_a_frozen_worker_holds_nobody_up(cluster, start):
    running = start(
        *run_arguments(cluster, "pendulum", "--workers", 3, "--elastic"), env=cluster.env
    )
    service = adr.connect(running.address)
    running.printed("(has room for 0 of 3 workers)")
    running.until(lambda: service.status().steps > 0, "training without workers")
    cluster.add_node()
    cluster.add_node()
    running.printed("(Workers at work: 2 of 3)")
    running.printed("(have taken over)")
    workers = cluster.processes("ray::Worker")
    try:
        for worker in workers:
            worker.suspend()
            goal = service.status().steps + 50_000
            running.until(lambda goal=goal: service.status().steps > goal, "more training")
        assert "This process trains meanwhile" in running.output
    finally:
        for worker in workers:
            worker.resume()
    running.interrupt()


def test_the_learner_waits_for_a_gpu_and_refuses_to_leave_it_unused(cluster, start, tmp_path):
    """The GPU exists only in Ray's books, and so JAX finds none."""
    arguments = run_arguments(cluster, "pendulum", "--workers", 1, "--learner-gpu", "--elastic")
    running = start(*arguments, env=cluster.env)
    running.printed("(The cluster has no free GPU)")
    cluster.add_node(gpus=1)
    assert running.process.wait(200) == 2
    assert "the JAX on its node uses only the CPU" in running.output
    assert json_of("status", "--dir", tmp_path / "run")["steps"] > 0


def test_a_machine_that_is_no_node_is_told_how_to_join(tmp_path):
    """In a process namespace of its own, in which no other test's nodes show."""
    alone = ["unshare", "--pid", "--fork", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*alone, "true"]).returncode:
        pytest.skip("it needs the right to make a process namespace")
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        arguments = ["run", "pendulum", "--listen", "127.0.0.1:0", "--ray-address", address]
        result = subprocess.run(
            [*alone, *ADR, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
    assert result.returncode == 2
    assert f"ray start --address={address} --num-cpus=0" in result.stderr

"""Deaths, stops and a full disk."""

import contextlib
import hashlib
import itertools
import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest

import adr
from adr.controller.fit_queue import ThreadFitExecutor
from adr.core.errors import ProcessDiedError
from adr.core.process import ChildProcess
from adr.service.jobs import fit as fit_job
from adr.store import RunDirectory
from adr.v1 import controller_pb2 as pb
from adr.v1.controller_pb2_grpc import ControllerStub

from support import reference
from support.checkpoints import learned_steps, no_learning_lost
from support.mlflow_runs import history
from support.processes import json_of, until
from support.servers import fetch, free_port, json_lines, metric, titled

MASS = "link.arm.mass"
WATCHED = ("--dir", "run", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0")


def trains_on(running, service, steps=10_000):
    goal = service.status().steps + steps
    running.until(lambda: service.status().steps > goal, "more training")


@pytest.mark.slow
def test_a_worker_the_learner_a_fit_and_the_mirror_die_and_the_run_goes_on(start, tmp_path):
    running = start("run", "pendulum", *WATCHED, "--workers", 1)
    service = adr.connect(running.address)
    running.printed("(Ray's workers have taken over)")
    [learner] = titled(running.descendants(), "ray::Learner")
    id = service.submit_logs(reference.write_log(tmp_path / "swing.csv", 4, mass=0.8)).id
    [fit] = running.until(
        lambda: titled(running.descendants(), "adr.sysid.identification"), "a fit"
    )
    [worker] = titled(running.descendants(), "ray::Worker")
    [mirror] = titled(running.descendants(), "mlflow.mirror")
    with no_learning_lost(tmp_path / "run"):
        for process in (fit, learner, worker, mirror):
            process.kill()
        assert service.wait(id).state == "applied"
        for part in ("worker", "learner", "fit", "mirror"):
            deaths = f'adr_deaths_total{{part="{part}"}}'
            running.until(lambda deaths=deaths: metric(running, deaths) == 1, deaths)
        running.until(lambda: running.output.count("have taken over") == 2, "Ray to train again")
        trains_on(running, service)
        running.terminate()
    status = json_of("status", "--dir", tmp_path / "run")
    assert history(tmp_path / "run", "version")[-1] == (status["steps"], status["version"])


@pytest.mark.slow
def test_a_run_trains_while_its_ray_is_paused_at_the_start_and_after_it_is_lost(start, tmp_path):
    """ADR_PAUSE sets the pause, in seconds."""

    def learns_on():
        goal = learned_steps(tmp_path / "run") + 10_000
        running.until(lambda: learned_steps(tmp_path / "run") > goal, "more learning")

    def ray_servers():
        return titled(running.descendants(), "core/src/ray/")

    running = start("run", "pendulum", *WATCHED, "--workers", 1)
    service = adr.connect(running.address, timeout=5)
    [paused, *_] = running.until(ray_servers, "Ray's first process")
    paused.suspend()
    seconds, began, retried = float(os.environ.get("ADR_PAUSE", 0)), time.monotonic(), set()
    learns_on()
    while time.monotonic() < began + seconds:
        for process in set(ray_servers()) - retried:
            retried.add(process)
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        trains_on(running, service)
    assert "taken over" not in running.output
    for process in {paused, *retried}:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.resume()
    running.printed("(Ray's workers have taken over)")
    print(f"\nOn Ray after {time.monotonic() - began:.0f} s.")
    learns_on()

    with no_learning_lost(tmp_path / "run"):
        for process in ray_servers():
            process.kill()
        running.printed("(Ray is lost)")
        learns_on()
        running.until(lambda: running.output.count("have taken over") == 2, "a new Ray")
        learns_on()
    assert metric(running, 'adr_deaths_total{part="ray"}') >= 1
    print(*(line for line in running.output.splitlines() if "Ray" in line), sep="\n")

    # Nothing of either Ray outlives a run that is killed.
    assert len(running.descendants()) > 5
    running.process.kill()
    until(lambda: not running.descendants(), "its processes to end")


def test_a_fit_that_always_dies_is_held_after_three_attempts(tmp_path):
    class Dying(ThreadFitExecutor):
        def fit(self, config, logs, progress):
            attempts.append(logs)
            raise ProcessDiedError("its process died")

    attempts = []
    with adr.Controller(adr.load_config("pendulum"), fit_executor=Dying()) as controller:
        id = controller.submit_logs(reference.write_log(tmp_path / "swing.csv", 1)).id
        assert "cut short 3 times: its process died" in controller.wait(id).reason
    assert len(attempts) == 3


def test_a_fit_leaves_a_cluster_that_has_lost_its_last_cpu(monkeypatch):
    class Shrinking:
        room = 5

        def capacity(self):
            return self.room

        def fit(self, config, logs, progress):
            self.room = 0
            raise fit_job.NoRoomError

    cluster = Shrinking()
    monkeypatch.setattr(fit_job, "run_in_process", lambda *_, **__: "fitted here")
    executor = fit_job.ProcessFitExecutor(lambda: cluster)
    assert executor.capacity() == 5
    assert executor.fit(None, None, lambda _: None) == "fitted here"
    assert executor.capacity() >= 1


def test_a_process_that_hangs_counts_as_dead():
    child = ChildProcess(time.sleep, 1000)
    with pytest.raises(ProcessDiedError, match=r"did not answer for 0\.5 s"):
        child.receive(0.5)


@pytest.mark.slow
def test_sigterm_lets_an_upload_finish_and_json_logs_tell_of_it(start, tmp_path):
    running = start("serve", "pendulum", *WATCHED, "--log-format", "json")
    address = running.printed(r'"address": "(\S+)"')
    pages = running.printed(r"Metrics: (\S+)/metrics")
    assert [fetch(f"{pages}/{page}")[0] for page in ("livez", "readyz", "x")] == [200, 200, 404]
    content = reference.write_log(tmp_path / "swing.csv", 1).read_bytes()
    Part = pb.SubmitLogsRequest

    def parts():
        yield Part(header=Part.Header(origin=pb.Origin(id="late"), files=1))
        yield Part(file={"name": "swing.csv", "size": len(content)})
        until(lambda: list(tmp_path.glob("run/logs/.incoming-*")), "the upload to begin")
        running.process.terminate()
        until(lambda: fetch(f"{pages}/readyz")[0] == 503, "it to stop being ready")
        yield Part(chunk=content)

    with grpc.insecure_channel(address) as channel:
        assert ControllerStub(channel).SubmitLogs(parts(), timeout=100).id == "late"
    assert running.process.wait(200) == 0
    assert json_of("status", "--dir", tmp_path / "run")["measurements"] == 1
    lines = json_lines(running.output)
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)
    assert any(line["message"].startswith("Received measurement late") for line in lines)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount one")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / "ballast").open("ab", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(4096))


def test_a_full_disk_refuses_measurements_and_commands_and_damages_nothing(small_disk, tmp_path):
    config, run = adr.load_config("pendulum"), small_disk / "run"
    log = reference.write_log(tmp_path / "swing.csv", 2, mass=0.8)
    with adr.Controller(config, directory=run) as controller:
        controller.submit_value(MASS, 0.8, 0.01, id="before")
        controller.assign(1)
        fill(small_disk)
        before = controller.status()
        for call in (
            lambda: controller.submit_value(MASS, 0.81, 0.01, id="during"),
            lambda: controller.submit_logs(log),
            lambda: controller.retract("before"),
            controller.freeze,
        ):
            with pytest.raises(adr.UnavailableError, match="the disk is full"):
                call()
        assert controller.status() == before
        assert not list((run / "logs").iterdir())
        for _ in range(30):
            controller.report(adr.EpisodeResult(item.id, True) for item in controller.assign(64))
        latest = controller.ranges().version
        assert latest > before.version
        (small_disk / "ballast").unlink()
        until(lambda: RunDirectory(run).read_status().version == latest, "it to catch up")
        assert not controller.submit_value(MASS, 0.81, 0.01, id="during").duplicate
    with adr.Controller(config, directory=run) as controller:
        assert [entry.id for entry in controller.measurements()] == ["before", "during"]
        versions = [ranges.version for ranges in controller.history()]
        assert versions[:latest] == [*range(1, latest + 1)]


@pytest.mark.slow
def test_training_goes_on_while_the_disk_is_full(start, small_disk):
    run = small_disk / "run"
    running = start("run", "pendulum", "--dir", run, "--listen", "127.0.0.1:0", "--workers", 0)
    service = adr.connect(running.address)
    running.until((run / "checkpoint.npz").exists, "a checkpoint")

    def is_noticed():
        fill(small_disk)
        return "training goes on" in running.output

    running.until(is_noticed, "the warning")
    trains_on(running, service, 50_000)
    assert RunDirectory(run).load_checkpoint()
    (small_disk / "ballast").unlink()
    running.printed("(has room again)")
    running.interrupt()
    assert json_of("evaluate", run)["episodes"] > 0


@pytest.mark.slow
def test_kills_at_random_moments_lose_and_repeat_nothing(start, tmp_path):
    """ADR_KILLS sets how many."""
    kills, rng = int(os.environ.get("ADR_KILLS", 8)), random.Random(0)
    address, run, done = f"127.0.0.1:{free_port()}", tmp_path / "run", threading.Event()
    logs = [reference.write_log(tmp_path / f"{seed}.csv", 1, seed) for seed in range(8)]
    acknowledged, repeats = {}, []

    def keep_sending(kind, client):
        service = adr.connect(address, timeout=2)
        for number in itertools.count():
            id, value = f"{kind}-{client}-{number}", 0.8 + 0.001 * (number % 9)
            while True:
                with contextlib.suppress(adr.UnavailableError):
                    if kind == "value":
                        receipt = service.submit_value(MASS, value, 0.01, id=id, robot="bench")
                    elif kind == "outcomes":
                        receipt = service.submit_outcomes(3, 3, id=id, robot="bench")
                    else:
                        receipt = service.submit_logs(logs[number], id=id, robot=id)
                    break
                time.sleep(0.05)
            acknowledged[id] = value
            repeats.extend([id] * receipt.duplicate)
            pause = {"value": 0.01, "outcomes": 0.1, "logs": kills / 4}[kind]
            if done.wait(pause) or (kind == "logs" and number == len(logs) - 1):
                return

    def stored():
        return {row["id"] for row in json_of("measurements", "--dir", run)["measurements"]}

    with ThreadPoolExecutor(6) as pool:
        kinds = [*["value"] * 4, "outcomes", "logs"]
        senders = [pool.submit(keep_sending, kind, client) for client, kind in enumerate(kinds)]
        try:
            for kill in range(kills):
                trains = kill % 4 == 3
                command = ("run", "--workers", 0) if trains else ("serve",)
                running = start(*command, "pendulum", "--dir", run, "--listen", address)
                if kill % 10 == 4:  # While it starts.
                    time.sleep(rng.uniform(0.5, 2))
                else:
                    count = len(acknowledged)
                    running.until(lambda count=count: len(acknowledged) > count, "it to resume")
                    time.sleep(rng.uniform(0, 10 if trains else 1))
                assert running.process.poll() is None, running.output
                running.kill()
                assert "Traceback" not in running.output
                assert {*acknowledged} <= stored()
        finally:
            done.set()
            running = start("serve", "pendulum", "--dir", run, "--listen", address)
        for sender in senders:
            sender.result()

    service = adr.connect(address)
    running.until(lambda: not service.status().pending_measurements, "the fits")
    assert sorted(entry.id for entry in service.measurements()) == sorted(acknowledged)
    bench = service.status().robots["bench"]
    values = [value for id, value in acknowledged.items() if id.startswith("value")]
    estimate = bench.estimates[MASS]
    assert estimate.value == pytest.approx(np.mean(values), abs=1e-10)
    assert (1.959964 * 0.01 / (estimate.high - estimate.value)) ** 2 == pytest.approx(
        len(values), abs=0.1
    )
    assert bench.episodes == 3 * sum(id.startswith("outcomes") for id in acknowledged)
    for path in (run / "logs").iterdir():
        assert hashlib.sha256(path.read_bytes()).hexdigest() == path.name
    versions = [ranges.version for ranges in service.history()]
    assert versions == list(range(1, len(versions) + 1))
    RunDirectory(run).load_checkpoint()
    print(
        f"{kills} kills, {len(acknowledged)} measurements, {len(repeats)} stored but not answered"
    )


@pytest.mark.slow
def test_a_watch_follows_a_controller_through_its_death(start):
    arguments = ("serve", "pendulum", "--listen", f"127.0.0.1:{free_port()}")
    running = start(*arguments)
    service = adr.connect(running.address, timeout=200)
    watch = service.watch()
    assert next(watch).version == 1
    running.process.send_signal(signal.SIGKILL)
    start(*arguments)
    version = service.freeze().version
    assert next(watch).version == version


@pytest.mark.slow
def test_a_stop_signal_to_every_process_at_once_loses_nothing(start, tmp_path):
    """That is how Ray stops a job, and systemd a unit."""
    running = start("run", "pendulum", *WATCHED, "--workers", 0)
    trains_on(running, adr.connect(running.address))
    for process in running.descendants():
        process.terminate()
    running.terminate()
    status = json_of("status", "--dir", tmp_path / "run")
    assert "died" not in running.output
    assert history(tmp_path / "run", "version")[-1] == (status["steps"], status["version"])

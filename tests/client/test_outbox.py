"""The robot's side: recording, queueing offline, and the slim distribution."""

import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import adr
from adr.service.addresses import check_address
from adr.service.grpc.server import serve_grpc

from support import reference
from support.paths import CHECKOUT, FORMATS

MASS = "link.arm.mass"


@pytest.fixture
def controller(make_config):
    config = make_config(task="pendulum", parameters={MASS: {"limits": [0.3, 1.0]}})
    with adr.Controller(config) as controller:
        yield controller


def test_what_was_queued_offline_is_sent_later_with_its_robot_and_time(controller, tmp_path):
    table = np.loadtxt(
        reference.write_log(tmp_path / "a.csv", 3, mass=0.8), delimiter=",", skiprows=1
    )
    outbox = adr.Outbox(tmp_path / "outbox", robot="lab-2")
    with outbox.record(["hinge"]) as log:
        for time, command, position in table:
            log.add(command, position, time=time)
        assert len(outbox) == 0
    outbox.submit_value(MASS, 0.8, 0.01, time=5)
    outbox.submit_outcomes(np.int64(9), 10)
    address = f"127.0.0.1:{check_address('127.0.0.1:0')}"
    with pytest.raises(adr.UnavailableError):
        outbox.send(adr.connect(address))

    restarted = adr.Outbox(tmp_path / "outbox")
    assert len(restarted) == 3
    with serve_grpc(controller, address), adr.connect(address) as service:
        with pytest.raises(adr.InputError, match="runs the experiment"):
            restarted.send(adr.connect(address, experiment="another"))
        receipts = restarted.send(service)
        assert [service.wait(receipt.id).state for receipt in receipts] == ["applied"] * 3
        assert restarted.send(service) == []
    listed = controller.measurements()
    assert [(summary.robot, summary.kind) for summary in listed] == [
        ("lab-2", kind) for kind in ("logs", "value", "outcomes")
    ]
    assert listed[1].time == 5


def test_a_lost_acknowledgement_counts_nothing_twice(controller, tmp_path):
    class Lossy:
        without_retries = controller.without_retries

        def submit(self, measurement):
            controller.submit(measurement)
            raise adr.UnavailableError("the answer was lost.")

    outbox = adr.Outbox(tmp_path)
    outbox.submit_value(MASS, 0.8, 0.01)
    with pytest.raises(adr.UnavailableError):
        outbox.send(Lossy())
    assert [receipt.duplicate for receipt in outbox.send(controller)] == [True]
    assert (controller.status().measurements, len(outbox)) == (1, 0)


def test_what_is_refused_or_damaged_is_kept_aside_and_blocks_nothing(controller, tmp_path):
    outbox = adr.Outbox(tmp_path / "outbox")
    (tmp_path / "outbox/0.zip").write_text("torn")
    outbox.submit_value(MASS, 800, 1)
    outbox.submit_value(MASS, 0.8, 0.01)
    with pytest.raises(adr.InputError, match=r"damaged.*\n.*800 is outside the limits"):
        outbox.send(controller)
    assert (controller.status().measurements, len(outbox)) == (1, 0)
    assert len(list(tmp_path.glob("outbox/refused/*.zip"))) == 2


def test_a_recording_outlives_the_death_of_its_process(controller, tmp_path):
    script = """
import adr, os, signal, sys
with adr.Outbox(sys.argv[1]).record(["hinge"]) as log:
    for step in range(2000):
        log.add(0, 0, time=step / 100)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    assert [receipt.state for receipt in adr.Outbox(tmp_path).send(controller)] == ["pending"]


def test_a_sample_of_the_wrong_size_is_refused(tmp_path):
    with (
        adr.Outbox(tmp_path).record(["a", "b"]) as log,
        pytest.raises(adr.InputError, match="a, b"),
    ):
        log.add([0, 0], [0])
    assert list(tmp_path.iterdir()) == []


def test_the_slim_distribution_submits_with_numpy_grpc_and_protobuf_alone(controller, tmp_path):
    """Its three dependencies are linked from this environment, so the test needs no network."""
    site, project = tmp_path / "site", CHECKOUT / "services/robot"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, project], check=True)
    for name in ("numpy", "grpc", "google.protobuf", "typing_extensions"):
        source = Path(importlib.util.find_spec(name).origin)
        source = source.parent if source.name == "__init__.py" else source
        link = site / "google/protobuf" if "." in name else site / source.name
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(source)
    script = """
import importlib, pkgutil, sys
sys.path.append(sys.argv[1])
import adr
for module in pkgutil.walk_packages(adr.__path__, "adr."):
    if not module.name.startswith("adr.adapters."):  # Those import their simulators.
        importlib.import_module(module.name)
assert not any(importlib.util.find_spec(name) for name in ("ray", "jax", "pybullet", "scipy"))
outbox = adr.Outbox("outbox")
outbox.submit_logs("log.csv")
assert len(adr.load_policy(sys.argv[3]).act(position=3.1, velocity=0)) == 1
print(outbox.send(adr.connect(sys.argv[2]))[0].state)
assert not any(hasattr(adr, name) for name in ("Camera", "Setup", "Verdict"))
adr.Controller
"""
    reference.write_log(tmp_path / "log.csv", 1)
    policy = FORMATS / "policy-1/policy.npz"
    with serve_grpc(controller, "127.0.0.1:0") as address:
        arguments = [sys.executable, "-I", "-S", "-c", script, site, address, policy]
        result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "pending\n", result.stderr
    assert "adr.Controller needs the full package" in result.stderr


def test_it_works_without_what_windows_lacks(tmp_path):
    script = """
import os, sys
sys.modules["fcntl"] = None
del os.O_DIRECTORY, os.fork
import adr
outbox = adr.Outbox(sys.argv[1])
outbox.submit_value("link.arm.mass", 0.8, 0.01)
with outbox.record(["hinge"]) as recorder:
    recorder.add(0, 0)
    assert len(outbox) == 1
assert len(outbox) == 2
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "outbox"], check=True)
    assert {path.suffix for path in (tmp_path / "outbox").iterdir()} == {".zip"}


def test_a_measurement_and_its_new_folders_are_on_the_disk_when_the_call_returns(
    tmp_path, monkeypatch
):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    outbox = adr.Outbox(tmp_path / "new/outbox")
    outbox.submit_outcomes(1, 2)
    with outbox.record(["hinge"]) as recorder:
        recorder.add(0, 0)
    assert {path.stat().st_ino for path in (tmp_path, *tmp_path.rglob("*"))} <= synced

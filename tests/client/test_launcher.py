"""Finding a service, starting one, and waiting for one."""

import subprocess
import sys
import threading
import time

import psutil
import pytest

import adr
from adr.service.grpc.server import serve_grpc
from adr.store import RunDirectory
from adr.tasks import pendulum

from support.processes import until
from support.servers import free_port

PARAMETERS = {"wind": {"limits": [0, 1]}}
TRAINER = """
import sys, weakref, adr
weakref.finalize(adr, int)  # As PyTorch does, which turns the order of the exit handlers.
draws = adr.RandomizeBatch(adr.serve("config.yaml"), 5)
print(len(draws.draw()), flush=True)
sys.stdin.readline()
draws.report(None, [True] * 5)
"""
NOISY = """
from adr.tasks.pendulum import Pendulum
print("Hello")
"""


def test_a_client_waits_for_a_service_that_starts_after_it(make_config):
    address, answers = f"127.0.0.1:{free_port()}", []
    with pytest.raises(adr.UnavailableError, match="listening there"):
        adr.connect(address, wait=False).status()
    client = threading.Thread(target=lambda: answers.append(adr.connect(address).ranges()))
    client.start()
    time.sleep(0.5)
    with (
        adr.Controller(make_config(parameters=PARAMETERS)) as controller,
        serve_grpc(controller, address),
    ):
        client.join()
    assert list(answers[0]) == ["wind"]


def test_what_keeps_a_service_from_starting_is_raised(write_config, monkeypatch):
    with pytest.raises(adr.InputError, match="the ends cross"):
        adr.serve(write_config(parameters={"wind": {"limits": [1, 0]}}))
    monkeypatch.setenv("ADR_COMMAND", "nowhere/adr")
    with pytest.raises(adr.UnavailableError, match="set ADR_COMMAND"):
        adr.serve("pendulum")


@pytest.mark.slow
@pytest.mark.parametrize("leaving", ["the starter first", "by a kill"])
def test_trainers_share_a_service_that_ends_with_the_last(leaving, write_config, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    document = {"task": "noisy:Pendulum", "robot": {"urdf": str(pendulum.URDF)}}
    write_config(**document, parameters={"link.arm.mass": {"limits": [0.3, 1]}})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    trainers = [subprocess.Popen([sys.executable, "-c", TRAINER], **pipes) for _ in range(2)]
    assert [trainer.stdout.readline() for trainer in trainers] == ["5\n"] * 2
    run = RunDirectory(tmp_path / "runs/config")
    service = psutil.Process(int((run.path / "adr.lock").read_text()))

    changed = write_config(**document, parameters={"link.arm.mass": {"limits": [0.3, 2]}})
    with pytest.raises(adr.InputError, match=r"runs with another parameters\.link\.arm\.mass"):
        adr.serve(changed, directory=run.path)

    for trainer in sorted(trainers, key=lambda trainer: trainer.pid != service.ppid()):
        assert run.is_held()
        if leaving == "by a kill":
            trainer.kill()
        trainer.communicate()
    until(lambda: not run.is_held(), "the service to end")
    assert run.read_status().episodes == (0 if leaving == "by a kill" else 10)

"""Finding a service, starting one, and waiting for one."""

import subprocess
import sys
import threading
import time

import psutil
import pytest

import adr
from adr.service.grpc.server import serve_grpc

from support.processes import json_of, until
from support.servers import free_port

PARAMETERS = {"wind": {"limits": [0, 1]}}
TRAINER = """
import sys, adr
controller = adr.serve("config.yaml", listen="127.0.0.1:0")
print(controller.report_arrays(controller.assign_arrays(5).ids, [True] * 5), flush=True)
sys.stdin.read()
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
def test_trainers_that_start_together_share_a_service_that_ends_with_them(write_config, tmp_path):
    write_config(parameters=PARAMETERS)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    trainers = [subprocess.Popen([sys.executable, "-c", TRAINER], **pipes) for _ in range(2)]
    assert [trainer.stdout.readline() for trainer in trainers] == ["5\n"] * 2

    changed = write_config(parameters={"wind": {"limits": [0, 2]}})
    with pytest.raises(adr.InputError, match=r"runs with another parameters\.wind"):
        adr.serve(changed, directory=tmp_path / "runs/config")

    services = [child for trainer in trainers for child in psutil.Process(trainer.pid).children()]
    for trainer in trainers:
        trainer.kill()
        trainer.communicate()
    until(
        lambda: not any(each.is_running() and each.status() != "zombie" for each in services),
        "the end",
    )
    assert json_of("status", "--dir", tmp_path / "runs/config")["episodes"] == 10

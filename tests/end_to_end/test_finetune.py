"""`adr finetune` and `adr restore`."""

import shutil

import numpy as np
import pytest

import adr
from adr.service.grpc.server import serve_grpc
from adr.store import RunDirectory

from support.paths import CHECKOUT, FORMATS
from support.processes import command, json_of, refusal

KEPT = FORMATS / "1/run"


@pytest.fixture
def run(tmp_path):
    """A run with a trained policy, and no measurements."""
    adr.Controller(adr.load_config("pendulum"), directory=tmp_path / "run").close()
    shutil.copy(KEPT / "checkpoint.npz", tmp_path / "run")
    return RunDirectory(tmp_path / "run")


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


@pytest.mark.slow
def test_rollouts_correct_the_simulator_and_the_earlier_policy_comes_back(run, write_config):
    shutil.copy(CHECKOUT / "tests/support/lopsided.py", run.path.parent)
    hardware = write_config(task="pendulum", robot={"actuator": "lopsided:Lopsided"})
    with (
        adr.Controller(adr.load_config(run.config), directory=run.path) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
    ):
        options = ("--server", address, "--episodes", 10, "--rollouts", "--seed", 0, "--wait")
        assert json_of("robot", hardware, *options)["log"]["state"] == "applied"
    before = run.load_checkpoint()

    result = command("finetune", run.path, "--steps", 20_000, "--workers", 0)
    assert result.returncode == 0, result.stderr
    assert f"adr restore {run.path} 1" in result.stdout
    assert run.config_with_actuator().simulation.model.rig.network is not None
    after = run.load_checkpoint()
    assert not same(after, before)
    for expected in (before, after):
        assert command("restore", run.path).returncode == 0
        assert same(run.load_checkpoint(), expected)
    assert "has no policy 9. Kept: 1, 2, 3" in refusal("restore", run.path, 9)


@pytest.mark.slow
def test_without_rollouts_or_a_policy_it_says_so_and_changes_nothing(run):
    before = run.load_checkpoint()
    assert "needs logs of the real robot" in refusal("finetune", run.path)
    assert "has no earlier policy" in refusal("restore", run.path)
    assert same(run.load_checkpoint(), before)
    run.checkpoint.unlink()
    assert "has no policy yet" in refusal("finetune", run.path)

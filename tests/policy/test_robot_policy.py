"""Running a policy on a robot: its traced formulas, its readings and its file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import adr
from adr.service.grpc.server import serve_grpc
from adr.store import RunDirectory

from support.exports import (
    assert_they_follow,
    both_exports,
    episode,
    packaged,
    run_of_user_task,
    with_random_policy,
)
from support.paths import FORMATS
from support.processes import json_of

RELEASED = FORMATS / "1"


@pytest.fixture
def trained(tmp_path):
    return shutil.copytree(RELEASED / "run", tmp_path / "run")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    run = shutil.copytree(RELEASED / "run", tmp_path_factory.mktemp("policy") / "run")
    return Path(json_of("export", run, "--only", "npz")["output"])


@pytest.mark.parametrize("task", ["cartpole", "push", "quadruped"])
def test_each_tasks_observations_and_commands_travel_in_any_order_of_joints(task, tmp_path):
    config = adr.load_config(task)
    directory = with_random_policy(config, tmp_path / "run")
    assert_they_follow(both_exports(directory), directory)
    names = [joint.name for joint in config.simulation.model.rig.robot.movable_joints]
    order = np.roll(np.arange(len(names)), 1)
    assert_they_follow(both_exports(directory, [names[i] for i in order]), directory, order)


@pytest.mark.parametrize(
    "body",
    [
        "return np.column_stack([np.linalg.norm(q, axis=1), np.abs(v).max(axis=1), np.sin(time)])",
        "return np.c_[(q + np.pi) % (2 * np.pi) - np.pi, np.sign(v), np.ones(len(q))]",
        "return np.where((q > goal) & ~(v >= 0), np.tanh(v), np.exp(-q**2)) @ [[1, 2], [3, 4]]",
        "return np.array([np.arctan2(q[:, 0], v[:, 1] - 0.1), np.tan(q.mean(axis=1) / 9)]).T",
        "x = np.zeros_like(q); x[:, 0] = v[:, 1]; x += q; return x.clip(-1, np.inf).astype(float)",
    ],
)
def test_a_users_own_arithmetic_travels(body, tmp_path, make_config):
    directory = run_of_user_task(body, tmp_path, make_config)
    assert packaged(directory).tracing_error == ""
    assert_they_follow(both_exports(directory), directory)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("return q if q[0, 0] > 0 else -q", "branches"),
        ("return np.array([[math.sin(row[0])] for row in q])", "out of NumPy"),
        ("self.calls += 1; return q + 1e-4 * self.calls", "more than the readings"),
    ],
)
def test_what_has_no_formula_leaves_a_policy_of_observations(body, why, tmp_path, make_config):
    directory = run_of_user_task(body, tmp_path, make_config)
    assert why in packaged(directory).tracing_error
    for policy in both_exports(directory):
        for readings, action, _ in episode(directory):
            assert policy.act(observation=readings["observation"]) == pytest.approx(
                action, abs=1e-5
            )
    with pytest.raises(adr.InputError, match="List the joints as slider, hinge"):
        both_exports(directory, ["hinge", "slider"])


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ({"position": 0.1}, "needs the reading velocity"),
        ({"position": [0.1, 0.2], "velocity": 0}, "position needs finite numbers, 1 of them"),
        ({"position": 0.1, "velocity": np.nan}, "velocity needs finite"),
        ({"position": "up", "velocity": 0}, "position needs finite"),
    ],
)
def test_a_bad_reading_is_refused_and_spoils_nothing(exported, readings, message):
    policy, fresh = (adr.load_policy(exported / "policy.npz") for _ in range(2))
    with pytest.raises(adr.InputError, match=message):
        policy.act(**readings)
    assert policy.act(position=3.1, velocity=0) == fresh.act(position=3.1, velocity=0)


def test_a_damaged_or_newer_file_is_refused(exported, tmp_path):
    file, arrays = tmp_path / "policy.npz", dict(np.load(exported / "policy.npz"))
    manifest = json.loads(arrays["manifest"].item())
    running = {"steps": [["eval", 0]], "results": [0]}
    for changes, message in [
        ({"manifest": json.dumps(manifest | {"format": 99})}, "format 99 of a newer adr"),
        ({"manifest": json.dumps(manifest | {"command": running})}, "damaged"),
        ({"weight_0": arrays["weight_0"][1:]}, "damaged"),
    ]:
        np.savez(file, **arrays | changes)
        with pytest.raises(adr.InputError, match=message):
            adr.load_policy(file)
    for content in (b"", file.read_bytes()[:999], (RELEASED / "run/checkpoint.npz").read_bytes()):
        file.write_bytes(content)
        with pytest.raises(adr.InputError, match="damaged, or no policy"):
            adr.load_policy(file)


def test_a_service_hands_out_its_policy(trained, tmp_path):
    with (
        adr.Controller(adr.load_config(trained / "config.yaml"), directory=trained) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
        adr.connect(address) as service,
    ):
        service.policy(joints=["hinge"]).save(tmp_path / "kept.npz")
        exports = [controller.policy(), adr.load_policy(tmp_path / "kept.npz")]
        assert_they_follow(exports, RunDirectory(trained))
        (trained / "checkpoint.npz").unlink()
        with pytest.raises(adr.InputError, match="has no policy yet"):
            service.policy()

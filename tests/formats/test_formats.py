"""Files as each format's release wrote them. They are never changed or made anew."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest

import adr
from adr.policy import robot_policy
from adr.sim.model import actuator_network
from adr.store.database import FORMAT_VERSION

from support.fitters import Endless
from support.made_up import train
from support.mlflow_runs import history
from support.paths import FORMATS
from support.processes import command, json_of, refusal


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def kept(request):
    return FORMATS / str(request.param)


@pytest.fixture
def run(kept, tmp_path):
    return shutil.copytree(kept / "run", tmp_path / "run")


def holds(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def printed_then(kept, name):
    return json.loads((kept / f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["status", "history", "measurements"])
def test_a_command_prints_what_it_did_then(kept, run, name):
    assert holds(json_of(name, "--dir", run), printed_then(kept, name))


def test_it_resumes_with_every_measurement_and_fits_what_was_pending(kept, run):
    then = printed_then(kept, "status")
    states = {e["id"]: e["state"] for e in printed_then(kept, "measurements")["measurements"]}
    assert {*states.values()} == {"applied", "held", "retracted", "pending"}
    with adr.Controller(adr.load_config(run / "config.yaml"), directory=run) as controller:
        assert (controller.status().steps, controller.status().episodes) == (
            then["steps"],
            then["episodes"],
        )
        assert controller.wait("late").state == "applied"
        controller.retract("late")
        assert {e.id: e.state for e in controller.measurements()} == states | {"late": "retracted"}
        for name, parameter in controller.status().parameters.items():
            estimate = parameter.estimate and vars(parameter.estimate)
            assert holds(estimate, then["parameters"][name]["estimate"])
        assert controller.status().parameters["joint.hinge.damping"].high == 0.05


def test_it_resumes_with_its_ranges_its_bins_and_its_open_assignments(kept, run):
    then = printed_then(kept, "status")
    config = adr.load_config(run / "config.yaml")
    for _ in range(2):  # The first start may upgrade it.
        with adr.Controller(
            config, directory=run, fit_executor=Endless(), clock=lambda: 0
        ) as controller:
            now = json.loads(json.dumps(asdict(controller.status())))
        for name, parameter in then["parameters"].items():
            for key in ("low", "high", "center"):
                # The margin that outcomes add is shared out by today's rule.
                slack = (then["max_margin"] - 0.1) * np.ptp(parameter["limits"])
                assert now["parameters"][name][key] == pytest.approx(parameter[key], abs=slack)
            counts = [
                [bin["episodes"] for bin in row["bins"]]
                for row in (parameter, now["parameters"][name])
            ]
            assert counts[1] == pytest.approx(counts[0], abs=2)
    versions = printed_then(kept, "history")["versions"]
    assert holds(json_of("history", "--dir", run)["versions"][: len(versions)], versions)
    with adr.Controller(
        config, directory=run, fit_executor=Endless(), clock=lambda: 0
    ) as controller:
        next_id = controller.assign(1)[0].id
        assert controller.report(adr.EpisodeResult(id, True) for id in range(1, next_id)) > 60
        train(controller, lambda _: 1, 120)
        assert controller.status().success_rate == 1


@pytest.mark.slow
def test_its_policy_succeeds_and_trains_on(kept, run):
    then, seen = printed_then(kept, "status"), np.load(run / "checkpoint.npz")["features/count"]
    assert json_of("evaluate", run, "--episodes", 32, "--no-forecast")["success_rate"] > 0.9
    options = ("--listen", "127.0.0.1:0", "--workers", 0, "--steps", then["steps"] + 1)
    result = command("run", run / "config.yaml", "--dir", run, *options)
    assert result.returncode == 0, result.stderr
    assert np.load(run / "checkpoint.npz")["features/count"] > seen
    assert (then["steps"], then["version"]) in history(run, "version")


@pytest.mark.parametrize("version", range(1, robot_policy.FORMAT_VERSION + 1))
def test_an_exported_policy_commands_what_it_did_then(version):
    kept = FORMATS / f"policy-{version}"
    policy = adr.load_policy(kept / "policy.npz")
    for position, velocity, then in printed_then(kept, "steps"):
        assert policy.act(position=position, velocity=velocity) == pytest.approx([then], abs=1e-4)


def test_an_exported_policy_with_a_camera_commands_what_it_did_then():
    kept = FORMATS / "policy-1"
    policy, seen = adr.load_policy(kept / "seeing.npz"), dict(np.load(kept / "seen.npz"))
    for step, then in enumerate(seen.pop("command")):
        readings = {name: each[step] for name, each in seen.items()}
        assert policy.act(**readings) == pytest.approx(then, abs=1e-4)


@pytest.mark.parametrize("version", range(1, actuator_network.FORMAT_VERSION + 1))
def test_a_learned_actuator_gives_the_torques_that_it_did_then(version):
    kept = FORMATS / f"network-{version}"
    actuator = actuator_network.unpack_network((kept / "actuator.npz").read_bytes(), ["hinge"])
    then = printed_then(kept, "torques")
    assert actuator.torque(np.array(then["signals"])) == pytest.approx(
        np.array(then["torque"]), abs=1e-5
    )


@pytest.mark.slow
def test_a_newer_format_is_refused_untouched(run):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in run.rglob("*")}

    with closing(sqlite3.connect(run / "adr.db")) as sql:
        sql.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before, message = files(), f"format {FORMAT_VERSION + 1} by a newer adr"
    with pytest.raises(adr.InputError, match=message):
        adr.Controller(adr.load_config("pendulum"), directory=run)
    for arguments in (
        *((name, "pendulum", "--dir", run) for name in ("run", "serve")),
        *((name, "--dir", run) for name in ("status", "history", "measurements")),
        *((name, run) for name in ("evaluate", "export", "ui")),
        ("excite", run, "--speed", 5, "-o", run / "next.csv"),
    ):
        assert message in refusal(*arguments), arguments
    assert files() == before

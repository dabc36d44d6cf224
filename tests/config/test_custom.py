"""`custom.*` parameters beside a robot's: adapted and measured by value, and ignored by fits."""

import json

import pytest
import yaml

import adr

from support import reference
from support.processes import command, json_of, refusal

MASS, WIND = "link.arm.mass", "custom.wind"


@pytest.fixture
def config_file(write_config):
    parameters = {WIND: {"limits": [0, 80]}, MASS: {"limits": [0.3, 1.0]}}
    return write_config(task="pendulum", parameters=parameters)


@pytest.fixture
def log(tmp_path):
    return reference.write_log(tmp_path / "log.csv", 6, mass=0.8)


def test_a_fit_leaves_it_alone_and_a_value_moves_it(config_file, log, tmp_path):
    with adr.Controller(adr.load_config(config_file), directory=tmp_path / "run") as controller:
        assert controller.wait(controller.submit_logs(log).id).state == "applied"
        assert controller.status().parameters[WIND].estimate is None
        controller.submit_value(WIND, 60, stderr=1)
        ranges = controller.ranges()
    assert (ranges[MASS].center, ranges[WIND].center) == pytest.approx((0.8, 60), rel=0.02)

    json_of("export", tmp_path / "run", "--only", "ranges", "--only", "twin")
    export = tmp_path / "run/export"
    assert json.loads((export / "ranges.json").read_text())["parameters"][WIND]["center"] > 58
    assert f"#   {WIND}: " in (export / "ranges_mjlab.py").read_text()
    assert WIND not in yaml.safe_load((export / "twin.yaml").read_text())["parameters"]
    json_of(
        "excite",
        tmp_path / "run",
        "-o",
        tmp_path / "next.csv",
        "--seconds",
        1,
        "--speed",
        10,
        "--torque",
        2,
    )


@pytest.mark.parametrize("name", ["calibrate", "replay", "diagnose"])
def test_commands_on_logs_work_beside_it(name, config_file, log):
    assert json_of(name, config_file, log)


def test_what_would_not_apply_it_says_so(config_file, tmp_path):
    assert f"your own code applies it: {WIND}" in command("check", config_file, check=True).stdout
    assert "Use adr serve" in refusal("run", config_file, cwd=tmp_path)


def test_an_unknown_name_points_to_it(make_config):
    with pytest.raises(adr.InputError, match=r"Name your own as custom\.NAME"):
        make_config(task="pendulum", parameters={"wind": {"limits": [0, 1]}})

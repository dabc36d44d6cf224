"""`adr demo`."""

import json

import pytest

from support.mlflow_runs import history
from support.processes import command, refusal

MASS = "link.arm.mass"


def test_the_demo_refuses_a_value_beyond_the_limits_before_it_trains(tmp_path):
    assert "outside the limits" in refusal("demo", "--real", f"{MASS}=3", cwd=tmp_path)
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_the_demo_closes_the_loop(tmp_path):
    result = command("demo", "--real", "link.a*.mass=0.85", "--dir", tmp_path / "run", "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["before"]["policy_steps"] <= report["after"]["policy_steps"]
    assert report["parameters"][MASS]["real"] == 0.85
    assert report["parameters"][MASS]["estimate"]["value"] == pytest.approx(0.85, abs=0.06)
    forecast = report["forecast"]
    assert forecast["success_rate"] == pytest.approx(report["after"]["success_rate"], abs=0.15)
    assert history(tmp_path / "run", f"range/{MASS}/estimate")
    assert (tmp_path / "run/demo.png").read_bytes().startswith(b"\x89PNG")

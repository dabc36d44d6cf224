"""Real Ray, gRPC, PyBullet and MLflow, together."""

import numpy as np
import pytest

import adr

from support import reference
from support.mlflow_runs import history, only_run
from support.processes import command, json_of

MASS = "link.arm.mass"


def centers_have_arrived(status):
    return all(
        parameter.center == parameter.estimate.value
        for parameter in status.parameters.values()
        if parameter.estimate and parameter.estimate.identified
    )


@pytest.mark.slow
def test_train_widen_measure_recenter_stop_and_resume(start, tmp_path):
    run = tmp_path / "run"
    arguments = ("run", "pendulum", "--dir", run, "--listen", "127.0.0.1:0")
    running = start(*arguments, "--workers", 2)
    with adr.connect(running.address) as service:
        running.until(lambda: service.ranges()[MASS].low < 0.45, "the range to widen")
        running.printed("(Workers at work: 2 of 2)")
        assert sum("ray::Worker" in child.cmdline()[0] for child in running.descendants()) == 2
        listening = [
            connection.laddr.ip
            for process in running.descendants()
            for connection in process.net_connections()
            if connection.status == "LISTEN"
        ]
        assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}

        log = reference.write_log(tmp_path / "swing.csv", mass=0.85, friction=0.15, delay=0.02)
        steps_before = service.status().steps
        receipt = json_of("submit", "--server", running.address, "--wait", log)
        assert service.status().steps > steps_before
        assert receipt["parameters"][MASS]["estimate"]["value"] == pytest.approx(0.85, abs=0.03)
        running.until(lambda: centers_have_arrived(service.status()), "the centers to arrive")
        arrival = service.status().steps
        running.until(lambda: service.status().steps > arrival + 200_000, "more training")
    running.interrupt()

    stopped = json_of("status", "--dir", run)
    mass = stopped["parameters"][MASS]
    assert 0.7 < mass["low"] < mass["center"] == mass["estimate"]["value"] < mass["high"]
    assert json_of("evaluate", run)["success_rate"] >= 0.9
    assert "outside the limits" in command("evaluate", run, "--at", f"{MASS}=9").stderr
    centers = history(run, f"range/{MASS}/center")
    assert (centers[0], centers[-1]) == ((0, 0.6), (stopped["steps"], mass["center"]))
    assert only_run(run)[1].data.metrics["throughput/steps_per_second"] > 0

    # Too few steps to learn anything anew, so success shows that the policy was kept.
    seen = np.load(run / "checkpoint.npz")["features/count"]
    resumed = command(*arguments, "--workers", 0, "--steps", stopped["steps"] + 5000)
    assert resumed.returncode == 0, resumed.stderr
    after = json_of("status", "--dir", run)
    assert after["steps"] >= stopped["steps"] + 5000
    assert (after["measurements"], after["parameters"][MASS]["center"]) == (1, mass["center"])
    assert np.load(run / "checkpoint.npz")["features/count"] > seen
    assert json_of("evaluate", run)["success_rate"] >= 0.9
    assert history(run, "version")[-1] == (after["steps"], after["version"])


@pytest.mark.slow
def test_a_real_robot_s_logs_recenter_a_run(start, real_pendulum, hardware, tmp_path):
    running = start("run", real_pendulum, "--dir", "run", "--listen", "127.0.0.1:0", "--workers", 0)
    logs = [hardware / "pendulum" / name for name in ("energy_shaping.csv", "sac.csv")]
    parameters = json_of("submit", "--server", running.address, "--wait", *logs)["parameters"]
    assert 0.78 <= parameters["link.Link_1.mass"]["estimate"]["value"] <= 0.97
    assert 0.12 <= parameters["joint.Joint_1.friction"]["estimate"]["value"] <= 0.26
    with adr.connect(running.address) as service:
        running.until(lambda: centers_have_arrived(service.status()), "the centers to arrive")
        arrival = service.status().steps
        running.until(lambda: service.status().steps > arrival + 200_000, "more training")
        # At any one point, PPO's success comes and goes by some 20 points as it trains on.
        running.until(lambda: service.status().center_success_rate >= 0.95, "success there")
    running.interrupt()
    assert json_of("evaluate", tmp_path / "run")["success_rate"] >= 0.8

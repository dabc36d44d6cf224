import shutil

import numpy as np
import pytest
import yaml

import adr
from adr.core.measurements import LogFiles
from adr.diagnosis.diagnose import diagnose
from adr.robot.program import try_policy
from adr.robot.stand_in import StandIn

from support import browser, reference
from support.mlflow_runs import only_run
from support.paths import FORMATS
from support.processes import command, json_of, refusal, until

KEPT = FORMATS / "1/run"
MARKUP = "<img src=x onerror=alert(1)>'\"&amp;<b id=intruder>"
LAYOUT = """
const page = document.documentElement;
const texts = [...document.querySelectorAll("body *")].filter((each) => each.innerText);
return {
  overflow: page.scrollWidth - page.clientWidth,
  width: window.innerWidth,
  smallest: Math.min(...texts.map((each) => parseFloat(getComputedStyle(each).fontSize))),
  narrowest: Math.min(...[...document.querySelectorAll(".plot")].map((each) => each.clientWidth)),
};
"""


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(KEPT, tmp_path / "run")


def succeeded(*arguments):
    result = command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def opened(chromium, page):
    """Return the headings of a page that is sound on a laptop and on a phone."""
    for width in (1366, 360):
        assert browser.show(chromium, page, width) == {page.as_uri()}
        assert chromium.get_log("browser") == []
        layout = chromium.execute_script(LAYOUT)
        assert (layout["overflow"], layout["width"]) == (0, width)
        assert layout["smallest"] >= 12
        assert layout["narrowest"] >= 250
    return [each.text for each in chromium.find_elements("css selector", "h2")]


def test_a_diagnosis_opens_offline_moves_and_keeps_markup_as_text(chromium, tmp_path, write_config):
    name = MARKUP.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")
    urdf = adr.load_config("pendulum").simulation.urdf.content.decode()
    (tmp_path / "robot.urdf").write_text(urdf.replace('"hinge"', f'"{name}"'))
    columns = {f"hinge.{each}": f"{MARKUP}.{each}" for each in ("command", "position")}
    config = write_config(name=MARKUP, robot={"urdf": "robot.urdf"}, columns=columns)
    log = reference.write_log(tmp_path / f"{MARKUP}.csv", friction=0.2)
    succeeded("diagnose", config, log, "--report", page := tmp_path / "report.html")

    assert opened(chromium, page) == ["Findings", f"Motion in {MARKUP}.csv", "Checks"]
    assert chromium.title == f"Diagnosis of {MARKUP}"
    assert chromium.find_element("css selector", ".finding h3").text == f"1. friction, at {MARKUP}"
    assert chromium.find_elements("css selector", "img, #intruder") == []
    change = yaml.safe_load(chromium.find_element("css selector", ".finding pre").text)
    assert change["parameters"][f"joint.{MARKUP}.friction"]["nominal"] == pytest.approx(0.2, 0.1)
    assert chromium.find_element("css selector", ".mark").text == "they part"

    def figures():
        return [
            each.get_attribute("innerHTML")
            for each in chromium.find_elements("css selector", ".animation svg")
        ]

    first = figures()
    until(lambda: (now := figures()) != first and now[0] != now[1], "the two to move, and apart")


def test_a_run_s_report_adds_its_ranges_measurements_and_forecast(chromium, run):
    succeeded("report", run)
    headings = opened(chromium, run / "report.html")
    assert (headings[0], headings[-3:]) == ("Findings", ["Forecast", "Ranges", "Measurements"])
    status = json_of("status", "--dir", run)
    assert len(chromium.find_elements("css selector", "#ranges .chart")) == 2 * len(
        status["parameters"]
    )
    assert len(chromium.find_elements("css selector", ".measurement")) == status["measurements"]


def test_a_report_needs_a_run_and_overwrites_none_of_it(run, tmp_path):
    assert "FILE.html" in refusal("report", run, "-o", run / "adr.db")
    assert str(tmp_path) in refusal("report", tmp_path)


@pytest.mark.parametrize(
    ("fault", "blamed"), [({"noise": 0.3}, "sensors"), ({"mass": 1.9, "friction": 0.4}, "dynamics")]
)
def test_a_run_s_policy_tells_whether_sensors_or_dynamics_harm_it(run, tmp_path, fault, blamed):
    centers = json_of("status", "--dir", run)["parameters"]
    robot = {
        n.rpartition(".")[2]: each["center"] for n, each in centers.items() if "noise" not in n
    }
    log = reference.write_log(tmp_path / "log.csv", seconds=10, **robot | fault)
    check = json_of("diagnose", run, log)["checks"][3]
    assert f"The {blamed} harm the policy." in check["verdict"]
    recorded, simulated = (row["Value"] for row in check["evidence"][-2:])
    assert recorded > 2 * simulated or blamed == "dynamics"


def test_putting_the_robot_back_between_rollouts_is_no_fault_of_its_encoder(run, tmp_path):
    config, outbox = adr.load_config("pendulum"), adr.Outbox(tmp_path / "outbox")
    with adr.Controller(adr.load_config(run / "config.yaml"), directory=run) as controller:
        try_policy(StandIn(config, {}, seed=0), controller.policy(), 4, outbox, logged=True)
    with adr.Controller(config, directory=tmp_path / "other") as controller:
        outbox.send(controller)
    (log,) = (tmp_path / "other/logs").iterdir()
    found = diagnose(config, LogFiles.read(log), adr.Controller(config).ranges())
    assert found.real["sensor.hinge.dropout"] < 0.005


@pytest.mark.slow
def test_wider_ranges_are_recommended_for_a_robot_just_beyond_them(write_config, tmp_path):
    delay = {"limits": [0, 0.2], "range": [0, 0.075]}
    config = write_config(task="pendulum", parameters={"actuator.hinge.delay": delay})
    log = reference.write_log(tmp_path / "late.csv", delay=0.14)
    width = json_of("diagnose", config, log, "--width")["checks"][6]
    rates = {row["Ranges"]: row["Success"] for row in width["evidence"]}
    assert rates["doubled"] > rates["halved"] + 0.2
    assert "doubled" in width["verdict"]


@pytest.mark.slow
def test_a_service_diagnoses_each_held_log_into_mlflow(start, tmp_path):
    running = start(
        "serve", "pendulum", "--dir", run := tmp_path / "run", "--listen", "127.0.0.1:0"
    )
    good, heavy = (reference.write_log(tmp_path / f"{mass}.csv", mass=mass) for mass in (0.6, 2.0))
    still = tmp_path / "still.csv"
    rows = np.c_[np.arange(800) / 200, np.arange(800) % 2, np.zeros(800)]
    np.savetxt(still, rows, delimiter=",", header="time,hinge.command,hinge.position", comments="")
    with adr.connect(running.address) as service:
        ids = [service.submit_logs([log], id=f"../{log.stem}").id for log in (good, heavy, still)]
        assert [service.wait(id).state for id in ids] == ["applied", "held", "held"]
    running.until(lambda: running.output.count("and diagnosed in") == 2, "two reports")
    running.interrupt()
    client, tracked = only_run(run)
    artifacts = sorted(each.path for each in client.list_artifacts(tracked.info.run_id, "reports"))
    first, second = ((run / each).read_text() for each in artifacts)
    assert "1. inertia" in first
    assert "cannot be diagnosed" in second

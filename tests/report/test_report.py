import shutil

import numpy as np
import pytest
import yaml

import adr

from support import browser, reference
from support.mlflow_runs import only_run
from support.paths import FORMATS
from support.processes import command, json_of, refusal, until

RELEASED_RUN = FORMATS / "1/run"
MARKUP = "<img src=x onerror=alert(1)>'\"&amp;<b id=intruder>"
LAYOUT = """
const page = document.documentElement;
const texts = [...document.querySelectorAll("body *")].filter((node) => node.innerText);
return {
  overflow: page.scrollWidth - page.clientWidth,
  width: window.innerWidth,
  smallest: Math.min(...texts.map((node) => parseFloat(getComputedStyle(node).fontSize))),
  narrowest: Math.min(...[...document.querySelectorAll(".plot")].map((node) => node.clientWidth)),
};
"""


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as driver:
        yield driver


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RELEASED_RUN, tmp_path / "run")


def run_ok(*arguments):
    result = command(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def open_page(chromium, page):
    """Check a page's layout on a laptop and on a phone, and return its headings."""
    for width in (1366, 360):
        assert browser.show(chromium, page, width) == {page.as_uri()}
        assert chromium.get_log("browser") == []
        layout = chromium.execute_script(LAYOUT)
        assert (layout["overflow"], layout["width"]) == (0, width)
        assert layout["smallest"] >= 12
        assert layout["narrowest"] >= 250
    return [heading.text for heading in chromium.find_elements("css selector", "h2")]


def test_a_diagnosis_opens_offline_moves_and_keeps_markup_as_text(chromium, tmp_path, write_config):
    name = MARKUP.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")
    urdf = adr.load_config("pendulum").simulation.file.content.decode()
    (tmp_path / "robot.urdf").write_text(urdf.replace('"hinge"', f'"{name}"'))
    columns = {f"hinge.{signal}": f"{MARKUP}.{signal}" for signal in ("command", "position")}
    config = write_config(name=MARKUP, robot={"urdf": "robot.urdf"}, columns=columns)
    log = reference.write_log(tmp_path / f"{MARKUP}.csv", friction=0.2)
    run_ok("diagnose", config, log, "--report", page := tmp_path / "report.html")

    assert open_page(chromium, page) == ["Findings", f"Motion in {MARKUP}.csv", "Checks"]
    assert chromium.title == f"Diagnosis of {MARKUP}"
    assert chromium.find_element("css selector", ".finding h3").text == f"1. friction, at {MARKUP}"
    assert chromium.find_elements("css selector", "img, #intruder") == []
    change = yaml.safe_load(chromium.find_element("css selector", ".finding pre").text)
    assert change["parameters"][f"joint.{MARKUP}.friction"]["nominal"] == pytest.approx(0.2, 0.1)
    assert chromium.find_element("css selector", ".mark").text == "they part"

    def figures():
        return [
            svg.get_attribute("innerHTML")
            for svg in chromium.find_elements("css selector", ".animation svg")
        ]

    first = figures()
    until(lambda: (now := figures()) != first and now[0] != now[1], "the two to move, and apart")


@pytest.mark.slow
def test_a_run_s_report_adds_its_ranges_measurements_and_forecast(chromium, run):
    run_ok("report", run)
    headings = open_page(chromium, run / "report.html")
    assert (headings[0], headings[-3:]) == ("Findings", ["Forecast", "Ranges", "Measurements"])
    status = json_of("status", "--dir", run)
    assert len(chromium.find_elements("css selector", "#ranges .chart")) == 2 * len(
        status["parameters"]
    )
    assert len(chromium.find_elements("css selector", ".measurement")) == status["measurements"]


def test_a_report_needs_a_run_and_overwrites_none_of_it(run, tmp_path):
    assert "FILE.html" in refusal("report", run, "-o", run / "adr.db")
    assert str(tmp_path) in refusal("report", tmp_path)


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
    artifacts = sorted(
        artifact.path for artifact in client.list_artifacts(tracked.info.run_id, "reports")
    )
    first, second = ((run / path).read_text() for path in artifacts)
    assert "1. inertia" in first
    assert "cannot be diagnosed" in second

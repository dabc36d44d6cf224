"""The commands as a user runs them: help, bad input, and talking to a service."""

import io
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

import adr
from adr.cli.terminal.status import panel
from adr.tasks import pendulum

from support import reference
from support.processes import command, json_of, refusal

MASS = "link.arm.mass"


def test_help_lists_the_commands_and_imports_nothing_heavy():
    script = Path(sys.executable).with_name("adr")
    result = subprocess.run(
        [sys.executable, "-X", "importtime", script, "--help"], capture_output=True, text=True
    )
    assert result.stdout == command("--help").stdout
    for name in ("run", "serve", "submit", "status", "ui", "evaluate", "calibrate", "replay"):
        assert f"\n  {name} " in result.stdout
    imported = set(re.findall(r"\| +(\S+)$", result.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"numpy", "grpc", "pydantic", "gymnasium"}


def test_a_bar_shows_the_range_within_its_limits(make_config):
    parameters = {"[wind]": {"limits": [0, 10], "range": [2, 6], "nominal": 3}}
    status = adr.Controller(make_config(parameters=parameters)).status()
    console = Console(file=io.StringIO(), width=100)
    console.print(panel(status))
    [line] = [line for line in console.file.getvalue().splitlines() if "[wind]" in line]
    bar = re.search("[─━●]+", line)[0]
    marks = [bar.index("━"), bar.index("●"), bar.rindex("━")]
    assert [10 * mark / (len(bar) - 1) for mark in marks] == pytest.approx([2, 3, 6], abs=0.15)


def test_calibrate_writes_a_config_that_replays_better_from_any_folder(write_config, tmp_path):
    (tmp_path / "robot.urdf").write_bytes(pendulum.URDF.read_bytes())
    parameters = {MASS: {"limits": [0.3, 1], "range": [0.5, 0.7]}}
    config = write_config(
        robot={"urdf": "robot.urdf"}, parameters=parameters, columns={"q": "hinge.position"}
    )
    log = reference.write_log(tmp_path / "swing.csv", 3, mass=0.8)
    log.write_text(log.read_text().replace("hinge.position", "q").replace("hinge.command", "u"))
    (tmp_path / "out").mkdir()
    output, column = tmp_path / "out/fitted.yaml", ("--column", "u=hinge.command")

    fit = json_of("calibrate", config, log, "-o", output, "--plot", tmp_path / "fit.png", *column)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert fit["parameters"][MASS]["estimate"]["value"] == pytest.approx(0.8, abs=0.01)
    assert fit["parameters"][MASS]["estimate"].keys() == {
        "value",
        "low",
        "high",
        "spread",
        "identified",
        "at_limit",
        "is_lower_bound",
    }
    before, after = (
        json_of("replay", path, log, *column)["position_rmse"] for path in (config, output)
    )
    assert (before, after) == pytest.approx(
        (fit["position_rmse_before"], fit["position_rmse"]), rel=1e-3
    )
    assert after < before / 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run bad.yaml", "bad.yaml: parameters.link.arm.mass.limits: the ends cross"),
        ("run free.yaml", "adr run needs a task"),
        ("run pendulum --listen nowhere", "Write HOST:PORT"),
        ("run pendulum --workers 0 --ray-address 127.0.0.1:1", "cannot go with --ray-address"),
        ("replay free.yaml log.csv", "needs a robot"),
        ("replay pendulum gone.csv", "gone.csv: no such file"),
        ("replay pendulum log.csv --window 0", "a window must last"),
        ("replay pendulum log.csv --column angle", "write HEADER=CHANNEL"),
        ("calibrate pendulum log.csv -o gone/fitted.yaml", "in a folder that exists"),
        ("calibrate pendulum log.csv -o log.csv", "would overwrite one of the inputs"),
        ("submit", "give either logs, or --value"),
        ("submit --value mass=1", "with its standard error"),
        ("submit --value mass=heavy --stderr 1", '"heavy" is not a number'),
        ("submit --successes 3", "both --successes K and --episodes N"),
        ("submit --successes 3 --episodes 2", "not 3 of 2"),
        ("excite pendulum --torque 1", "hinge needs a speed limit"),
        ("excite pendulum --speed elbow=1", 'no joint "elbow"'),
        ("excite pendulum --speed 5 --torque 1 --position 1:2", "not within its position limits"),
        ("excite pendulum --speed 1 --torque 1 --start 2", "even with next to no command"),
        ("measurements --dir .", "not a run directory"),
        ("status --dir .", "not a run directory"),
        ("evaluate .", "not a run directory"),
        ("ui .", "not a run directory"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(write_config, tmp_path, arguments, message):
    write_config("bad.yaml", task="pendulum", parameters={MASS: {"limits": [1, 0.3]}})
    write_config("free.yaml", parameters={"wind": {"limits": [0, 1]}})
    reference.write_log(tmp_path / "log.csv", 1)
    before = set(tmp_path.iterdir())
    assert message in refusal(*arguments.split(), cwd=tmp_path)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.slow
def test_a_service_refuses_what_is_wrong_and_loses_nothing_even_when_killed(start, tmp_path):
    run, serve = tmp_path / "runs/pendulum", ("serve", "pendulum", "--listen", "127.0.0.1:0")
    service = start(*serve)
    submit = ("submit", "--server", service.address)
    weigh = (*submit, "--value", f"{MASS}=0.8", "--stderr", "0.01")
    assert [json_of(*weigh)["duplicate"] for _ in range(2)] == [False, True]
    (tmp_path / "rest.csv").write_text(
        "time,hinge.command,hinge.position\n" + "".join(f"{step / 100},0,0\n" for step in range(60))
    )
    held = command(*submit, "--wait", tmp_path / "rest.csv")
    assert (held.returncode, "determine no parameter" in held.stdout) == (3, True)
    before = json_of("status", "--server", service.address)
    assert (before["measurements"], before["parameters"][MASS]["center"]) == (2, 0.8)

    (tmp_path / "short.csv").write_text("time,hinge.command\n0,0\n")
    assert "no column with values for hinge.position" in refusal(*submit, tmp_path / "short.csv")
    assert "not a finite number" in refusal(*submit, "--value", f"{MASS}=nan", "--stderr", "1")
    assert "outside the limits" in refusal(*submit, "--value", f"{MASS}=80", "--stderr", "1")
    assert "in use by another controller" in refusal(*serve, cwd=tmp_path)
    clash = refusal("serve", "pendulum", "--dir", tmp_path / "other", "--listen", service.address)
    assert f"cannot listen on {service.address}: address already in use" in clash
    assert not (tmp_path / "other").exists()
    assert "has no policy yet" in refusal("evaluate", run)
    assert json_of("status", "--server", service.address) == before
    assert (
        f"{MASS}         0.7804 to 0.8196, center 0.8, estimate 0.8"
        in command("status", "--dir", run).stdout
    )

    service.kill()
    assert json_of("status", "--dir", run) == before
    resumed = start(*serve)
    assert json_of("status", "--server", resumed.address) == before
    resumed.interrupt()
    assert "\x1b" not in resumed.output


@pytest.mark.slow
def test_steering_a_service_and_reading_its_history(start, write_config, tmp_path):
    config = write_config(parameters={"wind": {"limits": [-1, 1]}, "fog": {"limits": [0, 1]}})
    service = start("serve", config, "--dir", "run", "--listen", "127.0.0.1:0")
    server = ("--server", service.address)
    with adr.connect(service.address) as trainer:
        batch = trainer.assign_arrays(400)
        trainer.report_arrays(batch.ids, [True] * 400, [5] * 400)
    assert "100% of" in command("status", *server, "--parameter", "fog").stdout
    commands = ["pin wind --low -0.5 --high 0.25", "unpin wind", "freeze", "rollback 1", "unfreeze"]
    assert [command(*line.split(), *server).stdout for line in commands] == [
        "Version 3: pinned wind at -0.5 to 0.25.\n",
        "Version 4: unpinned wind.\n",
        "Version 5: froze adaptation.\n",
        "Version 6: rolled back to version 1.\n",
        "Version 7: unfroze adaptation.\n",
    ]
    assert "too little evidence" in command("status", *server).stdout
    history = json_of("history", *server)
    assert history == json_of("history", "--dir", tmp_path / "run")
    assert history["versions"][2]["parameters"]["wind"] == {"low": -0.5, "high": 0.25, "center": 0}
    fog = command("history", *server, "--parameter", "fog", "--after", 1).stdout
    assert (re.findall(r"Version (\d)", fog), "wind" in fog) == (["2", "6"], False)
    assert "widened fog high from 0.52 to 1" in fog
    assert 'Did you mean "fog"' in refusal("history", *server, "--parameter", "frog")


@pytest.mark.slow
def test_a_task_beside_its_config_is_copied_to_the_run_and_its_nan_spoils_nothing(
    write_config, tmp_path
):
    (tmp_path / "project").mkdir()
    module = tmp_path / "project/mine.py"
    module.write_text("from adr.tasks.pendulum import Pendulum\nclass Mine(Pendulum):\n    pass\n")
    config = write_config("project/mine.yaml", task="mine:Mine", robot={"urdf": str(pendulum.URDF)})
    options = ("--dir", tmp_path / "run", "--workers", 0, "--listen", "127.0.0.1:0")
    arguments = ("run", config, *options)
    assert command(*arguments, "--steps", 1).returncode == 0
    scored = json_of("evaluate", tmp_path / "run", "--episodes", 5)
    assert scored["episodes"] == 5
    assert scored["low"] <= scored["success_rate"] < scored["high"]

    policy = (tmp_path / "run/checkpoint.npz").read_bytes()
    module.write_text(
        module.read_text().replace("pass", "reward = lambda _, j, a: a[:, 0] * 1e999")
    )
    assert "reward() returned a number that is not finite" in refusal(*arguments)
    assert (tmp_path / "run/checkpoint.npz").read_bytes() == policy


@pytest.mark.slow
def test_a_ray_address_where_nothing_listens(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        arguments = ("run", "pendulum", "--listen", "127.0.0.1:0", "--ray-address", address)
        assert f"no Ray cluster answers at {address}" in refusal(*arguments, cwd=tmp_path)


def test_a_name_that_the_locale_cannot_print_is_escaped(make_config, tmp_path):
    adr.Controller(make_config(name="zoë", task="pendulum"), directory=tmp_path / "run").close()
    result = command("status", "--dir", tmp_path / "run", env={"PYTHONIOENCODING": "ascii"})
    assert r"zo\xeb" in result.stdout, result.stderr

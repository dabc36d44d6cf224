"""Real arms and legs, from `adr init` to the error on motion that the fit has not seen.

python benchmarks/arms.py FOLDER [ROBOT...]

It needs ADR_HARDWARE_LOGS. The configs stay in FOLDER.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

DATA = Path(os.environ["ADR_HARDWARE_LOGS"])
GO2_SPLIT = 16  # s


@dataclass(frozen=True)
class Case:
    """All that a user adds to the config of `adr init`, and the logs."""

    model: Path
    columns: dict[str, str]
    fitted: list[Path]
    scored: dict[str, list[Path]]
    options: tuple[str, ...] = ()
    gains: dict[str, float] = field(default_factory=dict)
    unscored_joint: str = ""
    error: str = "position_rmse"


def lwr4(_: Path) -> Case:
    logs = [[DATA / f"lwr4/measurements_{number}.npz"] for number in (3, 1)]
    columns = {"positions": "*.position", "torques": "*.command"}
    model = DATA / "lwr4/kuka_lwr4.urdf"
    return Case(model, columns, logs[0], {"measurements_1": logs[1]}, error="torque_rmse")


def so101(_: Path) -> Case:
    names = ("multisine", "lissajous_pattern", "random_waypoints")
    logs = {name: sorted((DATA / "so101" / name).glob("*.csv")) for name in names}
    columns = {
        "timestamp": "time [us]",
        "control.csv:positions": "*.command",
        "state_motor.csv:positions": "*.position",
    }
    model = DATA / "so101/so101.xml"
    return Case(model, columns, logs.pop("multisine"), logs, unscored_joint="gripper")


def go2(folder: Path) -> Case:
    log = np.load(DATA / "go2/stand.npz")
    is_early = log["time"] < log["time"][0] + GO2_SPLIT
    for name, rows in (("early", is_early), ("late", ~is_early)):
        np.savez(folder / name, **{key: log[key][rows] for key in log})
    columns = {"dof_pos": "*.position", "des_dof_pos": "*.command"}
    logs = [folder / "early.npz"], {"the rest": [folder / "late.npz"]}
    options = ("--base", "fixed", "--control", "position")
    return Case(DATA / "go2/go2.xml", columns, *logs, options, {"kp": 20, "kd": 1.5})


def adr(*arguments: object) -> dict:
    command = [sys.executable, "-m", "adr", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def write_config(case: Case, path: Path) -> None:
    path.unlink(missing_ok=True)
    init = [sys.executable, "-m", "adr", "init", case.model, "-o", path, *case.options]
    subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
    config = yaml.safe_load(path.read_text()) | {"columns": case.columns}
    gains = tuple(f".{name}" for name in case.gains)
    entries = {key: entry for key, entry in config["parameters"].items() if not key.endswith(gains)}
    known = {f"actuator.*.{name}": {"nominal": gain} for name, gain in case.gains.items()}
    path.write_text(yaml.safe_dump(config | {"parameters": entries | known}, sort_keys=False))


def error_of(case: Case, config: Path, logs: list[Path]) -> float:
    joints = adr("replay", config, *logs)["joints"]
    errors = [each[case.error] for name, each in joints.items() if name != case.unscored_joint]
    return float(np.sqrt(np.mean(np.square(errors))))


def report(name: str, folder: Path) -> str:
    case, config, fitted = CASES[name](folder), folder / f"{name}.yaml", folder / f"{name}-fit.yaml"
    write_config(case, config)
    start = time.monotonic()
    fit = adr("calibrate", config, *case.fitted, "-o", fitted)
    lines = [f"{name}: fitted in {time.monotonic() - start:.0f} s, held: {fit['held']}"]
    for motion, logs in case.scored.items():
        before, after = (error_of(case, each, logs) for each in (config, fitted))
        lines.append(f"  {motion}: {case.error} {before:.4g} before, {after:.4g} after")
    return "\n".join(lines)


CASES = {"lwr4": lwr4, "so101": so101, "go2": go2}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for robot in sys.argv[2:] or CASES:
        print(report(robot, Path(sys.argv[1])), flush=True)

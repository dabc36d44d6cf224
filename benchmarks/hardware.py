"""Fits to real robots' logs, scored on logs that they have not seen.

ADR_HARDWARE_LOGS=FOLDER python benchmarks/hardware.py
"""

import math
import os
import tempfile
import time
from pathlib import Path

import yaml

import adr
from adr.config import Config, write_fitted_config
from adr.core.measurements import LogFiles
from adr.core.process import cores
from adr.sysid.identification import calibrate, replay_error

DATA = Path(os.environ["ADR_HARDWARE_LOGS"])
EXAMPLES = Path(__file__).resolve().parents[1] / "examples/hardware"
GAINS = (100, 200, 800)


def example(name: str, urdf: Path | None = None, without: str = "") -> Config:
    document = yaml.safe_load((EXAMPLES / name).read_text())
    document["parameters"].pop(without, None)
    if urdf:
        document["robot"]["urdf"] = str(urdf)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(yaml.safe_dump(document, sort_keys=False))
        return adr.load_config(Path(folder, name))


def fitted(config: Config, logs: list[Path]) -> Config:
    result = calibrate(config, LogFiles.read(logs), cores=cores())
    if result.fault:
        print(f"Held: {result.fault}")
    with tempfile.TemporaryDirectory() as folder:
        write_fitted_config(config, result.values, Path(folder, "fitted.yaml"))
        return adr.load_config(Path(folder, "fitted.yaml"))


def mrad(config: Config, *logs: Path) -> float:
    return 1000 * replay_error(config, LogFiles.read(logs))


def double_pendulum() -> None:
    folder = DATA / "double-pendulum"
    config, began = example("double_pendulum.yaml", folder / "double_pendulum.urdf"), time.time()
    names = ("sine_00", "sine_01", "sine_04", "drop_1")
    after = fitted(config, [folder / f"{name}.csv" for name in names])
    print(f"The double pendulum's fit took {time.time() - began:.0f} s.")
    for name in ("sine_02", "drop_2"):
        errors = (mrad(model, folder / f"{name}.csv") for model in (config, after))
        print("{}: {:.0f} mrad with the URDF, {:.0f} fitted".format(name, *errors))


def servo() -> None:
    logs = {gain: sorted(DATA.glob(f"servo/kp{gain}_*.json")) for gain in GAINS}
    for unseen in GAINS:
        seen = [log for gain in GAINS if gain != unseen for log in logs[gain]]
        plain, loaded = (
            mrad(
                fitted(example("servo.yaml", EXAMPLES / "servo.urdf", without), seen), *logs[unseen]
            )
            for without in ("joint.horn.load_friction", "")
        )
        change = loaded / plain - 1
        print(f"kp {unseen}: {plain:.0f} mrad, {loaded:.0f} with load friction ({change:.0%})")


def sensors() -> None:
    imu = calibrate(example("imu.yaml"), LogFiles.read(DATA / "imu/sensor_data.csv")).sensors
    for sensor, unit, size in (("gyro", "deg/s", math.radians(1)), ("accelerometer", "g", 9.80665)):
        noise = (f"{imu[f'sensor.{sensor}_{axis}.noise'].value / size:.3g}" for axis in "xyz")
        print(f"{sensor} noise: {', '.join(noise)} {unit}")
    config = example("double_pendulum.yaml", DATA / "double-pendulum/double_pendulum.urdf")
    still = calibrate(config, LogFiles.read(DATA / "double-pendulum/still.csv")).sensors
    print(*(f"{name}: {statistic.value:.3g}" for name, statistic in still.items()), sep="\n")


if __name__ == "__main__":
    double_pendulum()
    servo()
    sensors()

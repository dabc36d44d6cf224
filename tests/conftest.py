import os
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

import adr

from support.paths import CHECKOUT
from support.processes import Running
from support.servers import program

# For the MLflow client that tests open themselves. It reads this on import.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def write_config(tmp_path):
    def write(name="config.yaml", **document):
        path = tmp_path / name
        path.write_text(yaml.safe_dump(document, sort_keys=False))
        return path

    return write


@pytest.fixture
def make_config(write_config):
    return lambda **document: adr.load_config(write_config(**document))


@pytest.fixture(scope="session")
def hardware():
    if "ADR_HARDWARE_LOGS" not in os.environ:
        pytest.skip("set ADR_HARDWARE_LOGS to the folder of hardware recordings")
    return Path(os.environ["ADR_HARDWARE_LOGS"])


@pytest.fixture
def real_pendulum(hardware, write_config):
    """The config file of the recorded pendulum, on its URDF as it was published."""
    return write_config(
        "real.yaml",
        task="pendulum",
        robot={"urdf": str(hardware / "pendulum/pendulum.urdf")},
        parameters={
            "link.Link_1.mass": {"limits": [0.2, 2.0]},
            "joint.Joint_1.friction": {"limits": [0, 0.4]},
            "joint.Joint_1.damping": {"limits": [0, 0.2]},
            "joint.Joint_1.armature": {"limits": [0, 0.08]},
        },
    )


@pytest.fixture
def start(tmp_path):
    """Starts `adr` commands that run until stopped, and ends what is left of them."""
    started = []

    def start(*arguments, env=None):
        started.append(Running(arguments, tmp_path, tmp_path / f"output-{len(started)}.txt", env))
        return started[-1]

    yield start
    for running in started:
        running.kill()


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    """The folder that deploy/make-secrets.sh makes."""
    program("openssl")
    folder = tmp_path_factory.mktemp("deploy") / "secrets"
    subprocess.run(
        ["sh", CHECKOUT / "deploy/make-secrets.sh", folder, "adr.lab", "10.1.2.3"], check=True
    )
    return folder

"""The adapters against the real packages, each in its own environment with the slim client."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import adr
from adr.service.grpc.server import serve_grpc

from support import bench
from support.paths import CHECKOUT, FORMATS
from support.processes import command, json_of
from support.servers import quiet_ray

pytestmark = pytest.mark.slow

EXAMPLES = CHECKOUT / "examples"
SCRIPTS = Path(__file__).with_name("stacks")
WIND = {"custom.wind": {"limits": [0, 1], "range": [0, 1]}}


@pytest.fixture
def run_in(tmp_path):
    def run_in(stack, *arguments, program="python"):
        path = Path(os.environ.get("ADR_STACKS", CHECKOUT), f".venv-{stack}/bin/{program}")
        if not path.exists():
            pytest.skip("make test-all installs it")
        env = quiet_ray(tmp_path) | {
            "ADR_COMMAND": str(Path(sys.executable).with_name("adr")),
            "PYTHONPATH": str(CHECKOUT / "tests"),
            "WARP_CACHE_PATH": str(path.parent.with_name("warp")),
            "WANDB_MODE": "disabled",
            "MUJOCO_GL": "disable",
            "OMP_NUM_THREADS": "1",
        }
        command = list(map(str, [path, *arguments]))
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
        return result.stdout

    return run_in


def served(make_config, parameters, run):
    """Return the status after a program has used a service."""
    config = make_config(parameters=parameters | WIND, adaptation={"strategy": "fixed"})
    with adr.Controller(config) as controller, serve_grpc(controller, "127.0.0.1:0") as address:
        run(address)
        return controller.status()


def test_mjlab_moves_as_drawn_and_counts_whole_episodes(run_in, make_config):
    faults = {
        "sensor.slide.noise": 0.1,
        "sensor.spin.velocity_noise": 0.5,
        "sensor.ball_x.bias": 0.2,
    }
    parameters = bench.parameters(bench.FIELDS | bench.DELAYS)
    parameters |= {name: {"limits": [0, 1], "range": [size, size]} for name, size in faults.items()}
    status = served(
        make_config, parameters, lambda at: run_in("mjlab", SCRIPTS / "in_mjlab.py", at)
    )
    assert (status.episodes, status.success_rate) == (18, 1)
    assert status.mean_return == pytest.approx(0.31)


def test_mjx_moves_as_drawn_and_counts_each_episode_of_a_draw(run_in, make_config):
    parameters = bench.parameters(bench.FIELDS | bench.WORLD)
    status = served(make_config, parameters, lambda at: run_in("mjx", SCRIPTS / "in_mjx.py", at))
    assert status.episodes == 12


def test_the_go1_trains_in_mjlab_and_takes_the_exported_ranges(run_in, tmp_path):
    shutil.copytree(EXAMPLES / "go1", tmp_path, dirs_exist_ok=True)
    run_in("mjlab", "go1", "--output-dir", "scene", program="export-scene")
    with adr.Controller(
        adr.load_config(tmp_path / "go1.yaml"), directory=tmp_path / "runs/go1"
    ) as run:
        run.submit_value("link.robot/trunk.payload", 4, stderr=0.01)
    command("export", tmp_path / "runs/go1", "--only", "ranges", "-o", tmp_path, check=True)
    options = ["--gpu-ids", "None", "--env.scene.num-envs", 8, "--agent.logger", "tensorboard"]
    run_in("mjlab", SCRIPTS / "in_go1.py", "Go1-Adr", *options, "--agent.max-iterations", 3)
    assert json_of("status", "--dir", tmp_path / "runs/go1")["episodes"] > 0


def test_the_playground_example(run_in):
    episodes = int(run_in("mjx", EXAMPLES / "playground.py").splitlines()[-1].split()[0])
    assert episodes >= 2 * 16 * 2


def test_the_rllib_example(run_in, tmp_path):
    config = adr.load_config(EXAMPLES / "cartpole.yaml")
    with adr.Controller(config) as controller, serve_grpc(controller, "127.0.0.1:0") as address:
        run_in("mjlab", EXAMPLES / "rllib_cartpole.py", "local", address)
        assert 1700 < controller.status().steps <= 2100


def test_on_python_3_10_and_numpy_1_26_a_trainer_starts_its_service(run_in, tmp_path):
    policy = FORMATS / "policy-1/policy.npz"
    run_in("oldest", SCRIPTS / "in_oldest.py", EXAMPLES / "sb3_hopper.yaml", policy)
    assert json_of("status", "--dir", tmp_path / "runs/sb3_hopper")["episodes"] == 30
    assert not (tmp_path / "runs/sb3_hopper/address").exists()

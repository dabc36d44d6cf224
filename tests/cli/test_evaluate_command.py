"""`adr evaluate`, on policies that are trained for it."""

import numpy as np
import pytest
from PIL import Image

from support.paths import CHECKOUT
from support.processes import command, json_of, refusal

EXAMPLE = CHECKOUT / "examples/hold.yaml"


def train(source, directory, steps):
    options = ("--dir", directory, "--workers", 0, "--listen", "127.0.0.1:0", "--steps", steps)
    assert command("run", source, *options).returncode == 0
    return directory


@pytest.mark.slow
def test_a_policy_is_scored_in_both_engines_swept_and_animated(tmp_path):
    run, gif = train(EXAMPLE, tmp_path / "run", 150_000), tmp_path / "hold.gif"
    scored = json_of(
        "evaluate", run, "--episodes", 32, "--sweep", "link.arm.mass", "--animation", gif
    )
    other = json_of("evaluate", run, "--episodes", 32, "--engine", "mujoco")
    assert (scored["success_rate"] > 0.8, other["engine"]) == (True, "mujoco")
    assert other["success_rate"] == pytest.approx(scored["success_rate"], abs=0.1)

    points = scored["sweep"]["points"]
    assert [point["value"] for point in points] == pytest.approx(np.linspace(0.3, 1, 9))
    heaviest = json_of("evaluate", run, "--episodes", 32, "--at", "link.arm.mass=1")
    assert points[-1] == {
        "value": 1,
        **{key: heaviest[key] for key in points[-1] if key != "value"},
    }
    with Image.open(gif) as animation:
        first = np.array(animation.convert("L"), float)
        animation.seek(animation.n_frames - 1)
        assert (np.abs(np.array(animation.convert("L")) - first) > 30).sum() > 200
    # Effects that it never trained on.
    assert (
        json_of("evaluate", run, "--episodes", 8, "--at", "actuator.*.gain=0.1")["success_rate"]
        == 0
    )
    assert "no effect without world.push" in refusal(
        "evaluate", run, "--at", "world.push_interval=1"
    )
    assert 'Did you mean "link.arm.mass"' in refusal("evaluate", run, "--sweep", "link.arm.mas")
    assert "cannot be written" in refusal("evaluate", run, "--animation", tmp_path / "no/a.gif")


@pytest.mark.slow
def test_mujoco_refuses_a_value_that_it_cannot_model_and_takes_the_neutral_one(
    write_config, tmp_path
):
    parameters = {"link.block.restitution": {"limits": [0, 0.5], "nominal": 0.2}}
    run = train(write_config(task="push", parameters=parameters), tmp_path / "run", 1)
    arguments = ("evaluate", run, "--engine", "mujoco", "--episodes", 2)
    assert "MuJoCo cannot model link.block.restitution" in refusal(*arguments)
    assert json_of(*arguments, "--at", "link.block.restitution=0")["episodes"] == 2

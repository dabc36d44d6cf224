"""A user's own ONNX policy, in place of the built-in one."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.transform import Rotation

import adr
from adr.service.grpc.server import serve_grpc
from adr.tasks import pendulum

from support import reference
from support.processes import json_of, refusal, until

BALANCE = """
import adr

class Balance:
    duration = 2.0

    def __init__(self, robot): ...

    def start(self, rng):
        return adr.Start([3.14159 + rng.uniform(-0.1, 0.1)])

    def reward(self, truth, action):
        return 1.0 * self.on_track(truth)

    def on_track(self, truth):
        return abs(truth.position[:, 0] - 3.14159) < 0.3
"""
MASS = "link.arm.mass"


def write_linear(path, weights, metadata=None, **saving):
    """Write `action = observation @ weights`, for a batch of exactly one."""
    weights = np.array(weights, np.float32)
    nodes = [
        helper.make_node("Reshape", ["observation", "shape"], ["row"]),
        helper.make_node("MatMul", ["row", "weights"], ["action"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size])]
        for name, size in zip(("observation", "action"), weights.shape, strict=True)
    ]
    tensors = {"weights": weights, "shape": np.array([1, -1])}
    constants = [numpy_helper.from_array(array, name) for name, array in tensors.items()]
    model = helper.make_model(helper.make_graph(nodes, "linear", *ends, constants))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **saving)


@pytest.fixture
def balancing(tmp_path, write_config):
    """A PD controller that holds the pendulum up, as long as its mass is below about 0.8 kg."""
    (tmp_path / "balance.py").write_text(BALANCE)
    write_linear(
        tmp_path / "policy.onnx", [[-2], [-8]], save_as_external_data=True, size_threshold=0
    )
    policy = {
        "onnx": "policy.onnx",
        "joints": ["hinge"],
        "observations": ["position", {"term": "velocity", "scale": 0.05}],
        "pose": {"hinge": 3.14159},
        "action_scale": 2,
    }
    robot = {"urdf": str(pendulum.URDF)}
    parameters = {MASS: {"limits": [0.3, 1.5]}}
    return write_config(task="balance:Balance", robot=robot, policy=policy, parameters=parameters)


def test_evaluate_sweeps_and_forecasts_it(balancing):
    result = json_of("evaluate", balancing, "--sweep", MASS, "--episodes", 32)
    rates = [point["success_rate"] for point in result["sweep"]["points"]]
    assert result["success_rate"] == 1
    assert rates[:4] == [1] * 4
    assert rates[-1] < 0.5
    assert 0.2 < result["forecast"]["success_rate"] < 0.9


@pytest.mark.slow
def test_a_service_hands_it_to_robots_forecasts_it_and_sees_a_new_file(balancing, start, tmp_path):
    running = start("serve", balancing, "--dir", "run", "--listen", "127.0.0.1:0")
    visit = ("robot", balancing, "--server", running.address, "--episodes", 4, "--seconds", 0)
    assert json_of(*visit)["successes"] == 4
    with adr.connect(running.address) as service:

        def simulated():
            return getattr(service.status().forecast, "simulated", {}).get("pybullet")

        assert until(simulated, "a forecast") > 0.3
        write_linear(tmp_path / "policy.onnx", [[0.2], [0]])
        assert json_of(*visit)["successes"] == 0
        until(lambda: simulated() < 0.1, "the new policy's forecast")
    running.terminate()
    assert json_of("evaluate", tmp_path / "run", "--no-forecast")["success_rate"] == 0
    assert "policy.npz" in json_of("export", tmp_path / "run")["files"]


def test_diagnosis_scores_it_on_the_robot_as_found(balancing, tmp_path):
    log = reference.write_log(tmp_path / "log.csv", 6, mass=1.3)
    checks = {check["name"]: check for check in json_of("diagnose", balancing, log)["checks"]}
    assert "The dynamics harm the policy" in checks["Sensors or dynamics"]["verdict"]
    assert "Use adr serve" in refusal("run", balancing, cwd=tmp_path)


def test_excite_takes_its_config(balancing, tmp_path):
    limits = ("--position", "-1:1", "--speed", 5, "--torque", 2, "--seconds", 2)
    result = json_of("excite", balancing, "-o", tmp_path / "commands.csv", *limits)
    assert result["parameters"][MASS]["expected_reach"] < result["parameters"][MASS]["reach"] / 2


def walker(make_config, tmp_path, weights, metadata=None, **section):
    """Return the policy as a robot gets it from a service."""
    write_linear(tmp_path / "policy.onnx", weights, metadata)
    config = make_config(task="locomotion", policy={"onnx": "policy.onnx"} | section)
    with adr.Controller(config) as controller, serve_grpc(controller, "127.0.0.1:0") as address:
        return adr.connect(address).policy()


@pytest.fixture(scope="module")
def joints():
    return list(adr.load_config("locomotion").simulation.model.rig.robot.joint_names)


def test_terms_histories_and_actions_mean_what_the_docs_say(make_config, tmp_path, joints):
    own, rng = [joints[4], joints[1]], np.random.default_rng(0)
    weights = rng.normal(size=(3 + 3 + 3 + 2 * 2 + 2 + 3 + 2 * 2, 2))
    observations = [
        "base_velocity",
        {"term": "gyro", "scale": 0.25, "clip": 0.5},
        "gravity",
        {"term": "position", "history": 2},
        "velocity",
        {"term": "goal", "scale": [2, 2, 0.25]},
        {"term": "action", "history": 2},
    ]
    section = {"joints": own, "observations": observations, "pose": {"*": 0.1, own[0]: 0.7}}
    policy = walker(make_config, tmp_path, weights, action_scale={"*": 0.25}, **section)
    pose = np.where(np.arange(len(joints)) == 4, 0.7, 0.1)
    positions, actions = [], [np.zeros(2)] * 2
    for _ in range(3):
        given = {name: rng.normal(size=size) for name, size in policy.inputs.items()}
        positions.append((given["position"] - pose)[[4, 1]])
        gravity = Rotation.from_euler("xyz", given["sensor_attitude"]).inv().apply([0, 0, -1])
        observation = [
            *(given["base_velocity"], 0.25 * given["sensor_gyro"].clip(-0.5, 0.5), gravity),
            *([positions[0], *positions][-2:]),
            *(given["velocity"][[4, 1]], given["goal"] * [2, 2, 0.25], *actions[-2:]),
        ]
        actions.append(np.concatenate(observation) @ weights)
        expected = pose.copy()
        expected[[4, 1]] += 0.25 * actions[-1]
        assert policy.act(**given) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "change", "message"),
    [
        ((6, 2), {}, r"takes 6 observations, and the config gives 5: gyro 3 \+ position 2"),
        ((5, 3), {}, r"3 actions, and policy\.joints has 2"),
        ((5, 2), {"observations": ["gyros"]}, 'no term "gyros". Did you mean "gyro"'),
        ((5, 2), {"observations": [{"term": "gyro", "scal": 1}]}, 'Did you mean "scale"'),
        ((5, 2), {"joints": ["knee"]}, 'has no joint "knee"'),
        ((5, 2), {"action_scale": None}, "go together"),
        ((5, 2), {"onnx": "later.onnx"}, "no such file. Export your policy there"),
        ((5, 2), {"onnx": "config.yaml"}, "not a usable ONNX file"),
    ],
)
def test_mistakes_are_named(shape, change, message, make_config, tmp_path, joints):
    section = {"joints": joints[:2], "observations": ["gyro", "position"], "action_scale": 1}
    with pytest.raises(adr.InputError, match=message):
        walker(make_config, tmp_path, np.ones(shape), **section | change)


def test_an_order_that_the_file_contradicts_is_named(make_config, tmp_path, joints):
    section = {"joints": joints[:2], "observations": ["position"], "action_scale": 1}
    recorded = {"joint_names": ",".join(joints[1::-1])}
    with pytest.raises(adr.InputError, match=f"another order than the file's own: {joints[1]}, "):
        walker(make_config, tmp_path, np.eye(2), recorded, **section)

import json
import shutil
from contextlib import closing
from operator import attrgetter
from pathlib import Path

import mujoco
import numpy as np
import onnx
import pybullet
import pybullet_data
import pytest
import yaml

import adr
from adr.core.measurements import Value
from adr.estimation.fleet import estimate_from, evidence_of
from adr.export.twin import twin_files
from adr.rl.environments import make_environment
from adr.service.mlflow.tracking import metrics
from adr.store import RunDirectory
from adr.tasks import push

from support.exports import (
    OnnxPolicy,
    assert_they_follow,
    packaged,
    run_of_user_task,
    with_random_policy,
)
from support.made_up import train
from support.paths import FORMATS
from support.processes import command, json_of, refusal

RELEASED = FORMATS / "1"
STIFF_MOTOR = """
class Stiff:
    parameters = {"kp": 3.0}
    def __init__(self, robots, joints): pass
    def reset(self, robots, values): pass
    def torque(self, command, joints): return 3 * (command - joints.position)
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    run = shutil.copytree(RELEASED / "run", tmp_path_factory.mktemp("export") / "run")
    return Path(json_of("export", run)["output"])


def test_both_files_give_a_trained_policys_actions_over_a_whole_episode(exported):
    slim = adr.load_policy(exported / "policy.npz")
    exports = [slim, OnnxPolicy((exported / "policy.onnx").read_bytes())]
    assert_they_follow(exports, RunDirectory(exported.parent))
    slim.reset()
    assert_they_follow([slim], RunDirectory(exported.parent))


def test_both_files_say_how_to_use_them(exported):
    policy = adr.load_policy(exported / "policy.npz")
    entries = onnx.load(exported / "policy.onnx").metadata_props
    metadata = {entry.key: json.loads(entry.value) for entry in entries}
    assert (policy.joints, policy.units, policy.control) == (("hinge",), ("rad",), "torque")
    assert (metadata["joints"], metadata["units"], metadata["control"]) == (
        ["hinge"],
        ["rad"],
        "torque",
    )
    assert policy.control_period == metadata["control_period"] == 0.02
    assert policy.inputs == metadata["inputs"] == {"position": 1, "velocity": 1}


def test_the_gains_are_those_that_the_servo_loop_uses(make_config, tmp_path):
    (tmp_path / "stiff.py").write_text(STIFF_MOTOR)
    gains = {"actuator.*.kp": {"nominal": 7}, "actuator.*.kd": {"nominal": 0.5}}
    own = {"urdf": str(push.URDF), "actuator": "stiff:Stiff"}
    cases = [
        ({"task": "cartpole"}, ([0, 0], [0, 0])),
        ({"task": "push", "parameters": gains}, ([7, 7], [0.5, 0.5])),
        ({"task": "push", "robot": own, "parameters": {}}, ([3, 3], [0, 0])),
    ]
    for number, (document, expected) in enumerate(cases):
        config = make_config(**document)
        manifest = packaged(with_random_policy(config, tmp_path / str(number))).manifest
        assert (manifest.kp, manifest.kd) == expected


def test_an_export_spares_a_task_that_was_edited_since(tmp_path, make_config):
    run = run_of_user_task("return q", tmp_path, make_config)
    [source] = tmp_path.glob("*.py")
    assert source.name in json_of("export", run.path, "--only", "twin", "-o", tmp_path)["files"]
    source.write_text(edited := source.read_text() + "# An afternoon's work\n")
    assert source.name in refusal("export", run.path, "--only", "twin", "-o", tmp_path)
    assert source.read_text() == edited


def test_a_twin_says_what_is_fitted(tmp_path):
    config = adr.load_config("pendulum")
    run = with_random_policy(config, tmp_path / "run")
    assert "the twin is nominal" in command("export", run.path, "--only", "twin").stderr
    urdf = written_twin(config, tmp_path / "twin", {"link.arm.mass": 0.8})
    assert "# Fitted: link.arm.mass.\n# Nominal: joint." in urdf.with_suffix(".yaml").read_text()


def test_an_untrained_run_is_refused_and_still_has_ranges(tmp_path):
    run = with_random_policy(adr.load_config("pendulum"), tmp_path / "run")
    run.save_checkpoint(run.load_checkpoint() | {"features/count": np.zeros(())})
    assert "has no policy yet" in refusal("export", run.path)
    run.checkpoint.unlink()
    assert "has no policy yet" in refusal("export", run.path)
    assert not (run.path / "export").exists()
    assert json_of("export", run.path, "--only", "ranges")["files"] == [
        "ranges.yaml",
        "ranges.json",
        "ranges_mjlab.py",
        "ranges_isaaclab.py",
    ]


def test_a_policy_for_other_joints_is_refused(exported):
    message = "is for the joints hinge, and this robot has shoulder, elbow"
    assert message in refusal("export", exported.parent, "--joints", "shoulder,elbow")
    with pytest.raises(adr.InputError, match=message):
        adr.load_policy(exported / "policy.npz", joints=["shoulder", "elbow"])


def test_the_ranges_are_the_statuss_in_both_forms(exported):
    document = json.loads((exported / "ranges.json").read_text())
    assert document == yaml.safe_load((exported / "ranges.yaml").read_text())
    status = json.loads((RELEASED / "status.json").read_text())
    assert document["parameters"].keys() == status["parameters"].keys()
    for name, parameter in document["parameters"].items():
        for key in ("low", "high", "center", "scale", "limits"):
            assert parameter[key] == status["parameters"][name][key]
        released = status["parameters"][name]["estimate"]
        assert parameter["estimate"] == (released and released | {"is_lower_bound": False})


def written_twin(config, folder, values):
    evidence = [evidence_of(Value(name, value, 1e-7)) for name, value in values.items()]
    for name, content in twin_files(config, estimate_from(config.space, *evidence)).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / "twin.urdf"


def in_pybullet(urdf):
    """Return each link's mass, center and principal moments, as the engine itself reads them."""
    client = pybullet.connect(pybullet.DIRECT)
    try:
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE
        body = pybullet.loadURDF(str(urdf), flags=flags, physicsClientId=client)
        names = [pybullet.getBodyInfo(body, client)[0]]
        names += (
            pybullet.getJointInfo(body, joint, client)[12]
            for joint in range(pybullet.getNumJoints(body, client))
        )
        infos = [pybullet.getDynamicsInfo(body, link - 1, client) for link in range(len(names))]
    finally:
        pybullet.disconnect(client)
    return {n.decode(): (i[0], *i[3], *sorted(i[2])) for n, i in zip(names, infos, strict=True)}


def in_mujoco(urdf):
    model = mujoco.MjModel.from_xml_path(str(urdf))
    bodies = map(model.body, range(model.nbody))
    return {b.name: (b.mass[0], *b.ipos, *sorted(b.inertia)) for b in bodies}


@pytest.mark.parametrize("load", [in_pybullet, in_mujoco])
def test_an_engine_loads_the_twin_with_the_fitted_masses_and_inertias(load, make_config, tmp_path):
    values = {"link.pole.mass": 0.3, "link.pole.inertia_scale": 1.2, "link.pole.com_z": -0.25}
    values |= {"link.cart.payload": 0.5}
    limits = {name: {"limits": [-1 if "com" in name else 0.01, 2]} for name in values}
    config = make_config(
        task="cartpole", parameters=limits | {"link.cart.payload": {"limits": [0, 1]}}
    )
    links = load(written_twin(config, tmp_path / "twin", values))
    pole = 1.2 * 0.3 / 0.2 * np.array([0.00002, 0.006, 0.006])
    assert links["pole"] == pytest.approx((0.3, 0, 0, -0.25, *pole), abs=1e-7)
    assert links["cart"] == pytest.approx((1.5, 0, 0, 0, 0.0011, 0.0039, 0.0039), abs=1e-7)


@pytest.mark.parametrize(
    "name", ["kuka_iiwa/model.urdf", "r2d2.urdf", "humanoid/humanoid.urdf", "cartpole.urdf"]
)
def test_the_twin_of_a_urdf_as_it_comes_loads_everywhere(name, make_config, tmp_path):
    config = make_config(robot={"urdf": str(Path(pybullet_data.getDataPath(), name))})
    robot, urdf = config.simulation.file.robot, written_twin(config, tmp_path / "twin", {})
    for links in (in_pybullet(urdf), in_mujoco(urdf)):
        for link in filter(attrgetter("mass"), robot.moving_links):
            assert links[link.name][0] == pytest.approx(link.mass, abs=1e-6)
    again = adr.load_config(urdf.with_suffix(".yaml")).simulation.file.robot
    assert [(j.name, j.limits, j.effort, j.speed) for j in again.movable_joints] == [
        (j.name, j.limits, j.effort, j.speed) for j in robot.movable_joints
    ]


def test_the_twins_of_real_robots_load_everywhere(hardware, make_config, tmp_path):
    for name in ("pendulum/pendulum.urdf", "double-pendulum/double_pendulum.urdf"):
        config = make_config(robot={"urdf": str(hardware / name)})
        urdf = written_twin(config, tmp_path / Path(name).stem, {})
        bullet, other = in_pybullet(urdf), in_mujoco(urdf)
        for link in config.simulation.file.robot.moving_links:
            assert bullet[link.name] == pytest.approx(other[link.name], abs=1e-6)
            assert bullet[link.name][0] == pytest.approx(link.mass)


@pytest.mark.parametrize("task", ["pendulum", "push", "quadruped"])
def test_the_twin_with_its_side_file_has_the_fitted_physics(task, tmp_path):
    config, rng = adr.load_config(task), np.random.default_rng(0)
    values = config.space.from_unit(rng.uniform(0.2, 0.8, len(config.space)))
    written_twin(config, tmp_path, config.space.named(values))
    twin = adr.load_config(tmp_path / "twin.yaml")
    paths = []
    for source, at in ((config, values), (twin, np.empty(0))):
        with closing(make_environment(source, 1)) as environment:
            environment.reset(np.arange(1), at[None], [0])
            action = np.full((1, environment.action_size), 0.3)
            paths.append([environment.step(action).observation for _ in range(5)])
    assert np.array(paths[1]) == pytest.approx(np.array(paths[0]), abs=2e-3)


def test_the_ranges_come_with_their_success(make_config, tmp_path):
    config = make_config(parameters={"a": {"limits": [0, 1]}})
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        train(controller, lambda values: values[:, 0] < 0.7, 40, size=256)
        status = controller.status()
    json_of("export", tmp_path / "run", "--only", "ranges")
    document = json.loads((tmp_path / "run/export/ranges.json").read_text())
    logged = metrics(status)
    for key, metric, truth in (
        ("success", "success_rate", 1),
        ("limits_success", "success_rate_over_limits", 0.7),
    ):
        rate, low, high = document[key].values()
        assert low <= rate <= high
        assert rate == pytest.approx(truth, abs=0.12)
        assert [logged[metric + part] for part in ("", "_low", "_high")] == [rate, low, high]

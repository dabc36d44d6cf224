"""A free object as a robot: its config, its flight, and fits of its impacts."""

import numpy as np
import pybullet
import pytest
from scipy.spatial.transform import Rotation

import adr
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.logs.mapping import ATTITUDE, BASE_POSITION
from adr.preflight.starter_config import write_starter_config
from adr.sysid.identification import calibrate
from adr.sysid.reading import read_motion_logs
from adr.sysid.scores import replay_logs

from support.planted_walker import write_csv
from support.processes import command, json_of

MODELS = {
    "urdf": """<robot name="box"><link name="box">
      <inertial><mass value="0.5"/><inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0"
        iyz="0"/></inertial>
      <collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision>
    </link></robot>""",
    "mjcf": """<mujoco><worldbody><body name="box" pos="0 0 0.1"><freejoint/>
      <geom type="box" size="0.05 0.05 0.05" mass="0.5"/>
    </body></worldbody></mujoco>""",
}
HEADERS = ["episode", "time", *BASE_POSITION, *ATTITUDE]
PARAMETERS = {
    "link.box.friction": {"limits": [0.05, 1.2]},
    "link.box.restitution": {"limits": [0, 0.9]},
}


def model_file(folder, kind="urdf"):
    path = folder / f"box.{'xml' if kind == 'mjcf' else kind}"
    path.write_text(MODELS[kind])
    return path


def tosses(urdf, count, friction, restitution):
    """Throw the box in PyBullet itself, at a finer step than the fit's."""
    client, rng, rows = pybullet.connect(pybullet.DIRECT), np.random.default_rng(0), []
    own = {"physicsClientId": client}
    pybullet.setGravity(0, 0, -9.81, **own)
    pybullet.setTimeStep(0.001, **own)
    floor = pybullet.createMultiBody(
        0, pybullet.createCollisionShape(pybullet.GEOM_PLANE, **own), **own
    )
    pybullet.changeDynamics(floor, -1, lateralFriction=1, restitution=1, **own)
    box = pybullet.loadURDF(str(urdf), flags=pybullet.URDF_USE_INERTIA_FROM_FILE, **own)
    surface = {"lateralFriction": friction, "restitution": restitution}
    undamped = {"linearDamping": 0, "angularDamping": 0, "contactProcessingThreshold": 0}
    pybullet.changeDynamics(box, -1, **surface, **undamped, **own)
    for episode in range(count):
        attitude = Rotation.random(rng=rng).as_quat()
        pybullet.resetBasePositionAndOrientation(box, [0, 0, 0.17], attitude, **own)
        pybullet.resetBaseVelocity(box, [1.2, 0, 0], rng.normal(0, 2, 3), **own)
        for step in range(600):
            if step % 5 == 0:
                position, (*vector, scalar) = pybullet.getBasePositionAndOrientation(box, **own)
                rows.append([episode, step / 1000, *rng.normal(position, 1e-4), scalar, *vector])
            pybullet.stepSimulation(**own)
    pybullet.disconnect(client)
    return dict(zip(HEADERS, np.transpose(rows), strict=True))


@pytest.mark.parametrize("kind", MODELS)
def test_an_object_in_flight_follows_its_parabola_and_keeps_its_spin(make_config, tmp_path, kind):
    config = make_config(robot={kind: str(model_file(tmp_path, kind))})
    time = np.arange(0, 0.4, 0.005)[:, None]
    position = np.array([0, 0, 1]) + time * [1, -2, 0.5] + time**2 * [0, 0, -9.81 / 2]
    turn = Rotation.from_rotvec(time * [9, -4, 7]) * Rotation.from_rotvec([0.3, 0.2, 1])
    rows = np.hstack([0 * time, time, position, turn.as_quat(canonical=True, scalar_first=True)])
    files = LogFiles.read(
        write_csv(tmp_path / "log.csv", dict(zip(HEADERS, rows.T, strict=True))), {}
    )
    scores = replay_logs(config, read_motion_logs(config, files), window=10)
    assert scores.base_position_error < 1e-4
    assert scores.base_rotation_error < 1e-3


@pytest.mark.parametrize("kind", MODELS)
def test_init_proposes_an_objects_contact(tmp_path, kind):
    write_starter_config(model_file(tmp_path, kind), tmp_path / "box.yaml", None, None)
    names = adr.load_config(tmp_path / "box.yaml").space.names
    assert {"link.*.friction", "link.*.inertia_scale"} <= set(names)
    assert ("link.*.contact_stiffness" in names) == (kind == "urdf")


def test_an_object_must_float_and_be_tracked_above_the_floor(make_config, tmp_path):
    urdf = model_file(tmp_path)
    with pytest.raises(adr.InputError, match="must be floating"):
        make_config(robot={"urdf": str(urdf), "base": "fixed"})
    config, log = (
        make_config(robot={"urdf": str(urdf)}, parameters=PARAMETERS),
        tosses(urdf, 6, 0.3, 0),
    )

    def fit(columns):
        return calibrate(config, LogFiles.read(write_csv(tmp_path / "log.csv", columns), {}))

    assert '"base.z=base.z - 0.7' in fit(log | {"base.z": log["base.z"] + 0.75}).fault
    conjugate = log | {name: -log[name] for name in ATTITUDE[1:]}
    assert "quaternion" in fit(conjugate).fault
    with pytest.raises(adr.InputError, match=r"no column with values for base\.x"):
        fit({name: log[name] for name in log if name not in BASE_POSITION})


@pytest.mark.slow
def test_tosses_give_the_friction_and_the_restitution(write_config, tmp_path):
    urdf = model_file(tmp_path)
    path = write_config(robot={"urdf": str(urdf)}, parameters=PARAMETERS)
    log, config = write_csv(tmp_path / "log.csv", tosses(urdf, 30, 0.3, 0.4)), adr.load_config(path)
    fit = calibrate(config, LogFiles.read(log, {}))
    assert not fit.fault
    estimates = estimate_from(config.space, fit.evidence).estimates(config.space).values()
    for estimate, truth in zip(estimates, (0.3, 0.4), strict=True):
        assert estimate.identified
        assert estimate.low < truth < estimate.high
        assert estimate.value == pytest.approx(truth, abs=0.05)
    findings = json_of("diagnose", path, log, "--report", tmp_path / "why.html")["findings"]
    assert [finding["cause"] for finding in findings] == ["contact"]
    assert "base.z, m" in (tmp_path / "why.html").read_text()


@pytest.mark.slow
def test_a_real_cubes_tosses_are_predicted(hardware, tmp_path):
    cube, first, fitted = hardware / "cube", tmp_path / "cube.yaml", tmp_path / "fitted.yaml"
    assert command("init", cube / "cube.urdf", "-o", first).returncode == 0
    assert json_of("calibrate", first, cube / "tosses_a.csv", "-o", fitted)["held"] is None
    scores = json_of("replay", fitted, cube / "tosses_b.csv", "--window", 10)
    assert scores["base_position_error"] < 0.17 * 0.1048
    assert np.degrees(scores["base_rotation_error"]) < 17.5

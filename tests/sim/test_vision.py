"""The camera against geometry and SciPy's filters, and real frames as measurements."""

import io
import os
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import adr
from adr.core.measurements import LogFile, LogFiles
from adr.rl.environments import make_environment
from adr.service.grpc.server import serve_grpc
from adr.sim.model.catalogue import CAMERA_QUANTITIES
from adr.store import RunDirectory
from adr.sysid.identification import calibrate
from adr.sysid.reading import read_frames
from adr.tasks.environment import Environment

from support.exports import both_exports, episode
from support.processes import command, json_of, refusal

ONE = np.arange(1)
EYE = np.array([0.8, 0, 0.6])
LOOKS_AT = np.array([0.42, 0, 0])
SIDE = 48
FIELD_OF_VIEW = 0.8
IN_THE_OPEN = 3
"""A seed with which the arm hides nothing of the disc."""


@pytest.fixture
def frames(make_config):
    """Returns an episode's frames at these values, from 0 to 1, and its goal."""

    def frames(values, steps=0, seed=IN_THE_OPEN):
        fixed = {name: {"nominal": value} for name, value in values.items()}
        config = make_config(task="reach", parameters=fixed)
        with closing(make_environment(config, 1)) as environment:
            environment.reset(ONE, np.empty((1, 0)), [seed])
            seen = [environment.render(ONE)[0]]
            for step in range(steps):
                environment.step(np.array([[np.cos(step / 2), np.sin(step / 2)]]))
                seen.append(environment.render(ONE)[0])
            return np.array(seen) / 255, environment.truth().goal[0]

    return frames


def disc(frame):
    """Return the row and column of the middle of the target's disc."""
    return ndimage.center_of_mass(np.maximum(frame[..., 1] - frame[..., [0, 2]].max(axis=-1), 0))


def projected(goal, eye=EYE, view=FIELD_OF_VIEW, roll=0, pitch=0, yaw=0, distortion=0):
    ahead = (LOOKS_AT - EYE) / np.linalg.norm(LOOKS_AT - EYE)
    right = np.array([0, 1, 0])
    x, y, z = np.array([right, np.cross(right, ahead), ahead]) @ (np.r_[goal, 0] - eye)
    x, z = x * np.cos(yaw) + z * np.sin(yaw), z * np.cos(yaw) - x * np.sin(yaw)
    y, z = y * np.cos(pitch) - z * np.sin(pitch), z * np.cos(pitch) + y * np.sin(pitch)
    shown = ideal = (x + 1j * y) * np.exp(-1j * roll) / z / np.tan(view / 2)
    for _ in range(20):
        shown = ideal / (1 + distortion * abs(shown) ** 2)
    return (1 - shown.imag) * SIDE / 2 - 0.5, (1 + shown.real) * SIDE / 2 - 0.5


@pytest.mark.parametrize(
    ("values", "geometry"),
    [
        ({}, {}),
        ({"camera.x": 0.85, "camera.y": 0.05, "camera.z": 0.7}, {"eye": [0.85, 0.05, 0.7]}),
        ({"camera.field_of_view": 1.2}, {"view": 1.2}),
        ({"camera.roll": 0.5}, {"roll": 0.5}),
        ({"camera.pitch": 0.1}, {"pitch": 0.1}),
        ({"camera.yaw": 0.1}, {"yaw": 0.1}),
        ({"camera.y": -0.15, "camera.distortion": 1}, {"eye": [0.8, -0.15, 0.6], "distortion": 1}),
    ],
)
def test_the_disc_is_where_a_pinhole_puts_it(frames, values, geometry):
    [frame], goal = frames(values)
    assert disc(frame) == pytest.approx(projected(goal, **geometry), abs=0.5)
    if values:
        assert disc(frame) != pytest.approx(projected(goal), abs=0.7)


def test_a_surface_shows_its_color_times_the_light_by_lamberts_law(frames):
    color, light = np.array([0.3, 0.5, 0.9]), np.array([1.1, 1, 0.7])
    values = {"light.strength": 0.8, "light.elevation": 0.5}
    for index, name in enumerate(("red", "green", "blue")):
        values |= {f"link.ground.{name}": color[index].item(), f"light.{name}": light[index].item()}
    floor = frames(values)[0][0, -1, 0]
    assert floor == pytest.approx(color * light * 0.8 * (0.5 + 0.4 * np.sin(0.5)), abs=0.01)


def test_the_lights_azimuth_shades_what_is_upright_and_not_the_floor(frames):
    front, behind = (frames({"light.azimuth": azimuth})[0][0] for azimuth in (0, 3))
    assert np.array_equal(front[-1], behind[-1])
    assert (front - behind).max() > 0.1


def test_exposure_and_blur_follow_their_formulas(frames):
    [plain], _ = frames({})
    values = {"camera.brightness": -0.1, "camera.contrast": 1.2, "camera.white_balance": 0.1}
    expected = 0.5 + 1.2 * (plain * (1.1, 1, 0.9) - 0.5) - 0.1
    assert frames(values)[0][0] == pytest.approx(np.clip(expected, 0, 1), abs=0.004)
    expected, inner = ndimage.gaussian_filter(plain, (1.2, 1.2, 0)), np.s_[5:-5, 5:-5]
    assert frames({"camera.blur": 1.2})[0][0][inner] == pytest.approx(expected[inner], abs=0.004)


def test_noise_has_its_std_and_is_new_in_every_frame(frames):
    first, second = frames({"camera.noise": 0.03}, 1)[0] - frames({}, 1)[0]
    assert first.std() == pytest.approx(0.03, rel=0.05)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.05


def test_a_texture_has_its_strength_stays_on_its_body_and_is_new_in_every_episode(frames):
    def pattern(seed):
        textured = frames({"link.ground.texture": 0.3}, 2, seed)[0]
        return textured[..., 1] / frames({}, 2, seed)[0][..., 1] - 1

    one, (row, column) = pattern(IN_THE_OPEN), np.rint(disc(frames({})[0][0])).astype(int)
    assert np.abs(one).max() == pytest.approx(0.3, abs=0.03)
    assert one[0, row, column] == 0
    assert np.array_equal(one[0, -1], one[2, -1])
    assert np.abs(pattern(0)[0, -1] - one[0, -1]).max() > 0.1


def test_a_frame_is_late_by_the_delay_and_a_dropped_one_repeats_the_last(frames):
    prompt, _ = frames({}, 19)
    assert np.array_equal(frames({"camera.delay": 0.2}, 19)[0], prompt[np.r_[0, 0, :18]])
    dropping, _ = frames({"camera.dropout": 0.4}, 19)
    fresh = (dropping == prompt).all(axis=(1, 2, 3))
    assert fresh[0]
    assert 6 <= fresh.sum() <= 17
    assert np.array_equal(dropping[~fresh], dropping[np.flatnonzero(~fresh) - 1])


def test_frames_come_from_the_seed_and_the_values_alone_and_the_goal_from_the_frame_alone():
    config = adr.load_config("reach")
    values = config.space.from_unit(np.random.default_rng(0).random((3, len(config.space))))
    with closing(make_environment(config, 3)) as environment:

        def seen(order, seeds):
            environment.reset(np.arange(3), values[order], seeds)
            environment.render(np.arange(3))
            environment.step(np.ones((3, 2)))
            return environment.render(np.arange(3))

        first = seen([0, 1, 2], [4, 5, 6])
        assert np.array_equal(seen([2, 2, 0], [6, 7, 4])[[2, 0]], first[[0, 2]])
        assert not np.array_equal(first[0], first[1])
        senses = environment.senses()
    blind = type(senses)(senses.position, senses.velocity, {}, senses.time, None)
    assert np.array_equal(config.task.observe(blind), config.task.observe(senses))


def test_the_docs_list_every_quantity_and_each_default_one_has_an_effect(pytestconfig):
    page = (pytestconfig.rootpath / "docs/reference/camera.md").read_text()
    names = [quantity.name("<prop>") for quantity in CAMERA_QUANTITIES]
    assert not [name for name in names if f"`{name}`" not in page]
    report = json_of("check", "reach")
    assert {entry["changes"] for entry in report["parameters"].values()} == {"readings"}


@pytest.mark.skipif(os.environ.get("MUJOCO_GL") is None, reason="set MUJOCO_GL, as to osmesa")
def test_mujoco_draws_the_same_scene_but_for_its_shadows():
    config = adr.load_config("reach")
    seen = []
    for renderer in ("pybullet", "mujoco"):
        model = config.simulation.model
        with closing(Environment(config.task, model, 1, "pybullet", renderer)) as environment:
            environment.reset(ONE, config.space.nominal[None], [IN_THE_OPEN])
            seen.append(environment.render(ONE)[0] / 255)
    assert disc(seen[1]) == pytest.approx(disc(seen[0]), abs=0.5)
    assert np.median(np.abs(seen[1] - seen[0])) < 0.01
    assert seen[1].max(axis=-1).min() > 0.25


def test_a_visual_parameter_needs_a_camera_and_a_visible_body(make_config):
    with pytest.raises(adr.InputError, match="the task has no camera"):
        make_config(task="push", parameters={"camera.noise": {"limits": [0, 0.1]}})
    with pytest.raises(adr.InputError, match=r'sees no "flor".* ground, target'):
        make_config(task="reach", parameters={"link.flor.red": {"limits": [0, 1]}})


def pictures(frames, kind="PNG"):
    files = []
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(content := io.BytesIO(), kind)
        files.append(LogFile(f"{number}.png", content.getvalue()))
    return LogFiles(tuple(files), {})


def photographs(brightness, noise):
    """Return frames of other episodes than the fit's, corrupted without the product's code."""
    config = adr.load_config("reach")
    rng = np.random.default_rng(0)
    with closing(make_environment(config, 12)) as environment:
        environment.reset(np.arange(12), np.tile(config.space.nominal, (12, 1)), range(100, 112))
        clean = environment.render(np.arange(12)) / 255
    corrupted = clean + brightness + rng.normal(0, noise, clean.shape)
    return np.rint(255 * np.clip(corrupted, 0, 1)).astype(np.uint8)


def test_frames_over_grpc_recenter_brightness_and_noise_and_nothing_that_they_do_not_show(tmp_path):
    np.save(tmp_path / "frames.npy", photographs(-0.08, 0.03))
    with (
        adr.Controller(adr.load_config("reach")) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
        adr.connect(address) as service,
    ):
        assert service.wait(service.submit_logs(tmp_path / "frames.npy").id).state == "applied"
        ranges, parameters = service.ranges(), service.status().parameters
    for name, truth, within in (("camera.brightness", -0.08, 0.015), ("camera.noise", 0.03, 0.004)):
        assert ranges[name].center == pytest.approx(truth, abs=within)
        assert parameters[name].estimate.low < truth < parameters[name].estimate.high
    assert parameters["light.strength"].estimate is None


def test_frames_far_beyond_the_limits_are_held():
    calibration = calibrate(adr.load_config("reach"), pictures(photographs(-0.4, 0.01)))
    assert "camera.brightness far beyond its limits" in calibration.fault


def test_a_frame_of_the_wrong_kind_is_refused():
    def array(pixels):
        np.save(content := io.BytesIO(), pixels)
        return LogFiles((LogFile("frames.npy", content.getvalue()),), {})

    good = pictures([np.zeros((48, 48, 3), np.uint8)]).files[0]
    for task, logs, message in (
        ("reach", pictures([np.zeros((48, 64, 3), np.uint8)], "JPEG"), r"\(48, 64, 3\).*\(48, 48"),
        ("reach", array(np.zeros((2, 3, 48, 48), np.uint8)), r"shape \(3, 48, 48\)"),
        ("reach", array(np.zeros((48, 48, 3))), "0 to 255, as uint8"),
        ("reach", LogFiles((LogFile("cut.png", good.content[:50]),), {}), "cut.png.* damaged"),
        ("reach", LogFiles((good, LogFile("swing.csv", b"time\n")), {}), "apart from logs"),
        ("push", LogFiles((good,), {}), "the task has no camera"),
    ):
        with pytest.raises(adr.InputError, match=message):
            read_frames(adr.load_config(task), logs)


@pytest.mark.slow
def test_a_run_exports_a_policy_that_sees_and_shows_frames_in_mlflow(tmp_path):
    run = RunDirectory(tmp_path / "run")
    options = ("--dir", run.path, "--listen", "127.0.0.1:0", "--workers", 0, "--steps", 6000)
    assert "from a teacher" in refusal("run", "reach", *options, "--learner", "ppo")
    result = command("run", "reach", *options)
    assert result.returncode == 0, result.stderr
    [sheet] = run.mlflow_artifacts.rglob("frames.png")
    assert Image.open(sheet).size == (1200, 600)

    steps, exports = list(episode(run)), both_exports(run)
    for policy in exports:
        for readings, action, _ in steps:
            policy.act(**readings)
            assert policy.action == pytest.approx(action, abs=1e-5)
    slim, readings = exports[0], steps[0][0]
    assert (slim.inputs, slim.image_shape) == ({"position": 2}, (48, 48, 3))
    slim.reset()
    slim.act(**readings | {"image": readings["image"][::-1]})
    assert slim.action != pytest.approx(steps[0][1], abs=1e-5)
    with pytest.raises(adr.InputError, match=r"shape \(48, 48, 3\).* \(32, 48, 3\)"):
        slim.act(**readings | {"image": readings["image"][:32]})

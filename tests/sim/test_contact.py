"""A floating body on the ground, against closed forms."""

import numpy as np
import pytest

import adr

from support.driving import ENGINES, drive

G = 9.81
STEP = 0.001
MASS = 2.0
RADIUS = 0.1
BALL = f'<sphere radius="{RADIUS}"/>'
SLAB = '<box size="0.6 0.6 0.2"/>'
GEOMS = {BALL: f'size="{RADIUS}"', SLAB: 'type="box" size="0.3 0.3 0.1"'}
INERTIA = 0.4 * MASS * RADIUS**2
STILL = (0, 0, 0)
RESTING = (0, 0, RADIUS)


@pytest.fixture
def source():
    return "urdf"


@pytest.fixture
def launch(make_config, tmp_path, source):
    """Simulates a solid, which carries a joint of next to no mass since a robot needs one."""

    def launch(shape, seconds, base, engine="pybullet", push=None, **values):
        (tmp_path / "urdf").write_text(f"""<robot name="solid">
          <link name="body"><collision><geometry>{shape}</geometry></collision><inertial>
            <mass value="{MASS}"/><inertia ixx="{INERTIA}" iyy="{INERTIA}" izz="{INERTIA}"/>
          </inertial></link>
          <link name="speck"><inertial><mass value="1e-5"/>
            <inertia ixx="1e-8" iyy="1e-8" izz="1e-8"/></inertial></link>
          <joint name="pin" type="continuous"><parent link="body"/><child link="speck"/></joint>
        </robot>""")
        (tmp_path / "mjcf").write_text(f"""<mujoco><option cone="elliptic" impratio="10"/>
          <worldbody><body name="body"><freejoint/><geom {GEOMS[shape]}/>
            <inertial pos="0 0 0" mass="{MASS}" diaginertia="{INERTIA} {INERTIA} {INERTIA}"/>
            <body><joint/><inertial pos="0 0 0" mass="1e-5" diaginertia="1e-8 1e-8 1e-8"/></body>
        </body></worldbody></mujoco>""")
        parameters = {
            f"{'world' if key in ('slope', 'gravity') else 'link.body'}.{key}": {"nominal": value}
            for key, value in values.items()
        }
        robot = {source: source, "engine": engine, "base": "floating", "physics_step": STEP}
        config = make_config(robot=robot, parameters=parameters)
        commands = np.zeros(round(seconds / STEP) + 1)
        return drive(config, commands, engine=engine, base=base, push=push)

    return launch


@pytest.fixture
def throw(launch):
    """Like `launch`, but returns only the states of the base."""
    return lambda *arguments, **values: launch(*arguments, **values).base


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("source", ["urdf", "mjcf"])
class TestBothEngines:
    def test_the_ground_bears_a_slab_s_weight_and_nothing_of_one_that_falls(self, launch, engine):
        resting, falling = (
            launch(SLAB, 0.3, ((0, 0, height), STILL, STILL), engine, payload=1.0).last_forces
            for height in (RADIUS, 2.0)
        )
        assert resting == pytest.approx([(MASS + 1) * G], rel=0.01)
        assert falling == [0]

    @pytest.mark.parametrize("friction", [0.2, 0.7])
    def test_a_slab_slides_as_far_as_its_friction_allows(self, throw, engine, friction):
        path = throw(SLAB, 1.2, (RESTING, (1.2, 1.6, 0), STILL), engine, friction=friction)
        distance = 2**2 / (2 * friction * G)
        assert path.position[-1, :2] == pytest.approx([0.6 * distance, 0.8 * distance], rel=0.03)

    def test_a_slope_holds_a_slab_up_to_its_angle_of_friction(self, throw, engine):
        held, sliding = (
            throw(SLAB, 1, (RESTING, STILL, STILL), engine, friction=0.4, slope=slope).position[
                -1, 0
            ]
            for slope in (0.36, 0.5)
        )
        assert held == pytest.approx(0, abs=3e-3)
        assert sliding == pytest.approx(-G * (np.sin(0.5) - 0.4 * np.cos(0.5)) / 2, rel=0.03)

    def test_rolling_friction_slows_a_ball_by_its_lever(self, throw, engine):
        rolling = (RESTING, (1, 0, 0), (0, 1 / RADIUS, 0))
        free, slowed = (
            throw(BALL, 1, rolling, engine, rolling_friction=lever) for lever in (0, 0.005)
        )
        assert free.velocity[-1, 0] == pytest.approx(1, abs=0.01)
        assert 1 - slowed.velocity[-1, 0] == pytest.approx(0.005 * G / RADIUS / 1.4, rel=0.05)

    def test_spinning_friction_slows_a_top_by_its_lever(self, throw, engine):
        spinning = (RESTING, STILL, (0, 0, 10))
        free, slowed = (
            throw(BALL, 1, spinning, engine, spinning_friction=lever) for lever in (0, 0.002)
        )
        assert free.spin[-1, 2] == pytest.approx(10, abs=0.01)
        assert 10 - slowed.spin[-1, 2] == pytest.approx(0.002 * MASS * G / INERTIA, rel=0.05)

    def test_a_push_and_gravity_act_on_the_whole_mass(self, throw, engine):
        values = {"payload": 1, "gravity": 3, "com_x": 0.02}
        path = throw(BALL, 0.5, ((0, 0, 5), STILL, STILL), engine, push=(0, 6, 0), **values)
        assert path.velocity[-1] == pytest.approx([0, 6 / 3 * 0.5, -3 * 0.5], abs=1e-3)
        assert path.spin[-1] == pytest.approx(0, abs=1e-3)

    def test_a_free_body_turns_about_its_center_of_mass(self, throw, engine):
        path = throw(BALL, 0.5, ((0, 0, 5), (0, -0.1, 0), (0, 0, 2)), engine, gravity=0, com_x=0.05)
        center = path.position + path.rotation @ (0.05, 0, 0)
        assert center == pytest.approx(np.tile((0.05, 0, 5), (501, 1)), abs=2e-4)
        assert path.attitude[-1] == pytest.approx([0, 0, 1], abs=2e-3)


@pytest.mark.parametrize("restitution", [0, 0.4, 0.8])
@pytest.mark.parametrize("height", [0.3, 0.5, 0.77])
def test_a_ball_bounces_back_with_its_share_of_the_speed(throw, restitution, height):
    path = throw(BALL, 0.6, ((0, 0, RADIUS + height), STILL, STILL), restitution=restitution)
    assert path.velocity[:, 2].max() / np.sqrt(2 * G * height) == pytest.approx(
        restitution, abs=0.05
    )


@pytest.mark.parametrize(("stiffness", "damping"), [(2000, 10), (5000, 40)])
def test_a_soft_contact_is_a_spring_and_a_damper(throw, stiffness, damping):
    softness = {"contact_stiffness": stiffness, "contact_damping": damping}
    depth = RADIUS - throw(BALL, 0.4, (RESTING, STILL, STILL), **softness).position[:, 2]
    # An implicit step adds the damping of the spring over one step.
    time = np.arange(401) * STEP
    decay = (damping + stiffness * STEP) / (2 * MASS)
    frequency = np.sqrt(stiffness / MASS - decay**2)
    ringing = np.cos(frequency * time) + decay / frequency * np.sin(frequency * time)
    assert depth * stiffness / (MASS * G) == pytest.approx(
        1 - np.exp(-decay * time) * ringing, abs=0.08
    )


def test_a_soft_contact_takes_no_restitution(throw):
    with pytest.raises(adr.InputError, match=r"Use link\.body\.contact_damping instead"):
        throw(BALL, 0.1, (RESTING, STILL, STILL), restitution=0.5, contact_stiffness=1e4)


@pytest.mark.parametrize("values", [{"restitution": 0.5}, {"contact_stiffness": 1e4}])
def test_mujoco_refuses_by_name_what_it_cannot_model(throw, values):
    with pytest.raises(adr.InputError, match=f"MuJoCo cannot model link.body.{next(iter(values))}"):
        throw(BALL, 0.1, (RESTING, STILL, STILL), "mujoco", **values)

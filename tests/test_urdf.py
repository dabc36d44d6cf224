import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import adr
from adr.sim.robot import Pose
from adr.sim.urdf import parse_urdf

from reference import DOUBLE_PENDULUM_URDF


def test_poses_follow_the_urdf_convention():
    rpy = (0.3, -1.1, 2.0)
    expected = Rotation.from_euler("xyz", rpy).as_matrix()
    assert Pose((1, 2, 3), rpy).matrix()[:3] == pytest.approx(np.c_[expected, [1, 2, 3]])


def test_an_undeclared_world_and_unset_limits(hardware):
    double = parse_urdf((hardware / "double-pendulum/double_pendulum.urdf").read_bytes())
    assert [link.name for link in double.moving_links] == ["Link1", "Link2", "Weight"]
    assert double.links[0].name == "world"
    single = parse_urdf((hardware / "pendulum/pendulum.urdf").read_bytes())
    assert single.movable_joints[0].limits is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "not well-formed XML"),
        ("robot", "sdf", "starts with <sdf>"),
        ('<link name="base"/>', '<x:macro xmlns:x="ros.org/wiki/xacro"/>', "Expand it first"),
        ('value="0.5"', 'value="-0.5"', 'link "forearm" has a negative mass'),
        ('value="0.5"', 'value="nan"', 'value="nan", which is not a number'),
        ('value="0.5"', 'value="0"', 'joint "elbow" moves no mass'),
        ('xyz="0 0 -0.3"', 'xyz="0 0"', "which is not 3 numbers"),
        ('xyz="0 1 0"', 'xyz="0 0 0"', "axis of length zero"),
        ('type="revolute"', 'type="planar"', 'has the type "planar"'),
        ('<child link="forearm"/>', '<child link="forarm"/>', 'Did you mean "forearm"'),
        ('<child link="forearm"/>', "", 'joint "elbow" has no <child link=...>'),
        ('<parent link="base"/>', '<parent link="forearm"/>', "must form one tree"),
        ('name="elbow"', 'name="shoulder"', 'two joints are named "shoulder"'),
        ("<limit ", '<mimic joint="shoulder"/><limit ', "mimics another"),
    ],
)
def test_a_broken_urdf_is_refused_with_its_cause(old, new, message):
    with pytest.raises(adr.InputError) as error:
        parse_urdf(DOUBLE_PENDULUM_URDF.replace(old, new).encode())
    assert message in str(error.value)

"""MJCF files for tests, and plain MuJoCo as their independent reference."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np

GYMNASIUM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def pendulum(after="", joint="", geoms="", before=""):
    """Return the built-in pendulum, with more at these places."""
    return f"""<mujoco>{before}<worldbody><body name="arm" pos="0 0 1">
      <joint name="hinge" axis="0 1 0" {joint}/>
      <inertial pos="0 0 -0.5" mass="0.6" diaginertia="0.000216 0.000216 0.000216"/>{geoms}
    </body></worldbody>{after}</mujoco>"""


def double_pendulum(after="", geoms=("", "")):
    """Return the robot of `reference.double_swing`. The forearm's frame is at its center."""
    return f"""<mujoco><compiler angle="radian"/><worldbody><body name="upper_arm">
      <joint name="shoulder" axis="0 1 0" damping="0.02"/>{geoms[0]}
      <inertial pos="0 0 -0.2" mass="0.8" diaginertia="0.004 0.004 0.001"/>
      <body name="forearm" pos="0 0 -0.45">
        <joint name="elbow" axis="0 1 0" pos="0 0 0.15" range="-2 2"/>{geoms[1]}
        <inertial pos="0 0 0" mass="0.5" diaginertia="0.002 0.002 0.001"/>
    </body></body></worldbody>{after}</mujoco>"""


def slab(scenery=""):
    """Return a flat box that floats, with a joint that does not matter."""
    return f"""<mujoco><option cone="elliptic"/>
      <asset><hfield name="flat" nrow="2" ncol="2" size="5 5 0.001 0.1"/></asset>
      <worldbody>{scenery}<body name="slab" pos="0 0 .05"><freejoint/>
        <geom type="box" size=".3 .3 .05" friction="0.1"/>
        <body><joint/><geom size=".001" contype="0" conaffinity="0"/></body>
    </body></worldbody></mujoco>"""


def plain_motion(model, start, controls, period, velocity=0):
    """Return MuJoCo's own positions before each control, which is held for `period`."""
    data = mujoco.MjData(model)
    data.qpos, data.qvel = start, velocity
    path = []
    for control in controls:
        path.append(data.qpos.copy())
        data.ctrl = control
        mujoco.mj_step(model, data, round(period / model.opt.timestep))
    return np.array(path)


def exact_model(path):
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.integrator, model.opt.timestep = mujoco.mjtIntegrator.mjINT_RK4, 1e-4
    return model

"""A MuJoCo model on which every quantity of the adapters shows in the motion.

The reference for a draw is the model compiled from XML with those values written in. It needs
MuJoCo and NumPy alone, so the tests of other simulators import it too.
"""

import mujoco
import numpy as np

STEP, STEPS_PER_CONTROL, CONTROLS = 0.002, 5, 30
JOINTS = ("hinge", "slide", "spin", "roll")  # Those with an actuator, in the controls' order
# The nominal value, and the limits
FIELDS = {
    "link.arm.mass": (1, 0.6, 1.6),
    "link.arm.payload": (0, 0, 0.6),
    "link.arm.inertia_scale": (1, 0.6, 2),
    "link.arm.com_x": (0.1, 0.05, 0.2),
    "link.arm.com_y": (0, -0.05, 0.1),
    "link.arm.com_z": (0, -0.05, 0.1),
    "link.arm.ixx": (0.02, 0.016, 0.03),
    "link.arm.ixy": (0, -0.002, 0.004),
    "link.sled.friction": (1, 0.2, 1.2),
    "link.ball.spinning_friction": (0.01, 0.005, 0.03),
    "link.ball.rolling_friction": (0.004, 0.002, 0.018),
    "joint.hinge.friction": (0.05, 0.01, 0.4),
    "joint.hinge.damping": (0.05, 0.01, 0.4),
    "joint.hinge.armature": (0.01, 0.005, 0.04),
    "actuator.hinge.kp": (6, 4, 10),
    "actuator.hinge.kd": (0.2, 0.1, 0.5),
    "actuator.hinge.gain": (1, 0.7, 1.4),
    "actuator.hinge.torque_limit": (3, 1.5, 3.5),
    "actuator.slide.gain": (1, 0.9, 1.4),
    "actuator.slide.torque_limit": (18, 14, 19),
    "actuator.roll.torque_offset": (0, -0.01, 0.03),
}
WORLD = {"world.gravity": (9.81, 7, 11), "world.slope": (0, -0.05, 0.1)}
DELAYS = {"actuator.hinge.delay": (0, 0, 0.03), "actuator.slide.delay": (0, 0, 0.03)}
NOMINAL = {name: row[0] for name, row in (FIELDS | WORLD | DELAYS).items()}


def parameters(quantities):
    """Return a config's section, in which each range is the whole limits."""
    return {name: {"limits": ends, "range": list(ends)} for name, (_, *ends) in quantities.items()}


def xml(values=None, ground=True):
    given = NOMINAL | (values or {})

    def of(part):
        return {name.split(".")[-1]: given[name] for name in given if f".{part}." in name}

    arm, hinge, ball, slide = of("arm"), of("hinge"), of("ball"), of("slide")
    inertia = (
        np.array([arm["ixx"], 0.02, 0.02, arm["ixy"], 0, 0]) * arm["mass"] * arm["inertia_scale"]
    )
    slope, gravity = given["world.slope"], given["world.gravity"]
    gain, limit = hinge["gain"], hinge["torque_limit"] * hinge["gain"]
    push = slide["torque_limit"] * slide["gain"]
    # Without values, the ground has MuJoCo's own friction, and prevails where that is larger.
    priority = int(values is not None)
    return f"""
<mujoco>
  <option timestep="{STEP}" cone="elliptic"
          gravity="{-gravity * np.sin(slope)} 0 {-gravity * np.cos(slope)}"/>
  <worldbody>
    {'<geom type="plane" size="0 0 1" solref="0.1 1"/>' * ground}
    <body name="arm" pos="0 0 1">
      <joint name="hinge" axis="1 2 0.5" damping="{hinge["damping"]}" armature="{hinge["armature"]}"
             frictionloss="{hinge["friction"]}"/>
      <inertial pos="{arm["com_x"]} {arm["com_y"]} {arm["com_z"]}"
                mass="{arm["mass"] + arm["payload"]}"
                fullinertia="{" ".join(map(str, inertia))}"/>
    </body>
    <body name="sled" pos="0 1 0.0999">
      <joint name="slide" type="slide" axis="1 0 0"/>
      <joint name="sled_z" type="slide" axis="0 0 1"/>
      <geom size="0.1" mass="1" friction="{given["link.sled.friction"]}" priority="{priority}"
            solref="0.1 1" solmix="1e12"/>
    </body>
    <body name="ball" pos="0 -1 0.0999">
      <joint name="ball_x" type="slide" axis="1 0 0"/>
      <joint name="ball_z" type="slide" axis="0 0 1"/>
      <joint name="spin" axis="0 0 1"/>
      <joint name="roll" axis="0 1 0"/>
      <geom size="0.1" mass="1" condim="6" priority="1"
            friction="1 {ball["spinning_friction"]} {ball["rolling_friction"]}"/>
    </body>
  </worldbody>
  <actuator>
    <position name="hinge" joint="hinge" kp="{hinge["kp"] * gain}" kv="{hinge["kd"] * gain}"
              forcerange="{-limit} {limit}"/>
    <general name="slide" joint="slide" gear="2" gainprm="{slide["gain"]}"
             forcerange="{-push / 2} {push / 2}"/>
    <motor name="spin" joint="spin"/>
    <general name="roll" joint="roll" biastype="{"affine" if values else "none"}"
             biasprm="{given["actuator.roll.torque_offset"]}"/>
  </actuator>
</mujoco>"""


def control(index):
    """The servo's target and the sled's push are first beyond their limits, and then within."""
    return np.array([1.0, 10, 0.15, 0] if index < CONTROLS // 3 else [0.3, 6.5, 0, 0.2])


def reference(values):
    """Return `qpos` after each control period."""
    model = mujoco.MjModel.from_xml_string(xml(values))
    data, positions = mujoco.MjData(model), []
    delays = [values.get(f"actuator.{joint}.delay", 0) / STEP for joint in JOINTS]
    sent = np.repeat([control(index) for index in range(CONTROLS)], STEPS_PER_CONTROL, axis=0)
    for step in range(len(sent)):
        times = np.arange(-1, len(sent))
        data.ctrl = [
            np.interp(step - d, times, [0, *c]) for d, c in zip(delays, sent.T, strict=True)
        ]
        mujoco.mj_step(model, data)
        positions.append(data.qpos.copy())
    return np.array(positions[STEPS_PER_CONTROL - 1 :: STEPS_PER_CONTROL])

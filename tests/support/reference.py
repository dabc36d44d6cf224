"""Physics written out by hand and integrated apart from the product, to check it against."""

import math
from types import SimpleNamespace

import numpy as np
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

GRAVITY = 9.81
LEVER = 0.5
BOB_GYRATION = 0.4 * 0.03**2
PENDULUM = {
    "mass": 0.6,
    "com_x": 0,
    "com_z": -LEVER,
    "gravity": GRAVITY,
    "thermal_time": 5,
    **dict.fromkeys(("inertia_scale", "gain", "stall_ratio"), 1),
    **dict.fromkeys(("torque_limit", "no_load_speed"), 1e9),
    **dict.fromkeys(("payload", "slope", "friction", "load_friction", "damping", "armature"), 0),
    **dict.fromkeys(("backlash", "compliance", "delay", "lag", "kp", "kd", "deadband"), 0),
    **dict.fromkeys(("supply_sag", "thermal_derating"), 0),
}
"""The built-in pendulum, and otherwise the values without effect."""


def inertia(mass, armature=0.0):
    """Return the built-in pendulum's inertia about its hinge."""
    return mass * (LEVER**2 + BOB_GYRATION) + armature


def swing(times, commands, start=(0.0, 0.0), control="torque", **given):
    """Return the pendulum's angles at `times`, with each command held until the next time.

    `given` has attributes of the catalogue. The step is short enough for stiff springs.
    """
    assert given.keys() <= PENDULUM.keys()
    p = SimpleNamespace(**PENDULUM | given)
    flexible = p.backlash or p.compliance
    dt = 2e-6 if flexible else 1e-4
    fine = np.arange(0, times[-1] + 2 * dt, dt)
    held = np.searchsorted(times, fine + dt / 2 - p.delay, side="right") - 1
    idle = start[0] if control == "position" else 0.0
    angle, speed = start
    rotor, rotor_speed = start
    mass = p.mass + p.payload
    link_inertia = mass * (p.com_x**2 + p.com_z**2) + p.mass * BOB_GYRATION * p.inertia_scale
    total = link_inertia if flexible else link_inertia + p.armature
    torque = heat = load = 0.0
    angles = []
    for command in np.where(held >= 0, np.asarray(commands)[held], idle).tolist():
        angles.append(angle)
        if control == "position":
            command = p.kp * (command - angle) - p.kd * speed
        elif control == "velocity":
            command = p.kd * (command - speed)
        command = math.copysign(max(abs(command) - p.deadband, 0), command)
        stall, supply = p.stall_ratio * p.torque_limit, 1 - p.supply_sag * load
        command = min(command, stall * (supply - speed / p.no_load_speed))
        command = max(command, stall * (-supply - speed / p.no_load_speed))
        limit = p.torque_limit * (1 - p.thermal_derating * heat)
        command = min(max(command, -limit), limit)
        load = abs(command) / p.torque_limit
        heat += dt * (load**2 - heat) / p.thermal_time
        torque += (p.gain * command - torque) * (1 - math.exp(-dt / p.lag) if p.lag else 1)
        transmitted = torque
        if flexible:
            deflection = rotor - angle + 0.005 * (rotor_speed - speed)
            transmitted = math.copysign(max(abs(deflection) - p.backlash / 2, 0), deflection)
            transmitted /= p.compliance or 2e-6
            rotor_speed += dt * (torque - transmitted) / p.armature
            rotor += dt * rotor_speed
        # Turning about y by the slope makes gravity vertical again, and the hinge turns about y.
        turned = angle - p.slope
        weight = mass * p.gravity * (p.com_x * math.cos(turned) + p.com_z * math.sin(turned))
        speed += dt * (transmitted + weight - p.damping * speed) / total
        friction = p.friction + p.load_friction * abs(torque)
        speed = math.copysign(max(abs(speed) - dt * friction / total, 0), speed)
        angle += dt * speed
    return np.interp(times, fine, angles)


def write_log(path, seconds=6.0, seed=0, rate=200, noise=1e-3, memory=0.0, **values):
    """Record the pendulum under a varied command, as a CSV log with AR(1) noise."""
    rng = np.random.default_rng(seed)
    times = np.arange(int(seconds * rate)) / rate
    commands = np.repeat(rng.uniform(-1.6, 1.6, len(times)), rate // 4)[: len(times)]
    shocks = rng.normal(0, noise * math.sqrt(1 - memory**2), len(times))
    angles = swing(times, commands, **values) + lfilter([1], [1, -memory], shocks)
    header = "time,hinge.command,hinge.position"
    np.savetxt(path, np.c_[times, commands, angles], delimiter=",", header=header, comments="")
    return path


DOUBLE_PENDULUM_URDF = """<robot name="double">
  <link name="base"/>
  <link name="upper_arm"><inertial><origin xyz="0 0 -0.2"/><mass value="0.8"/>
    <inertia ixx="0.004" iyy="0.004" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <link name="forearm"><inertial><origin xyz="0 0 -0.15"/><mass value="0.5"/>
    <inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="elbow" type="revolute"><parent link="upper_arm"/><child link="forearm"/>
    <origin xyz="0 0 -0.3"/><axis xyz="0 1 0"/><limit lower="-2" upper="2"/></joint>
  <joint name="shoulder" type="continuous"><parent link="base"/><child link="upper_arm"/>
    <axis xyz="0 1 0"/><dynamics damping="0.02"/></joint>
</robot>"""


def double_swing(times, commands, start, mass, friction, damping, armature, delay, gain):
    """Return that robot's angles at `times`, from Lagrange's equations.

    Every pair is (shoulder, elbow), and `start` has the angles and then the velocities.
    """
    inertia_1 = mass[0] * (0.004 / 0.8 + 0.2**2) + mass[1] * 0.3**2
    inertia_2 = mass[1] * (0.002 / 0.5 + 0.15**2)
    coupling = mass[1] * 0.3 * 0.15

    def derivative(time, state):
        q1, q2, v1, v2 = state
        held = np.searchsorted(times, time - delay, side="right") - 1
        torque = gain * np.where(held >= 0, commands[held, [0, 1]], 0)
        resistance = damping * state[2:] + friction * np.tanh(state[2:] / 1e-3)
        c, s = coupling * np.cos(q2), coupling * np.sin(q2)
        matrix = np.array(
            [[inertia_1 + inertia_2 + 2 * c, inertia_2 + c], [inertia_2 + c, inertia_2]]
        )
        outer_weight = GRAVITY * mass[1] * 0.15 * np.sin(q1 + q2)
        inner_weight = GRAVITY * (mass[0] * 0.2 + mass[1] * 0.3) * np.sin(q1)
        bias = [-s * (2 * v1 * v2 + v2**2) + inner_weight + outer_weight, s * v1**2 + outer_weight]
        return [v1, v2, *np.linalg.solve(matrix + np.diag(armature), torque - resistance - bias)]

    accuracy = {"rtol": 1e-7, "atol": 1e-8, "max_step": 0.002}
    return solve_ivp(derivative, (0, times[-1]), start, "LSODA", times, **accuracy).y[:2].T

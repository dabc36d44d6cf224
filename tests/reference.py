"""Physics written out by hand and integrated apart from the product, to check it against."""

import numpy as np
from scipy.integrate import solve_ivp

GRAVITY = 9.81
LEVER = 0.5
BOB_GYRATION = 0.4 * 0.03**2


def inertia(mass, armature=0.0):
    """Of the built-in pendulum about its hinge."""
    return mass * (LEVER**2 + BOB_GYRATION) + armature


def swing(
    times,
    commands,
    start=(0.0, 0.0),
    mass=0.6,
    friction=0.0,
    damping=0.0,
    armature=0.0,
    gain=1.0,
    delay=0.0,
    lag=0.0,
):
    """Return the pendulum's angles at `times`, with each command held until the next time."""
    dt = 1e-4
    fine = np.arange(0, times[-1] + 2 * dt, dt)
    held = np.searchsorted(times, fine + dt / 2 - delay, side="right") - 1
    targets = np.where(held >= 0, gain * np.asarray(commands)[held], 0.0)
    angle, speed = start
    total, torque, angles = inertia(mass, armature), 0.0, []
    for target in targets.tolist():
        angles.append(angle)
        torque += (target - torque) * (1 - np.exp(-dt / lag) if lag else 1)
        speed += dt * (torque - mass * GRAVITY * LEVER * np.sin(angle) - damping * speed) / total
        speed = np.sign(speed) * max(abs(speed) - dt * friction / total, 0)
        angle += dt * speed
    return np.interp(times, fine, angles)


def write_log(path, seconds=6.0, seed=0, rate=200, noise=1e-3, **values):
    """Record the pendulum under a varied command, as a CSV log."""
    rng = np.random.default_rng(seed)
    times = np.arange(int(seconds * rate)) / rate
    commands = np.repeat(rng.uniform(-1.6, 1.6, len(times)), rate // 4)[: len(times)]
    angles = swing(times, commands, **values) + rng.normal(0, noise, len(times))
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


def double_swing(seconds, start, torque, armature):
    """Return the final (shoulder, elbow) angles of that robot, from Lagrange's equations."""
    own_1, own_2 = 0.004 + 0.8 * 0.2**2 + 0.5 * 0.3**2, 0.002 + 0.5 * 0.15**2
    coupling = 0.5 * 0.3 * 0.15

    def slope(_, state):
        q1, q2, v1, v2 = state
        c, s = coupling * np.cos(q2), coupling * np.sin(q2)
        mass = np.array([[own_1 + own_2 + 2 * c, own_2 + c], [own_2 + c, own_2]])
        outer_weight = GRAVITY * 0.5 * 0.15 * np.sin(q1 + q2)
        inner_weight = GRAVITY * (0.8 * 0.2 + 0.5 * 0.3) * np.sin(q1)
        bias = [
            -s * (2 * v1 * v2 + v2**2) + inner_weight + outer_weight + 0.02 * v1,
            s * v1**2 + outer_weight,
        ]
        return [v1, v2, *np.linalg.solve(mass + np.diag(armature), np.subtract(torque, bias))]

    return solve_ivp(slope, (0, seconds), [*start, 0, 0], rtol=1e-9, atol=1e-9).y[:2, -1]

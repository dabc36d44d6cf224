"""A log of twelve samples of the pendulum, and how tests read such logs."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFile, LogFiles
from adr.sysid.reading import read_logs

PENDULUM = adr.load_config("pendulum")
HEADER = "time,hinge.command,hinge.position"
ROWS = [f"{step / 100},{step * 0.5},{-step / 8}" for step in range(12)]
TEXT = "\n".join([HEADER, *ROWS]) + "\n"


def read_segments(*texts, columns=None, config=PENDULUM, names=("swing.csv", "commands.csv")):
    contents = (text if isinstance(text, bytes) else text.encode() for text in texts)
    files = LogFiles(tuple(map(LogFile, names, contents)), columns or {})
    return [log for log in read_logs(config, files) if log.aligned]


def read(*texts, **options):
    [log] = read_segments(*texts, **options)
    return log


def table(header, row, count=12):
    return "\n".join([header, *(",".join(map(str, row(step))) for step in range(count))]) + "\n"


def stamped(header, stamp):
    return table(f"{header},hinge.command,hinge.position", lambda i: (stamp(i), i / 2, -i / 8))


def assert_is_the_sample(log):
    steps = np.arange(12)
    assert log.time == pytest.approx(steps / 100, abs=1e-6)
    assert log.command[:, 0] == pytest.approx(steps * 0.5)
    assert log.position[:, 0] == pytest.approx(-steps / 8)


def chain_urdf(joints, order=slice(None)):
    """Return the URDF of a hanging chain. `order` is that in which it lists the joints."""
    inertial = (
        '<inertial><origin xyz="0 0 -0.1"/><mass value="0.3"/>'
        '<inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>'
    )
    parts = [
        f'<link name="link{index + 1}">{inertial}</link><joint name="{name}" type="continuous">'
        f'<parent link="link{index}"/><child link="link{index + 1}"/>'
        '<origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/></joint>'
        for index, name in enumerate(joints)
    ]
    return f'<robot name="chain"><link name="link0"/>{"".join(parts[order])}</robot>'

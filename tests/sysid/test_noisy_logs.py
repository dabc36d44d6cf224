"""Logs whose position noise dwarfs the motion of a short window."""

import numpy as np
import pytest

import adr
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.sysid.identification import calibrate

from support import reference

PLANTED = {"mass": 0.8, "friction": 0.1, "damping": 0.03}


@pytest.mark.parametrize("velocity_factor", [1, -1], ids=["fused", "of the wrong sign"])
def test_the_mass_is_found_with_or_without_a_sound_velocity(tmp_path, velocity_factor):
    log = reference.write_log(tmp_path / "log.csv", 16, **PLANTED)
    time, command, angle = np.loadtxt(log, delimiter=",", skiprows=1).T
    noisy = np.random.default_rng(0).normal(angle, 0.3 * angle.std())
    table = np.c_[time, command, noisy, velocity_factor * np.gradient(angle, time)]
    np.savetxt(log, table, header="time hinge.command hinge.position hinge.velocity")
    config = adr.load_config("pendulum")
    fit = calibrate(config, LogFiles.read(log))
    assert not fit.fault
    assert any("velocities" in note for note in fit.contents.notes) == (velocity_factor == 1)
    mass = estimate_from(config.space, fit.evidence).estimates(config.space)["link.arm.mass"]
    assert mass.identified
    assert mass.value == pytest.approx(0.8, rel=0.05)

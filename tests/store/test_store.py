"""The lock of a run directory, and files that do not belong to a run."""

import io

import numpy as np
import pytest

import adr
from adr.store import RunDirectory

MASS = "link.arm.mass"


@pytest.fixture
def config(make_config):
    return make_config(task="pendulum", parameters={MASS: {"limits": [0.3, 1.0]}})


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def test_one_controller_to_a_directory(config, run):
    with adr.Controller(config, directory=run) as first:
        with pytest.raises(adr.UnavailableError, match="in use by another controller"):
            adr.Controller(config, directory=run)
        first.submit_value(MASS, 0.8, 0.01)
        assert RunDirectory(run).read_status().measurements == 1


def test_a_user_s_own_config_is_never_overwritten(config, tmp_path):
    with pytest.raises(adr.InputError, match=r"would overwrite config\.yaml"):
        adr.Controller(config, directory=tmp_path)


def test_damaged_files_are_named(config, run):
    run.mkdir()
    (run / "adr.db").write_text("These are not the bytes of a database. " * 9)
    with pytest.raises(adr.InputError, match=r"adr\.db: not the database of a run"):
        adr.Controller(config, directory=run)
    np.save(one_array := io.BytesIO(), np.zeros(3))
    for content in (b"nor of arrays", one_array.getvalue()):
        (run / "checkpoint.npz").write_bytes(content)
        with pytest.raises(adr.InputError, match=r"checkpoint\.npz: damaged"):
            RunDirectory(run).load_checkpoint()

"""The lock of a run directory, and files that do not belong to a run."""

import io
import itertools
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import adr
from adr.cli.run_reader import open_run
from adr.store import RunDirectory

from support.made_up import train, unit_parameters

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


def test_every_version_is_read_back_although_most_hold_only_changes(make_config, run):
    config, rng = make_config(parameters=unit_parameters(100)), np.random.default_rng(0)
    with adr.Controller(config, directory=run) as controller:
        made = [controller.ranges()]
        for index in rng.integers(100, size=70):
            made.append(controller.pin(f"p{index}", *np.sort(rng.random(2))))
    for after in (0, 1, 63, 64, 65, 70, 71, 2**70):
        with open_run(run, None, None) as saved:
            read = list(saved.history(after))
        assert [(ranges.version, dict(ranges)) for ranges in read] == [
            (ranges.version, dict(ranges)) for ranges in made[after:]
        ]
    with closing(sqlite3.connect(run / "adr.db")) as sql:
        [(total, most)] = sql.execute(
            "SELECT sum(length(ranges)), max(length(ranges)) FROM versions"
        )
    assert total < 4 * most


def test_a_large_config_is_saved_less_often_but_its_counts_are_not(make_config, run):
    config, now = make_config(parameters=unit_parameters(150)), itertools.count()
    with adr.Controller(config, directory=run, clock=lambda: next(now) / 4) as controller:
        train(controller, lambda _: 1, 50, size=16)
        seconds = next(now) / 4
        with RunDirectory(run).open_store() as store:
            assert store.document("tally")["episodes"] >= 49 * 16
            assert seconds / 30 < len(store.samples(0, 1000)) <= 1 + seconds / 18

"""A run directory that cannot be written, such as a backup."""

import shutil
import subprocess

import pytest

import adr

from support.paths import FORMATS
from support.processes import command, json_of


@pytest.fixture
def read_only(tmp_path):
    """Returns a folder as a read-only mount, since root may write whatever the modes say."""
    view = tmp_path / "backup"

    def read_only(folder):
        view.mkdir()
        if subprocess.run(
            ["mount", "--bind", "-o", "ro", folder, view], capture_output=True
        ).returncode:
            pytest.skip("it needs the right to mount a folder")
        return view

    yield read_only
    subprocess.run(["umount", "--lazy", view], capture_output=True)


def test_status_history_evaluate_and_export_read_it(read_only, tmp_path):
    run = read_only(shutil.copytree(FORMATS / "1/run", tmp_path / "run"))
    version = json_of("status", "--dir", run)["version"]
    assert json_of("history", "--dir", run)["versions"][-1]["version"] == version
    assert json_of("evaluate", run, "--episodes", 8, "--no-forecast")["success_rate"] > 0.5
    command("export", run, "--only", "ranges", "--only", "npz", cwd=tmp_path, check=True)
    assert (tmp_path / "export/policy.npz").exists()


@pytest.mark.parametrize("left_out", ["nothing", "adr.db-shm"])
def test_a_copy_of_a_running_run_has_its_latest_commits(left_out, read_only, tmp_path):
    with adr.Controller(adr.load_config("pendulum"), directory=tmp_path / "run") as controller:
        controller.submit_value("link.arm.mass", 0.8, 0.01, id="latest")
        ignore = shutil.ignore_patterns(left_out)
        copy = shutil.copytree(tmp_path / "run", tmp_path / "copy", ignore=ignore)
    listed = json_of("measurements", "--dir", read_only(copy))["measurements"]
    assert [row["id"] for row in listed] == ["latest"]

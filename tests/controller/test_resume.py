"""Stopping and resuming a controller, with the same config or another."""

import shutil

import pytest

import adr
from adr.controller.fit_queue import ThreadFitExecutor
from adr.tasks import pendulum

from support import reference
from support.fitters import Endless

MASS = "link.arm.mass"
FRICTION = "joint.hinge.friction"


@pytest.fixture
def config(make_config):
    return make_config(task="pendulum", parameters={MASS: {"limits": [0.3, 1.0]}})


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def train(controller, batches, open_assignments=()):
    """Report each batch one round late. Return the last, which is still open."""
    for _ in range(batches):
        fresh = controller.assign(40)
        controller.report(
            adr.EpisodeResult(
                episode.id, episode.values[MASS] < 0.85 and episode.seed % 10 > 0, 1.0, 5
            )
            for episode in open_assignments
        )
        open_assignments = fresh
    return open_assignments


def test_a_resumed_run_decides_as_an_unbroken_one_even_after_a_move(config, run):
    with adr.Controller(config) as unbroken:
        halfway = train(unbroken, 15)
        unbroken.submit_value(MASS, 0.9, 0.01)
        expected = train(unbroken, 30, train(unbroken, 3, halfway))
    with adr.Controller(config, directory=run) as first:
        halfway = train(first, 15)
        first.submit_value(MASS, 0.9, 0.01)
        still_open = train(first, 3, halfway)
    moved = run.rename(run.with_name("moved"))
    with adr.Controller(config, directory=moved) as second:
        assert train(second, 30, still_open) == expected
    for field in ("version", "cause", "parameters", "episodes", "steps", "success_rate"):
        assert getattr(second.status(), field) == getattr(unbroken.status(), field)


def test_the_seed_seeds_it_and_neighboring_seeds_share_nothing(make_config):
    first, again, neighbor = (
        adr.Controller(make_config(task="pendulum", seed=seed)).assign(500) for seed in (1, 1, 2)
    )
    assert first == again
    assert not {assignment.seed for assignment in first} & {
        assignment.seed for assignment in neighbor
    }


def test_an_assignment_expires_after_an_hour(config):
    now = [0.0]
    controller = adr.Controller(config, clock=lambda: now[0])
    early, late = (adr.EpisodeResult(assignment.id, False) for assignment in controller.assign(2))
    now[0] = 3599
    assert controller.report([early]) == 1
    now[0] = 3601
    assert controller.report([late]) == 0


def test_what_was_acknowledged_is_on_disk_and_no_id_is_issued_twice(config, run, tmp_path):
    with adr.Controller(config, directory=run) as controller:
        last_id = train(controller, 10)[-1].id
        controller.submit_value(MASS, 0.8, 0.01, id="scale")
        crashed = shutil.copytree(run, tmp_path / "as a crash would leave it")
    with adr.Controller(config, directory=crashed) as resumed:
        assert resumed.ranges() == controller.ranges()
        assert resumed.submit_value(MASS, 0.8, 0.01, id="scale").duplicate
        assert resumed.assign(1)[0].id > last_id


def test_a_fit_that_a_stop_cuts_short_runs_again(config, run, tmp_path):
    log, executor = reference.write_log(tmp_path / "swing.csv", 3, mass=0.8), Endless()
    with adr.Controller(config, directory=run, fit_executor=executor) as controller:
        id = controller.submit_logs(log).id
        assert executor.started.wait(30)
    log.unlink()
    with adr.Controller(config, directory=run) as controller:
        assert controller.wait(id).state == "applied"
        assert controller.ranges()[MASS].center == pytest.approx(0.8, abs=0.02)


def test_a_fit_that_fails_is_held_and_the_next_one_runs(config, tmp_path):
    class Broken(ThreadFitExecutor):
        def fit(self, config, logs, progress):
            raise ZeroDivisionError(str(logs))

    with adr.Controller(config, fit_executor=Broken()) as controller:
        logs = [reference.write_log(tmp_path / f"{seed}.csv", 1, seed) for seed in range(2)]
        receipts = [controller.wait(controller.submit_logs(log).id) for log in logs]
    for seed, receipt in enumerate(receipts):
        assert receipt.state == "held"
        assert f"3 times: ZeroDivisionError: {seed}.csv" in receipt.reason


def test_other_limits_and_more_parameters_make_a_version_and_refit_the_logs(
    config, make_config, run, tmp_path
):
    with adr.Controller(config, directory=run) as controller:
        train(controller, 30)
        log = reference.write_log(tmp_path / "swing.csv", 4, mass=0.7, friction=0.1)
        id = controller.wait(controller.submit_logs(log).id).id
        before = controller.status()
    parameters = {MASS: {"limits": [0.55, 0.9]}, FRICTION: {"limits": [0, 0.3]}}
    with adr.Controller(
        make_config(task="pendulum", parameters=parameters), directory=run
    ) as controller:
        ranges = controller.ranges()
        assert ranges.version == before.version + 1
        assert ranges.cause == f"resumed with changes to parameters.{MASS}, parameters.{FRICTION}"
        assert before.parameters[MASS].low < 0.55 <= ranges[MASS].low
        assert controller.wait(id).state == "applied"
        after = controller.status()
    assert (after.measurements, after.episodes) == (1, before.episodes)
    assert after.parameters[FRICTION].estimate.value == pytest.approx(0.1, abs=0.02)
    assert adr.load_config(run / "config.yaml").space.names == (MASS, FRICTION)


def test_a_new_range_applies_and_a_value_beyond_new_limits_is_held(config, make_config, run):
    with adr.Controller(config, directory=run) as controller:
        controller.submit_value(MASS, 0.95, 0.01, id="scale")
    narrower = make_config(
        task="pendulum", parameters={MASS: {"limits": [0.3, 0.8], "range": [0.4, 0.7]}}
    )
    with adr.Controller(narrower, directory=run) as controller:
        assert "outside the limits" in controller.receipt("scale").reason
        assert controller.ranges()[MASS] == adr.Range(0.4, 0.7, 0.6)
    with adr.Controller(config, directory=run) as controller:
        assert controller.status().parameters[MASS].estimate.value == pytest.approx(0.95)


def test_another_robot_or_task_is_refused_untouched(config, make_config, run, tmp_path):
    adr.Controller(config, directory=run).close()
    before = {path: path.read_bytes() for path in run.iterdir()}
    urdf = pendulum.URDF.read_text()
    (tmp_path / "longer.urdf").write_text(urdf.replace("0 0 -0.5", "0 0 -0.7"))
    for other, message in [
        (make_config(task="pendulum", robot={"urdf": "longer.urdf"}), "another robot"),
        (make_config(task="pendulum", robot={"control_period": 0.01}), "another robot section"),
        (make_config(robot={"urdf": str(pendulum.URDF)}), "the task pendulum"),
    ]:
        with pytest.raises(adr.InputError, match=message):
            adr.Controller(other, directory=run)
    assert {path: path.read_bytes() for path in run.iterdir()} == before

    (tmp_path / "same.urdf").write_text(urdf + "<!-- A comment makes no other robot. -->")
    with adr.Controller(
        make_config(task="pendulum", robot={"urdf": "same.urdf"}), directory=run
    ) as same:
        assert same.ranges().version == 2

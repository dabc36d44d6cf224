"""No wrong measurement lasts: retractions, odd robots, wrong clocks, and logs sent twice."""

import time

import numpy as np
import pytest

import adr
from adr.controller import intake

from support.fitters import Endless
from support.made_up import edges_of, train
from support.sample_log import HEADER, TEXT, table

PARAMETERS = {"mass": {"limits": [0.1, 10], "nominal": 1.0}, "friction": {"limits": [0, 1]}}


@pytest.fixture
def config(make_config):
    return make_config(parameters=PARAMETERS)


@pytest.fixture
def controller(config):
    with adr.Controller(config) as controller:
        yield controller


def light(values):
    return values[:, 0] < 2


def mass_of(controller):
    return controller.status().parameters["mass"]


@pytest.mark.parametrize("batches_before", [0, 20])
@pytest.mark.parametrize("frozen", [False, True])
def test_nothing_remains_of_a_retracted_value(config, tmp_path, batches_before, frozen):
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        train(controller, light, batches_before)
        controller.submit_value("mass", 9.1, 0.01, id="typo")
        train(controller, light, 20)
        assert mass_of(controller).center > 1.5
        if frozen:
            controller.freeze()
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        controller.retract("typo")
        mass = mass_of(controller)
        assert mass.estimate is None
        assert not any(side.conflict for side in mass.sides.values())
        assert (mass.center, mass.high < 2.3) == (1.0, True)


@pytest.mark.parametrize("hold", [adr.Controller.freeze, lambda c: c.pin("mass", 0.9, 1.1)])
def test_a_held_range_returns_to_exactly_where_it_was(controller, hold):
    train(controller, light, 20)
    before = dict(hold(controller))
    controller.submit_value("mass", 9.1, 0.01, id="typo")
    assert mass_of(controller).high > 9.1
    controller.retract("typo")
    assert dict(controller.ranges()) == before


def test_a_range_that_was_cut_and_then_frozen_is_given_back(controller):
    before = train(controller, lambda _: 1, 20)[-1]
    controller.submit_value("mass", 1.5, 0.01, id="typo")
    controller.freeze()
    assert mass_of(controller).high < 3
    controller.retract("typo")
    assert (edges_of(controller) == before).all()


def random_measurement(rng):
    origin = {
        "robot": f"robot {rng.integers(6)}",
        "time": rng.choice([5, 1.7e9, 4e9]) + rng.random(),
    }
    if rng.random() < 0.2:
        return "submit_outcomes", (int(rng.integers(20)), 20), origin
    name, usual = ("mass", 1.5) if rng.random() < 0.6 else ("friction", 0.1)
    value = usual * rng.choice([1, 1, 1, 1.2, 6]) + rng.normal(0, 0.005)
    return "submit_value", (name, value, 0.01), origin


@pytest.mark.parametrize("seed", range(12))
def test_retracted_measurements_leave_the_estimate_as_if_they_had_never_come(config, seed):
    rng = np.random.default_rng(seed)
    with adr.Controller(config) as corrected, adr.Controller(config) as clean:
        sent = {}
        for step in range(40):
            method, arguments, origin = sent[str(step)] = random_measurement(rng)
            getattr(corrected, method)(*arguments, id=str(step), **origin)
            if step % 3 == 2:
                batch = corrected.assign_arrays(16)  # With noise, they move no success rate.
                corrected.report_arrays(batch.ids, np.ones(16, bool), explored=np.ones(16, bool))
            while sent and rng.random() < 0.3:
                sent.pop(id := str(rng.choice(list(sent))))
                corrected.retract(id)
        for id, (method, arguments, origin) in sent.items():
            getattr(clean, method)(*arguments, id=id, **origin)

        def outcome(controller):
            bounds = controller._experiment._bounds
            covered = np.where(bounds.estimate.identified, bounds.measured_interval, 0)
            figures = [bounds.estimate.mean, bounds.estimate.stderr, bounds.target_center()]
            return np.r_[*figures, *covered, bounds.max_margin]

        assert outcome(corrected) == pytest.approx(outcome(clean))
        states = {entry.id: entry.state for entry in corrected.measurements() if entry.id in sent}
        assert states == {entry.id: entry.state for entry in clean.measurements()}


def weigh_fleet(controller, masses):
    for index, mass in enumerate(masses):
        controller.submit_value("mass", mass, 0.005, robot=f"robot {index}", id=str(index))


@pytest.mark.parametrize("odd", [0, 7, 15])
def test_one_robot_far_from_its_fleet_is_held_until_it_is_accepted(controller, odd):
    masses = np.random.default_rng(0).normal(0.95, 0.02, 16)
    masses[odd] *= 10
    weigh_fleet(controller, masses)
    [held] = [entry for entry in controller.measurements() if entry.state == "held"]
    assert (held.id, "15 other robots" in held.reason) == (str(odd), True)
    assert 0.7 < mass_of(controller).low < mass_of(controller).high < 1.3
    assert controller.accept(held.id).state == "applied"
    assert mass_of(controller).high > masses[odd] - 0.02
    controller.retract(held.id)
    assert mass_of(controller).high < 1.3


def test_an_accepted_change_does_not_vouch_for_a_later_one(controller):
    weigh_fleet(controller, [0.9, 1.1, 1.0, 1.0])
    controller.accept(controller.submit_value("mass", 1.1, 0.005, robot="robot 3").id)
    for mass in (9.5, 9.501):
        assert controller.submit_value("mass", mass, 0.005, robot="robot 3").state == "held"


@pytest.mark.parametrize("masses", [[1, 1, 1, 1, 1.3], [1] * 6 + [4] * 4, [1, 2, 3, 5, 8], [1, 9]])
def test_robots_that_merely_differ_are_not_held(controller, masses):
    weigh_fleet(controller, masses)
    assert controller.status().held_measurements == 0


def test_one_robot_s_failures_widen_a_little_and_where_the_estimate_is_unsure(controller):
    controller.submit_value("mass", 5, 0.001)
    controller.submit_value("friction", 0.5, 0.02)
    train(controller, lambda _: 1, 20)
    before = np.ptp(edges_of(controller), axis=0) / [9.9, 1]
    for _ in range(5):
        controller.submit_outcomes(0, 50, robot="broken")
    assert controller.status().max_margin == pytest.approx(0.2)
    train(controller, lambda _: 1, 60)
    growth = np.ptp(edges_of(controller), axis=0) / [9.9, 1] - before
    assert growth == pytest.approx([0, 0.2], abs=0.01)
    controller.submit_outcomes(0, 50, robot="another")
    assert controller.status().max_margin == pytest.approx(0.3)


YEAR_2099 = 4.07e9


@pytest.mark.parametrize(
    ("first", "later"), [(YEAR_2099, None), (None, 12.0), (5000.0, 12.0), (None, 946_684_900.0)]
)
def test_a_time_that_cannot_be_true_silences_nothing(controller, first, later):
    for mass, when in ((1.0, first), (1.001, first), (1.5, later), (1.501, later)):
        controller.submit_value("mass", mass, 0.005, time=when)
    assert mass_of(controller).estimate.value == pytest.approx(1.5, abs=0.01)


def test_nor_does_one_that_was_stored_without_its_arrival(config, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, adr.Controller(config, directory=tmp_path / "run") as old:
        patch.setattr(intake, "_YEAR_2001", 0)
        patch.setattr(time, "time", lambda: 2 * YEAR_2099)
        for mass, when in ((1.0, YEAR_2099), (1.001, YEAR_2099), (1.5, 1.7e9), (1.501, 1.7e9)):
            old.submit_value("mass", mass, 0.005, time=when)
        assert mass_of(old).estimate.value == pytest.approx(1, abs=0.01)
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        assert mass_of(controller).estimate.value == pytest.approx(1.5, abs=0.01)


def test_a_log_is_known_by_what_was_read_from_it(tmp_path):
    def submit(content):
        (tmp_path / "log").write_bytes(content)
        return controller.submit_logs(tmp_path / "log")

    with adr.Controller(adr.load_config("pendulum"), fit_executor=Endless()) as controller:
        first = submit(TEXT.encode())
        reordered = table("hinge.position,t,hinge.command", lambda i: (-i / 8, 7 + i / 100, i / 2))
        for again in (TEXT.replace("\n", "\r\n").encode(), reordered.encode("utf-16")):
            receipt = submit(again)
            assert (receipt.id, receipt.duplicate) == (first.id, True)
        assert not submit(table(HEADER, lambda i: (i / 100, i / 2, -i / 7)).encode()).duplicate

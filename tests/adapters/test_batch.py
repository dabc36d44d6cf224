"""Batched simulators, and draws that last for many episodes."""

import time

import numpy as np
import pytest

import adr

from support.servers import endpoint_of

PARAMETERS = {"wind": {"limits": [0, 1], "nominal": 0.1}, "custom.hue": {"limits": [0, 1]}}


@pytest.fixture(params=["in process", "over gRPC"])
def controller(request, make_config):
    with endpoint_of(make_config(parameters=PARAMETERS), request.param) as endpoint:
        yield endpoint


def test_each_numbered_episode_counts_once(controller, caplog):
    ids = controller.assign_arrays(3).ids
    counts = [controller.report_arrays(ids, [True] * 3, episode=[n] * 3) for n in (0, 2, 1, 2, 0)]
    assert counts == [3, 3, 3, 0, 0]
    controller.abandon(ids[:1].tolist())
    assert controller.report_arrays(ids, [True] * 3, episode=[3] * 3) == 2
    assert controller.status().episodes == 11
    assert not caplog.text


def test_repeats_without_numbers_are_pointed_out(controller, caplog):
    ids = controller.assign_arrays(3).ids
    assert [controller.report_arrays(ids, [True] * 3) for _ in range(3)] == [3, 0, 0]
    assert caplog.text.count("number them with `episode`") == 1


def test_a_draw_outlasts_a_restart_of_the_service(make_config, tmp_path):
    config = make_config(parameters=PARAMETERS)
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        ids = controller.assign_arrays(2).ids
        controller.report_arrays(ids, [True, False], episode=[0, 0])
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        assert controller.report_arrays(ids, [True, False], episode=[0, 1]) == 1


def test_draws_that_fail_soon_and_often_bias_neither_the_rate_nor_the_edge(controller):
    rounds, episodes = 12, 0
    with adr.RandomizeBatch(controller, 256) as batch:
        for _ in range(rounds):
            fails = batch.draw()[:, 0] > 0.6
            batch.report(None, ~fails)
            for _ in range(10):
                batch.report(fails, np.zeros(fails.sum(), bool))
            episodes += 256 + 10 * fails.sum()
    status = controller.status()
    wind = status.parameters["wind"]
    assert status.episodes == episodes
    assert wind.high == pytest.approx(0.6, abs=0.06)
    assert status.success_rate > 0.85


def test_a_measurement_moves_the_draws_after_a_pause(controller):
    with adr.RandomizeBatch(controller, 64) as batch:
        for _ in range(5):
            batch.draw()
        controller.submit_value("wind", 0.9, stderr=0.001)
        time.sleep(1.1)
        assert np.median(batch.draw()[:, 0]) == pytest.approx(0.9, abs=0.01)


def test_mistakes_are_named(controller):
    with adr.RandomizeBatch(controller, 4) as batch:
        assert batch.draw([]).shape == (0, 2)
        batch.draw()
        for arguments, message in [
            (([4], [True]), "has 4 environments"),
            (([0, 1], [True]), "flat arrays of one length"),
            (([0], None, [1.0]), "success is missing"),
            (([2], [True], [np.nan]), "environment 2: .* not a finite number"),
        ]:
            with pytest.raises(adr.InputError, match=message):
                batch.report(*arguments)
    with pytest.raises(adr.InputError, match="is closed"):
        batch.draw()

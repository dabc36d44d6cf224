"""The training loop, without remote workers."""

from contextlib import closing

import numpy as np
import pytest

import adr
from adr.rl.evaluation import score
from adr.rl.training import STEPS_PER_UPDATE, Trainer
from adr.store import RunDirectory

from support.paths import FORMATS


def test_it_trains_for_the_updates_asked_and_resumes_from_its_checkpoint():
    config = adr.load_config("pendulum")
    with adr.Controller(config) as controller:
        with closing(Trainer(config, controller, {})) as first:
            untrained = first.learner.checkpoint
            first.run(lambda: first.updates < 2)
        saved = first.learner.checkpoint
        assert first.updates == 2
        assert saved["features/count"] == 2 * STEPS_PER_UPDATE
        assert not np.array_equal(saved["actor/0/weight"], untrained["actor/0/weight"])

        with closing(Trainer(config, controller, saved)) as resumed:
            np.testing.assert_equal(resumed.learner.checkpoint, saved)
            resumed.run(lambda: resumed.updates < 1)
        assert resumed.learner.checkpoint["features/count"] == 3 * STEPS_PER_UPDATE


def test_abandoned_episodes_are_never_reported(caplog):
    config = adr.load_config("pendulum")
    with adr.Controller(config) as controller, closing(Trainer(config, controller, {})) as trainer:
        trainer.run(lambda: trainer.updates < 2)
        trainer.abandon_episodes()
        trainer.run(lambda: not controller.status().episodes)
    assert "not counted" not in caplog.text


@pytest.mark.parametrize(("success_return", "rate"), [(-1000, 1), (1000, 0)])
def test_an_evaluation_judges_by_the_return_where_the_config_does(
    make_config, success_return, rate
):
    config = make_config(
        task="pendulum", parameters={}, adaptation={"success_return": success_return}
    )
    policy = RunDirectory(FORMATS / "1/run").policy(adr.load_config("pendulum"))
    assert score(config, config.simulation.model, policy, "pybullet", 8, 0).success_rate == rate

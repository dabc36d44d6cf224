"""The full loop and its rivals. All train with the built-in learner, for the same steps."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
from hidden_robots import Hidden

import adr
from adr.config import Config, config_document, dump_config, parse_config
from adr.core.measurements import LogFiles
from adr.estimation.forecast import Forecaster, RealEpisodes
from adr.policy.network import PolicyNetwork
from adr.rl.forecast_trials import run_trials
from adr.rl.training import STEPS_PER_UPDATE, Trainer
from adr.sysid.identification import calibrate

STEPS = {"pendulum": 600_000, "cartpole": 1_200_000}
FULL, POINT, AROUND_POINT = "The full loop", "The fitted point", "The fitted point ±20%"
WITHOUT_DATA = {
    "No randomization": [{"strategy": "fixed", "width": 0}],
    "Fixed ±20%": [{"strategy": "fixed", "width": 0.2}],
    "The full limits": [{"strategy": "fixed", "width": np.inf}],
    "`classic`": [{"strategy": "classic", "buffer": 10, "step": s} for s in (0.05, 0.1, 0.2)],
    "`entropy`": [{"strategy": "entropy", "buffer": size} for size in (32, 64, 128)],
    "`adaptive` without measurements": [{"strategy": "adaptive"}],
}
"""The settings to choose from. With their defaults, `classic` and `entropy` widen too slowly."""
_MEASURED_AFTER = 0.25
"""The share of the full loop's steps that pass before its log arrives."""
_TRUE_EPISODES, _TOLD_EPISODES = 256, 10


def configured(
    task: str, seed: int, at: dict | None = None, width: float | None = None, **adaptation
) -> Config:
    """`width` is a share of each value to either side, or of its limits where the value is 0."""
    document = config_document(adr.load_config(task), None)
    for name, section in document["parameters"].items():
        value = section["nominal"] = (at or {}).get(name, section["nominal"])
        if width is not None:
            reach = width * (value or np.ptp(section["limits"]))
            section["range"] = np.clip([value - reach, value + reach], *section["limits"]).tolist()
    for name, value in (at or {}).items():
        document["parameters"].setdefault(name, {"nominal": value})
    return parse_config(
        dump_config(document | {"seed": seed, "adaptation": adaptation}), Path(task)
    )


def train(
    config: Config, controller: adr.Controller, measure: Callable[[], None] = lambda: None
) -> PolicyNetwork:
    updates = STEPS[config.task_name] // STEPS_PER_UPDATE

    def keep_going() -> bool:
        if trainer.updates == round(_MEASURED_AFTER * updates):
            measure()
        return trainer.updates < updates

    with closing(Trainer(config, controller, {})) as trainer:
        trainer.run(keep_going)
    return trainer.learner.policies().policy


def trained(config: Config) -> PolicyNetwork:
    with adr.Controller(config) as controller:
        return train(config, controller)


def at_the_truth(robot: Hidden) -> float:
    """Return the success of a policy that was trained at the true values, with all the effects."""
    config = configured(robot.task, 0, dict(robot.model().fixed), 0, strategy="fixed")
    return float(robot.episodes(trained(config)).mean())


def without_data(settings: dict, robots: list[Hidden], seed: int) -> list[list[float]]:
    """One policy serves every robot."""
    policy = trained(configured(robots[0].task, seed, **settings))
    return [robot.scores(policy, seed) for robot in robots]


def full_loop(robot: Hidden, seed: int) -> dict:
    config, found = configured(robot.task, seed), {}
    with tempfile.TemporaryDirectory() as folder:
        outbox, run = robot.outbox(seed, Path(folder, "outbox")), Path(folder, "run")
        with adr.Controller(config, directory=run) as controller:
            policy = train(
                config, controller, lambda: controller.wait(outbox.send(controller)[0].id)
            )
            [log], (_, belief, step) = controller.measurements(), controller.forecast_inputs()
        found["log"], found["point"] = log.reason or log.state, belief.located_values(config.space)
        if log.state == "held":  # The rivals have no gate, and use the fit all the same.
            found["point"] = calibrate(config, LogFiles.read((run / "logs").glob("*"), {})).values
    forecaster = Forecaster(run_trials(config, policy, belief, step))
    told, unseen = np.split(
        robot.episodes(policy, _TOLD_EPISODES + _TRUE_EPISODES), [_TOLD_EPISODES]
    )
    reports = ([], [RealEpisodes(int(told.sum()), len(told), step)])
    return found | {
        "scores": robot.scores(policy, seed),
        "true_rate": float(unseen.mean()),
        "forecasts": [asdict(forecaster.forecast([each], ())) for each in reports],
    }


def around(robot: Hidden, seed: int, point: dict, width: float) -> list[float]:
    """It has the fit from its first step on."""
    return robot.scores(trained(configured(robot.task, seed, point, width, strategy="fixed")), seed)

"""The full loop and its rivals. All train with the built-in learner, for the same steps."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
from hidden_robots import HiddenRobot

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
_TRUE_EPISODES, _REPORTED_EPISODES = 256, 10


def set_ranges(document: dict, at: dict | None, width: float | None) -> None:
    """`width` is a share of each value to either side, or of its limits where the value is 0."""
    for name, section in document["parameters"].items():
        value = section["nominal"] = (at or {}).get(name, section["nominal"])
        if width is not None:
            half_width = width * (abs(value) or np.ptp(section["limits"]))
            ends = [value - half_width, value + half_width]
            section["range"] = np.clip(ends, *section["limits"]).tolist()


def make_config(
    task: str, seed: int, at: dict | None = None, width: float | None = None, **adaptation
) -> Config:
    document = config_document(adr.load_config(task), None)
    set_ranges(document, at, width)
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


def train_without_logs(config: Config) -> PolicyNetwork:
    with adr.Controller(config) as controller:
        return train(config, controller)


def at_the_truth(robot: HiddenRobot) -> float:
    """Return the success of a policy that was trained at the true values, with all the effects."""
    config = make_config(robot.task, 0, dict(robot.model().fixed), 0, strategy="fixed")
    return float(robot.episodes(train_without_logs(config)).mean())


def without_data(settings: dict, robots: list[HiddenRobot], seed: int) -> list[list[float]]:
    """One policy serves every robot."""
    policy = train_without_logs(make_config(robots[0].task, seed, **settings))
    return [robot.scores(policy, seed) for robot in robots]


def full_loop(robot: HiddenRobot, seed: int) -> dict:
    config, result = make_config(robot.task, seed), {}
    with tempfile.TemporaryDirectory() as folder:
        outbox, run = robot.outbox(seed, Path(folder, "outbox")), Path(folder, "run")
        with adr.Controller(config, directory=run) as controller:
            policy = train(
                config, controller, lambda: controller.wait(outbox.send(controller)[0].id)
            )
            [log], (_, estimate, step) = controller.measurements(), controller.forecast_inputs()
        result["log"] = log.reason or log.state
        result["point"] = estimate.constrained_values(config.space)
        if log.state == "held":  # The rivals have no gate, and use the fit all the same.
            result["point"] = calibrate(config, LogFiles.read((run / "logs").glob("*"), {})).values
    forecaster = Forecaster(run_trials(config, policy, estimate, step))
    reported, unseen = np.split(
        robot.episodes(policy, _REPORTED_EPISODES + _TRUE_EPISODES), [_REPORTED_EPISODES]
    )
    reports = ([], [RealEpisodes(int(reported.sum()), len(reported), step)])
    return result | {
        "scores": robot.scores(policy, seed),
        "true_rate": float(unseen.mean()),
        "forecasts": [asdict(forecaster.forecast([episodes], ())) for episodes in reports],
    }


def around(robot: HiddenRobot, seed: int, point: dict, width: float) -> list[float]:
    """It has the fit from its first step on."""
    config = make_config(robot.task, seed, point, width, strategy="fixed")
    return robot.scores(train_without_logs(config), seed)

"""`reach` with and without visual randomization, under conditions that neither has trained on.

MUJOCO_GL=osmesa python benchmarks/vision.py FOLDER
"""

import sys
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from watched_run import WatchedRun

import adr
from adr.core.arrays import Array
from adr.policy.network import PolicyNetwork
from adr.rl.sampler import run_episodes
from adr.sim.model.names import quantity_of
from adr.store import RunDirectory
from adr.tasks.environment import Environment

STEPS, EPISODES, ROBOTS, BEYOND = 1_000_000, 256, 64, 0.2
CONFIG = adr.load_config("reach")
GROUPS = (
    ("light.*",),
    ("link.*.red", "link.*.green", "link.*.blue"),
    ("camera.?", "camera.roll", "camera.pitch", "camera.yaw"),
)
CONTENDERS = {"With it": "task: reach\n", "Without": "task: reach\nparameters: {}\n"}


def conditions() -> dict[str, Array]:
    """In those left out, one value of each group lies outside its limits, where it can."""
    space, rng = CONFIG.space, np.random.default_rng(0)
    within = space.from_unit(rng.random((EPISODES, len(space))))
    left_out, rig = within.copy(), CONFIG.simulation.model.rig
    for patterns in GROUPS:
        ways = [
            (column, limit, step)
            for column, parameter in enumerate(space.parameters)
            if any(fnmatchcase(parameter.name, pattern) for pattern in patterns)
            for low, high in [quantity_of(parameter.name, rig).possible]
            for limit, step in zip(
                parameter.limits, BEYOND * space.span[column] * np.r_[-1, 1], strict=True
            )
            if low <= limit + step <= high
        ]
        for row in left_out:
            column, limit, step = ways[rng.integers(len(ways))]
            row[column] = limit + step * rng.random()
    return {"nominal": np.tile(space.nominal, (EPISODES, 1)), "within": within, "out": left_out}


def success(policy: PolicyNetwork, values: Array, renderer: str) -> str:
    batches, model = np.arange(EPISODES).reshape(-1, ROBOTS), CONFIG.simulation.model
    try:
        with closing(Environment(CONFIG.task, model, ROBOTS, renderer, renderer)) as environment:
            outcomes = [
                run_episodes(environment, policy, values[batch], batch.tolist())
                for batch in batches
            ]
    except adr.InputError as error:
        return str(error)
    return f"{np.mean(outcomes):.1%}"


def scores(policy: PolicyNetwork) -> list[str]:
    drawn = conditions()
    in_mujoco = [success(policy, drawn[name], "mujoco") for name in ("nominal", "out")]
    return [success(policy, values, "pybullet") for values in drawn.values()] + in_mujoco


def row(name: str, folder: Path) -> str:
    folder.mkdir(parents=True)
    (config := folder / "reach.yaml").write_text(CONTENDERS[name])
    run = WatchedRun(config, folder)
    run.watch_until(STEPS, every=5)
    run.stop()
    cost = f"{run.moments[-1].seconds / 60:.0f} min | {run.peak_bytes / 1e9:.1f} GB"
    policy = PolicyNetwork.from_checkpoint(RunDirectory(folder / "run").trained_checkpoint())
    return f"| {name} | {cost} | {' | '.join(scores(policy))} |"


if __name__ == "__main__":
    print(
        "| Randomization | Time | Memory | Nominal | Within | Left out | MuJoCo | Left out there |"
    )
    print("|---" * 8 + "|")
    for name in CONTENDERS:
        print(row(name, Path(sys.argv[1], name.replace(" ", "-").lower())), flush=True)

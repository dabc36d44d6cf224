"""`adr finetune` beside recentering alone, from the same policy and the same 20 real episodes.

PYTHONPATH=tests python benchmarks/finetuning.py FOLDER [SEED...]
"""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", NPROC="1")  # A process for each core, so a thread for each.

import numpy as np
from watched_run import ADR

import adr
from adr.config import Config
from adr.policy.network import PolicyNetwork
from adr.rl.evaluation import score
from adr.robot import program
from adr.robot.stand_in import StandIn, hidden_model
from adr.service.demo_scenarios import SCENARIOS
from adr.store import RunDirectory

STEPS_BEFORE, STEPS_AFTER, REAL_EPISODES, EPISODES = 600_000, 1_000_000, 20, 256
STAND_INS = {"A lopsided motor": "{actuator: 'support.lopsided:Lopsided'}", "A plain motor": "{}"}


def command(*arguments: object) -> None:
    words = [*ADR, *map(str, arguments), "--workers", "0"]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def train(config: Path, run: Path, steps: int) -> None:
    command("run", config, "--dir", run, "--listen", "127.0.0.1:0", "--steps", steps)


def success(run: Path, hardware: Config) -> float:
    policy = PolicyNetwork.from_checkpoint(RunDirectory(run).trained_checkpoint())
    model = hidden_model(hardware, SCENARIOS["pendulum"].values)
    return score(hardware, model, policy, "mujoco", EPISODES, seed=1).success_rate


def first_policy(folder: Path, seed: int) -> Path:
    (config := folder / f"{seed}.yaml").write_text(f"task: pendulum\nseed: {seed}\n")
    train(config, run := folder / f"first-{seed}", STEPS_BEFORE)
    return run


def trial(first: Path, stand_in: str, seed: int) -> list[float]:
    """Return the success before, after recentering alone, and after fine-tuning."""
    (folder := first.with_name(f"{stand_in.split()[1]}-{seed}")).mkdir()
    (folder / "hardware.yaml").write_text(f"task: pendulum\nrobot: {STAND_INS[stand_in]}\n")
    hardware, outbox = adr.load_config(folder / "hardware.yaml"), adr.Outbox(folder / "outbox")
    recentered = RunDirectory(shutil.copytree(first, folder / "recentered"))
    with adr.Controller(adr.load_config(recentered.config), directory=recentered.path) as service:
        robot = StandIn(hardware, SCENARIOS["pendulum"].values, seed)
        program.try_policy(robot, service.policy(), REAL_EPISODES, outbox, logged=True)
        for receipt in outbox.send(service):
            service.wait(receipt.id)
        steps = service.status().steps
    tuned = shutil.copytree(recentered.path, folder / "tuned")
    train(recentered.config, recentered.path, steps + STEPS_AFTER)
    command("finetune", tuned, "--steps", STEPS_AFTER)
    return [success(run, hardware) for run in (first, recentered.path, tuned)]


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    seeds = list(map(int, sys.argv[2:])) or [0, 1, 2]
    print("| Stand-in | Before | Recentering alone | Fine-tuning |\n|---|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        firsts = list(pool.map(first_policy, [folder] * len(seeds), seeds))
        trials = {name: pool.map(trial, firsts, [name] * len(seeds), seeds) for name in STAND_INS}
        for name, results in trials.items():
            cells = (
                f"{rates.mean():.1f} ({', '.join(f'{rate:.0f}' for rate in rates)})"
                for rates in 100 * np.transpose(list(results))
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)

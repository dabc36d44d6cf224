"""What `adr` costs other people's trainers, and whether it scores their policies as they do.

python benchmarks/own_stack.py [batch | speed | policy]...
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import gymnasium
import hopper
import numpy as np
import torch
import yaml
from overhead import served
from scipy.stats import binomtest
from stable_baselines3 import PPO
from watched_run import ADR

import adr

HOPPER = Path(__file__).parent.parent / "examples/sb3_hopper.yaml"
ENVIRONMENTS, PARAMETERS, STEPS = 4096, 300, 1000
STEP_SECONDS = 0.02  # A simulator's step on a GPU, during which the trainer's thread waits
TURNS, TURN_STEPS = 60, 512
TRAINING_STEPS, EPISODES = 150_000, 256


def batch(folder: Path) -> None:
    """Episodes end at random, and succeed while the first five parameters are small."""
    config = folder / "wide.yaml"
    parameters = {f"p{index}": {"limits": [0, 1], "nominal": 0.1} for index in range(PARAMETERS)}
    config.write_text(yaml.safe_dump({"parameters": parameters}))
    rng = np.random.default_rng(0)
    with served(config, folder) as service:
        for length in (1000, 100):
            before, ended, seconds = service.status().episodes, 0, []
            with adr.RandomizeBatch(service, ENVIRONMENTS) as draws:
                draws.draw()
                for _ in range(STEPS):
                    time.sleep(STEP_SECONDS)
                    done = np.flatnonzero(rng.random(ENVIRONMENTS) < 1 / length)
                    success = draws.values[done, :5].max(axis=1) < 0.6
                    start = time.perf_counter()
                    draws.report(done, success, 1.0 * success, np.full(len(done), length))
                    draws.draw(done)
                    seconds.append(time.perf_counter() - start)
                    ended += len(done)
            counted = service.status().episodes - before
            mean, worst = 1000 * np.mean(seconds), 1000 * np.quantile(seconds, 0.99)
            print(
                f"Episodes of {length} steps: {mean:.2f} ms a step, and {worst:.2f} at the 99th "
                f"percentile. {counted} of {ended} episodes counted."
            )


def speed(folder: Path) -> None:
    """A delay and a sensor's noise need work in every step, and the rest only at a reset."""
    document = yaml.safe_load(HOPPER.read_text())
    del document["parameters"]["actuator.foot_joint.delay"]
    del document["parameters"]["sensor.rooty.noise"]
    (physics := folder / "physics.yaml").write_text(yaml.safe_dump(document))
    for name, config in {"The example": HOPPER, "Its physics alone": physics}.items():
        bare, wrapped = training_seconds(config, folder)
        error = 1.96 * np.std(wrapped - bare) / wrapped.mean() / np.sqrt(len(bare))
        print(f"{name} costs {1 - bare.sum() / wrapped.sum():.1%} ± {error:.1%} of the speed.")


def training_seconds(config: Path, folder: Path) -> np.ndarray:
    """A bare and a wrapped model train in turns, which evens out the machine's noise."""
    with served(config, folder) as service, ExitStack() as stack:
        envs = gymnasium.make("Hopper-v5"), adr.Randomize(gymnasium.make("Hopper-v5"), service)
        models = [
            PPO("MlpPolicy", stack.enter_context(e), n_steps=TURN_STEPS, seed=0) for e in envs
        ]
        seconds = np.zeros((TURNS, 2))
        for turn in range(TURNS):
            for index in np.roll([0, 1], turn):
                start = time.perf_counter()
                models[index].learn(TURN_STEPS, reset_num_timesteps=False)
                seconds[turn, index] = time.perf_counter() - start
    return seconds[1:].T


def policy(folder: Path) -> None:
    """Success is the usual return of 1,600, and then each quartile of the policy's own returns."""
    model = PPO("MlpPolicy", "Hopper-v5", seed=0).learn(TRAINING_STEPS)
    actor = torch.nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net)
    torch.onnx.export(actor, (torch.zeros(1, 11),), folder / "policy.onnx", dynamo=False)
    returns = np.array([episode_return(model, seed) for seed in range(EPISODES)])
    for threshold in [
        hopper.SUCCESS_RETURN,
        *np.quantile(returns, [0.25, 0.5, 0.75]).round().tolist(),
    ]:
        document = {
            "task": "hopper:Hopper",
            "robot": {"mjcf": str(hopper.MJCF)},
            "policy": {"onnx": "policy.onnx"},
            "adaptation": {"success_return": threshold},
        }
        (config := folder / "own.yaml").write_text(yaml.safe_dump(document))
        command = [*ADR, "evaluate", config, "--no-forecast", "--json"]
        ours = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
        theirs = binomtest(int((returns >= threshold).sum()), EPISODES)
        low, high = theirs.proportion_ci()
        print(
            f"A return of {threshold}: {theirs.statistic:.1%} ({low:.1%} to {high:.1%}) in "
            f"Gymnasium, {ours['success_rate']:.1%} ({ours['low']:.1%} to {ours['high']:.1%}) here"
        )


def episode_return(model: PPO, seed: int) -> float:
    env, total, done = gymnasium.make("Hopper-v5"), 0.0, False
    observation, _ = env.reset(seed=seed)
    while not done:
        observation, reward, *ends, _ = env.step(model.predict(observation, deterministic=True)[0])
        total, done = total + reward, any(ends)
    return total


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ("batch", "speed", "policy"):
            {"batch": batch, "speed": speed, "policy": policy}[name](Path(folder))

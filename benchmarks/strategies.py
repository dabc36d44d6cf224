"""The four strategies on the pendulum, with the same learner and the same steps.

python benchmarks/strategies.py
"""

import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import yaml
from scipy.stats import t
from watched_run import ADR

import adr
from adr.config import config_document
from adr.policy.network import PolicyNetwork
from adr.rl.environments import ROBOTS_PER_WORKER, make_environment
from adr.rl.sampler import run_episodes
from adr.store import RunDirectory

SEEDS = range(5)
STEPS = 600_000
EPISODES = 512
CONTENDERS = {
    "`adaptive`": ({"strategy": "adaptive"}, False),
    "`classic`, buffer 10, step 0.1": ({"strategy": "classic", "buffer": 10, "step": 0.1}, False),
    "`entropy`, buffer 32": ({"strategy": "entropy", "buffer": 32}, False),
    "`fixed` at the start's ±2%": ({"strategy": "fixed"}, False),
    "`fixed` at the full limits": ({"strategy": "fixed"}, True),
}


def trial(adaptation: dict, full_limits: bool, seed: int) -> tuple[float, float]:
    """Return the success over the full limits, and at the nominal values."""
    config = adr.load_config("pendulum")
    document = config_document(config, None) | {"seed": seed, "adaptation": adaptation}
    for section in document["parameters"].values() if full_limits else ():
        section["range"] = list(section["limits"])
    with tempfile.TemporaryDirectory() as folder:
        file, run = Path(folder, "pendulum.yaml"), Path(folder, "run")
        file.write_text(yaml.safe_dump(document, sort_keys=False))
        options = ["--dir", run, "--listen", "127.0.0.1:0", "--workers", "0", "--steps", str(STEPS)]
        subprocess.run([*ADR, "run", file, *options], check=True, stdout=subprocess.DEVNULL)
        policy = PolicyNetwork.from_checkpoint(RunDirectory(run).load_checkpoint())
    anywhere = config.space.from_unit(
        np.random.default_rng(0).random((EPISODES, len(config.space)))
    )
    nominal = np.tile(config.space.nominal, (EPISODES, 1))
    batches = np.arange(EPISODES).reshape(-1, ROBOTS_PER_WORKER)
    with closing(make_environment(config, ROBOTS_PER_WORKER)) as environment:
        full, at_nominal = (
            np.mean([run_episodes(environment, policy, values[batch], batch) for batch in batches])
            for values in (anywhere, nominal)
        )
    return full, at_nominal


if __name__ == "__main__":
    print("| Strategy | Over the full limits | At nominal values |\n|---|---|---|")
    with ProcessPoolExecutor() as pool:
        trials = {
            name: [pool.submit(trial, *contender, seed) for seed in SEEDS]
            for name, contender in CONTENDERS.items()
        }
        for name, futures in trials.items():
            rates = 100 * np.array([future.result() for future in futures])
            errors = t.ppf(0.975, len(rates) - 1) * rates.std(axis=0, ddof=1) / np.sqrt(len(rates))
            cells = (
                f"{mean:.1f} ± {error:.1f}%"
                for mean, error in zip(rates.mean(axis=0), errors, strict=True)
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)

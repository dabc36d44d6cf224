"""How many episodes a strategy needs to find edges that are known, on made-up tasks.

python benchmarks/edges.py
"""

import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from scipy.special import expit

import adr

SEEDS = range(1000, 1009)
BATCH = 64
THRESHOLDS = {"widen_above": 0.7, "narrow_below": 0.4}
ADAPTIVE = {"strategy": "adaptive"}
TUNED = [
    {"strategy": "classic", "buffer": buffer, "step": step}
    for buffer in (10, 20)
    for step in (0.01, 0.02)
]
ORIGINAL = [{"strategy": "classic", "buffer": 240, "step": step} for step in (0.01, 0.02)]
WATCHED = 20_000
"""Episodes for which the edges must then stay."""


@dataclass(frozen=True)
class Scenario:
    """The shape of a made-up task."""

    parameters: int
    softness: float = 0.1
    """The width of each logistic edge, relative to its distance from the center."""
    interacting: bool = False
    """Pairs of parameters use up one budget: together they fail sooner than either alone."""
    improving: int = 0
    """Episodes over which the edges grow from 30% of their final distance."""


class MadeUpTask:
    """A task whose chance of success is a known function of the parameters."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self._scenario = scenario
        self._rng = np.random.default_rng([seed, scenario.parameters])
        self._distances = self._rng.uniform(0.03, 0.45, (2, scenario.parameters))
        self._distances[:, : scenario.parameters // 4] = np.inf

    def distances(self, episodes: int) -> np.ndarray:
        """From the center to each side's 50% point, shaped (sides, parameters)."""
        grown = min(episodes / self._scenario.improving, 1) if self._scenario.improving else 1
        return self._distances * (0.3 + 0.7 * grown)

    def run_episodes(self, values: np.ndarray, episodes: int) -> np.ndarray:
        low, high = self.distances(episodes)
        distance_ratio = np.maximum((0.5 - values) / low, (values - 0.5) / high)
        if self._scenario.interacting:
            distance_ratio = np.hypot(distance_ratio[:, 0::2], distance_ratio[:, 1::2])
        softness = self._scenario.softness
        chances = expit((1 - distance_ratio) / softness) / expit(1 / softness)
        return self._rng.random(len(values)) < 0.97 * chances.prod(axis=1)

    def edges_found(self, ranges: adr.Ranges, episodes: int) -> bool:
        """Whether 90% of the sides are within 25% of their edge, which may be the limit."""
        reached = np.array([(0.5 - range_.low, range_.high - 0.5) for range_ in ranges.values()]).T
        truth = np.minimum(self.distances(episodes), 0.5)
        return np.mean(np.abs(reached - truth) <= 0.25 * truth) >= 0.9


def made_up_config(folder: Path, parameters: int, adaptation: dict, seed: int) -> Path:
    section = {"limits": [0, 1], "nominal": 0.5, "range": [0.49, 0.51]}
    document = {
        "seed": seed,
        "parameters": {f"p{index:02}": dict(section) for index in range(parameters)},
        "adaptation": adaptation | THRESHOLDS,
    }
    (folder / "made-up.yaml").write_text(yaml.safe_dump(document))
    return folder / "made-up.yaml"


def trial(scenario: Scenario, adaptation: dict, seed: int) -> tuple[float, float]:
    """Return the episodes until the edges were found, and the share of the time they stayed so."""
    task, episodes, first, afterwards = MadeUpTask(scenario, seed), 0, np.inf, []
    watched = WATCHED if adaptation == ADAPTIVE else 0
    max_episodes = 1_000_000 if adaptation in ORIGINAL else 150_000
    with tempfile.TemporaryDirectory() as folder:
        config = adr.load_config(
            made_up_config(Path(folder), scenario.parameters, adaptation, seed)
        )
    with adr.Controller(config) as controller:
        while episodes < (max_episodes if first == np.inf else first + watched):
            batch = controller.assign_arrays(BATCH)
            controller.report_arrays(batch.ids, task.run_episodes(batch.values, episodes))
            episodes += BATCH
            found = task.edges_found(controller.ranges(), episodes)
            first = min(first, episodes) if found else first
            if first < np.inf:
                afterwards.append(found)
    return first, np.mean(afterwards) if afterwards else 0.0


def best(pool: ProcessPoolExecutor, scenario: Scenario, settings: list[dict]) -> tuple[float, str]:
    """Return the least median over the settings, and a description of it."""
    rows = []
    for adaptation in settings:
        firsts, stays = zip(
            *pool.map(trial, [scenario] * len(SEEDS), [adaptation] * len(SEEDS), SEEDS), strict=True
        )
        median = statistics.median(firsts)
        note = (
            f"buffer {adaptation['buffer']}, step {adaptation['step']:.0%}"
            if "buffer" in adaptation
            else f"worst {max(firsts):,.0f}, stays {np.mean(stays):.1%}"
        )
        rows.append((median, f"{median:,.0f} ({note})"))
    return min(rows)


SCENARIOS = {
    "4 parameters": (Scenario(4), [TUNED, ORIGINAL]),
    "12 parameters": (Scenario(12), [TUNED, ORIGINAL]),
    "12, sharper edges": (Scenario(12, softness=0.05), [TUNED]),
    "12, softer edges": (Scenario(12, softness=0.2), [TUNED]),
    "30 parameters": (Scenario(30), [TUNED]),
    "12, interacting": (Scenario(12, interacting=True), [TUNED]),
    "12, improving": (Scenario(12, improving=20_000), [TUNED]),
}

if __name__ == "__main__":
    print("| Task | `adaptive` | Best tuned `classic` | Ratio | Best with buffer 240 | Ratio |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for name, (scenario, rivals) in SCENARIOS.items():
            ours, cells = best(pool, scenario, [ADAPTIVE])
            for settings in rivals:
                theirs, description = best(pool, scenario, settings)
                cells += f" | {description} | {theirs / ours:.1f}"
            print(f"| {name} | {cells} |", flush=True)

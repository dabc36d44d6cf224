"""How often 95% intervals hold planted values, and how wide they are, beside MuJoCo's `sysid`.

pip install "mujoco[sysid]"
PYTHONPATH=tests python benchmarks/intervals.py [FIRST_SEED [ROW...]]
"""

import io
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from planted import DELAYED_PENDULUM, PENDULUM, RATE, STEP, Chain, noisy

import adr
from adr.config import Config
from adr.core.estimate import Z_95
from adr.core.measurements import LogFiles
from adr.estimation.fleet import estimate_from
from adr.preflight.starter_config import write_starter_config
from adr.service.demo_scenarios import SCENARIOS
from adr.sysid.identification import calibrate

from support import planted_arm, stand_in

SECONDS = 10


def experiment(chain: Chain, seed: int) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    values, commands = chain.draw(rng), chain.commands(rng, SECONDS)
    return values, commands, noisy(chain.move(values, commands), rng)


def scored(config: Config, logs: LogFiles, truth: dict[str, float]) -> np.ndarray:
    """Return each value's error and half its interval, per span, and whether the log was held.

    A value that the fit does not determine has no interval.
    """
    result, space = calibrate(config, logs), config.space
    estimate = estimate_from(space, result.evidence)
    error = estimate.mean - [truth.get(each.name, each.nominal) for each in space.parameters]
    half_width = np.where(estimate.identified, Z_95 * estimate.stderr, np.nan)
    return np.array([error / space.span, half_width / space.span, 0 * error + bool(result.fault)])


def ours(chain: Chain, seed: int) -> np.ndarray:
    values, commands, positions = experiment(chain, seed)
    return scored(chain.config(), chain.logs(commands, positions), values)


def demo(seed: int) -> np.ndarray:
    config = adr.load_config("pendulum")
    return scored(
        config,
        stand_in.sweep_log(config, SCENARIOS["pendulum"].values, seed),
        SCENARIOS["pendulum"].values,
    )


def arm(whole_config: bool, seed: int) -> np.ndarray:
    """Fit all that `adr init` proposes, or only the drives and a payload."""
    rng = np.random.default_rng(seed)
    planted, link = planted_arm.Arm.draw_with_effects(rng), "link.wrist_3_link"
    truth = planted.values() | {"actuator.*.delay": planted.delay}
    with tempfile.TemporaryDirectory() as folder:
        model, path, log = (Path(folder, name) for name in ("arm.xml", "arm.yaml", "log.npz"))
        model.write_text(planted_arm.MJCF)
        write_starter_config(model, path, None, None)
        if whole_config:
            truth[f"{link}.mass"] = planted_arm.LAST_MASS + planted.payload
        else:
            document = yaml.safe_load(path.read_text())
            kept = {name: document["parameters"][name] for name in truth}
            document["parameters"] = kept | {f"{link}.payload": {"limits": [0, 3]}}
            path.write_text(yaml.safe_dump(document))
            truth[f"{link}.payload"] = planted.payload
        np.savez(log, **planted.record(rng, SECONDS))
        return scored(adr.load_config(path), LogFiles.read(log, planted_arm.TORQUES), truth)


def theirs(chain: Chain, seed: int) -> np.ndarray:
    """It gets the model that made the log, the exact start state, and the truth to start at."""
    from mujoco import sysid

    values, commands, positions = experiment(chain, seed)
    spec, space = chain.spec(values), chain.config().space
    model = spec.compile()

    def modify(name: str, spec: object, parameter: object) -> None:
        _, part, attribute = name.split(".")
        value = parameter.value[0]
        if attribute == "mass":
            spec.body(part).mass, spec.body(part).inertia = value, [0.002 * value] * 3
        elif attribute == "damping":
            spec.joint(part).damping[0] = value
        else:
            setattr(spec.joint(part), attribute.replace("friction", "frictionloss"), value)

    free_parameters = sysid.ParameterDict()
    for parameter in space.parameters:
        modifier = partial(modify, parameter.name)
        free_parameters.add(
            sysid.Parameter(
                parameter.name, values[parameter.name], *parameter.limits, modifier=modifier
            )
        )
    fine = np.repeat(commands, round(1 / RATE / STEP), axis=0)
    control = sysid.TimeSeries(STEP * np.arange(len(fine)), fine)
    # Its sensors are stamped with the end of the step that they were read before.
    measured = sysid.TimeSeries.from_names(
        np.arange(len(positions)) / RATE + STEP, positions, model
    )
    start = sysid.create_initial_state(model, np.zeros(model.nq), np.zeros(model.nv), np.zeros(0))
    sequences = sysid.ModelSequences("planted", spec, "log", start, control, measured)
    residual = sysid.build_residual_fn(models_sequences=[sequences], n_threads=1)
    fitted, result = sysid.optimize(
        free_parameters, residual, verbose=False, max_iters=10, output=io.StringIO()
    )
    _, half_width = sysid.calculate_intervals(residual(result.x, fitted)[0], result.jac)
    return np.array([result.x - space.vector(values), half_width, 0 * half_width]) / space.span


def row(name: str, results: np.ndarray) -> str:
    """An interval needs to be as wide as the 95th percentile of the errors."""
    usually_determined = np.isfinite(results[:, 1]).mean(axis=0) > 0.5
    error, half_width, held = np.abs(results[..., usually_determined]).transpose(1, 0, 2)
    covered = np.where(np.isnan(half_width), np.nan, error <= half_width)
    width = np.nanmedian(half_width, axis=0)
    ratio = width / np.percentile(error, 95, axis=0)
    cells = [
        f"{len(error)}",
        f"{len(width)}",
        f"{np.nanmean(covered):.1%}",
        f"{np.nanmean(covered, axis=0).min():.0%}",
        f"{np.median(ratio):.2f} ({ratio.min():.2f} to {ratio.max():.2f})",
        f"{np.mean(2 * width):.2%}",
        f"{np.mean(np.median(error, axis=0)):.2%}",
        f"{held[:, 0].sum():.0f}",
    ]
    return f"| {name} | {' | '.join(cells)} |"


ROWS = {
    "demo": (demo, 20),
    "arm": (partial(arm, False), 50),
    "arm from init": (partial(arm, True), 50),
    "pendulum": (partial(ours, PENDULUM), 100),
    "sysid": (partial(theirs, PENDULUM), 100),
    "delayed pendulum": (partial(ours, DELAYED_PENDULUM), 100),
}

if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Fit | Robots | Values | Covered | Worst | Width / needed | Width | Error | Held |")
    print("|---|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for name in sys.argv[2:] or ROWS:
            method, count = ROWS[name]
            print(row(name, np.array([*pool.map(method, range(first, first + count))])), flush=True)

"""A real pendulum's logs recenter a run on its CAD model.

    ADR_HARDWARE_LOGS=... python benchmarks/recentering.py FOLDER

The run stays in FOLDER/run, for `adr ui`.
"""

import os
import subprocess
import sys
from pathlib import Path

from watched_run import ADR, WatchedRun

CONFIG = """\
task: pendulum
robot: {{urdf: {urdf}}}
parameters:
  link.Link_1.mass:       {{limits: [0.2, 2.0]}}
  joint.Joint_1.friction: {{limits: [0, 0.4]}}
  joint.Joint_1.damping:  {{limits: [0, 0.2]}}
  joint.Joint_1.armature: {{limits: [0, 0.08]}}
"""
SECONDS_BEFORE, SECONDS_AFTER = 45, 30


def main(folder: Path, recordings: Path) -> None:
    folder.mkdir(parents=True)
    config = folder / "real-pendulum.yaml"
    config.write_text(CONFIG.format(urdf=recordings / "pendulum.urdf"))
    run = WatchedRun(config, folder)
    while run.seconds < SECONDS_BEFORE:
        run.watch()
    logs = [recordings / "energy_shaping.csv", recordings / "sac.csv"]
    sent = run.seconds
    with subprocess.Popen([*ADR, "submit", "--server", run.address, "--wait", *logs]) as submit:
        while submit.poll() is None:
            fitted = run.watch()
    arrived = fitted
    while any(
        parameter.estimate
        and parameter.estimate.identified
        and parameter.center != parameter.estimate.value
        for parameter in arrived.status.parameters.values()
    ):
        arrived = run.watch()
    while run.seconds < arrived.seconds + SECONDS_AFTER:
        run.watch()
    run.stop()
    print(f"Fitted {fitted.seconds - sent:.0f} s after submitting.")
    print(f"Centers there after {arrived.seconds - sent:.0f} s.")
    print(f"Success at the fitted values: {run.success(arrived):.1%} on arrival,", end=" ")
    print(f"{run.success(run.moments[-1]):.1%} {SECONDS_AFTER} s later.")
    print(f"Peak memory: {run.peak_bytes / 1e9:.2f} GB.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(os.environ["ADR_HARDWARE_LOGS"], "pendulum").resolve())

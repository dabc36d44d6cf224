"""The whole loop on the built-in pendulum, in about a minute. `make demo` runs this.

It trains until the ranges have widened, then sends what a bench might have measured: a heavier
arm and a stiffer joint. The ranges gather around those values while training goes on.
"""

import contextlib
import signal
import socket
import subprocess
import sys
import time

import adr

ADR = [sys.executable, "-m", "adr"]
BENCH = {"link.arm.mass": (0.85, 0.01), "joint.hinge.friction": (0.15, 0.01)}
"""Made-up readings: a value and its standard error, in SI units."""
STEPS_BEFORE, STEPS_IN_ALL = 1_200_000, 2_200_000


def main() -> None:
    directory = time.strftime("runs/demo-%Y%m%d-%H%M%S")
    address = free_address()
    options = ["--dir", directory, "--listen", address, "--steps", str(STEPS_IN_ALL)]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches `adr run`, which ends the demo.
    with subprocess.Popen([*ADR, "run", "pendulum", *options]) as run, adr.connect(address) as lab:
        steps = 0
        while run.poll() is None and steps < STEPS_BEFORE:
            time.sleep(0.5)
            with contextlib.suppress(adr.UnavailableError):  # It may still be starting.
                steps = lab.status().steps
        if run.poll() is not None:
            sys.exit(run.returncode)
        for name, (value, stderr) in BENCH.items():
            lab.submit_value(name, value, stderr)
    if run.returncode == 0:
        subprocess.run([*ADR, "evaluate", directory], check=True)
        print(f"See the ranges in MLflow: {sys.prefix}/bin/adr ui {directory}")
    sys.exit(run.returncode)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


if __name__ == "__main__":
    main()

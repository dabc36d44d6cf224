"""Runs the `adr` command as a user would."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time

import psutil

ADR = [sys.executable, "-m", "adr"]
PATIENCE = 480


def command(*arguments, **options):
    return subprocess.run(
        [*ADR, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE, **options
    )


def json_of(*arguments):
    result = command(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments, **options):
    """Return the message of a command that must refuse its input."""
    result = command(*arguments, **options)
    assert result.returncode == 2, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


class Running:
    def __init__(self, arguments, folder, output, env):
        self._output = output
        self._descendants = set()
        with output.open("w") as file:
            self.process = subprocess.Popen(
                [*ADR, *map(str, arguments)],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._output.read_text()

    @property
    def address(self):
        return self.printed(r"Listening on (\S+)\n")

    def printed(self, pattern):
        return self.until(lambda: re.search(pattern, self.output), pattern)[1]

    def until(self, condition, what):
        def alive_and_condition():
            assert self.process.poll() is None, self.output
            return condition()

        return until(alive_and_condition, what)

    def descendants(self):
        """Return every process that this one was ever seen to have, and that still runs."""
        if self.process.poll() is None:
            self._descendants.update(psutil.Process(self.process.pid).children(recursive=True))
        alive = []
        for process in self._descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def interrupt(self):
        """Press Ctrl-C, which a terminal sends to the whole group, and expect a clean stop."""
        self.descendants()
        os.killpg(self.process.pid, signal.SIGINT)
        assert self.process.wait(PATIENCE) == 0, self.output
        assert "Traceback" not in self.output
        until(lambda: not self.descendants(), "its processes to end")

    def terminate(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.output
        assert "SIGTERM" not in self.output

    def kill(self):
        leftovers = self.descendants()
        self.process.kill()
        self.process.wait()
        for process in leftovers:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

"""A process that works beside the service, and never outlives it.

It is dismissed by the closing of its standard input, which also happens if the service is killed.
"""

import contextlib
import select
import subprocess
import sys
from collections.abc import Iterator, Mapping


@contextlib.contextmanager
def companion(
    module: str,
    argument: str,
    patience: float | None = None,
    environment: Mapping[str, str] | None = None,
) -> Iterator[subprocess.Popen[str]]:
    """Run a module until the context ends, and then wait `patience` seconds for it to finish."""
    command, pipe = [sys.executable, "-P", "-m", module, argument], subprocess.PIPE
    # In a group of its own, where Ctrl-C does not reach it before the run has saved.
    process = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment, text=True, process_group=0
    )
    try:
        yield process
    finally:
        if process.stdin:
            process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        process.kill()
        process.wait()


def dismissed(timeout: float | None = None) -> bool:
    """In the companion: wait to be dismissed, and tell whether that came before the timeout."""
    return bool(select.select([sys.stdin], [], [], timeout)[0])

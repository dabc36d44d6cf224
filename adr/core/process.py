"""An object that lives in a process of its own, where it can use another core or die alone.

Calls are pickled over a socket pair, which no other process can reach.
"""

import operator
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from adr.core.errors import ProcessDiedError

_POLL_SECONDS = 0.2
_Answer = TypeVar("_Answer")


class ChildProcess:
    """Each `send` is answered in turn, and so is the constructor, which returns at once."""

    def __init__(self, make: Callable[..., object], *arguments: object, title: str = "") -> None:
        """`ps` shows the `title`, or the module of `make`."""
        ours, theirs = socket.socketpair()
        words = [str(theirs.fileno()), title or make.__module__]
        with theirs:
            # In a group of its own, where Ctrl-C does not reach it before the parent has saved.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self._line = Connection(ours.detach())
        self.send(make, *arguments)

    def send(self, method: Callable[..., object], *arguments: object) -> None:
        """Start `method(the object, *arguments)`."""
        try:
            self._line.send((method, arguments))
        except OSError:
            raise self._death() from None

    def answered(self, timeout: float = 0.0) -> bool:
        return self._line.poll(timeout)

    def receive(self, timeout: float | None = None) -> Any:
        """Return the next answer, or raise what the call raised."""
        if not self._line.poll(timeout):
            self.close()
            raise ProcessDiedError(f"its process did not answer for {timeout:g} s")
        try:
            answer, error = self._line.recv()
        except (EOFError, OSError):
            raise self._death() from None
        if error is not None:
            raise error
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._line.close()

    def _death(self) -> ProcessDiedError:
        self.close()
        if (code := self._process.returncode) < 0:
            return ProcessDiedError(
                f"its process was ended by signal {-code} ({signal.strsignal(-code)})"
            )
        return ProcessDiedError(f"its process ended with exit code {code}")


def run_in_process(
    function: Callable[..., _Answer], *arguments: object, waiting: Callable[[], None]
) -> _Answer:
    """Make one call in a new process. `waiting` is called meanwhile, and ends it by raising."""
    with closing(ChildProcess(partial, function, *arguments, title=function.__module__)) as child:
        child.send(operator.call)
        for _ in ("made", "called"):
            while not child.answered(_POLL_SECONDS):
                waiting()
            answer: _Answer = child.receive()
    return answer


def _serve(line: Connection) -> None:
    made: list[object] = []
    while True:
        request = line.recv_bytes()
        try:
            function, arguments = pickle.loads(request)
            answer = function(*made, *arguments)
            made, answer = (made, answer) if made else ([answer], None)
        except Exception as error:
            error.add_note(traceback.format_exc())
            line.send((None, error))
        else:
            line.send((answer, None))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(0)

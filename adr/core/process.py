"""Child processes, for work that needs another core or that may crash.

This is the only place that starts one. Calls are pickled over a socket pair, which no other
process can reach, and a child never outlives its parent for longer than it takes to clean up.
"""

import contextlib
import functools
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
from multiprocessing.connection import Connection
from typing import IO, Any, TypeVar

from adr.core.errors import ProcessDiedError

_POLL_SECONDS = 0.2
_MAX_CLEANUP_SECONDS = 120

Result = TypeVar("Result")


class ChildProcess:
    """An object that lives in a process of its own, where its methods can be called.

    The constructor returns at once, while `factory(*arguments)` makes the object in the child.
    `ps` shows the `title`, or else the factory's module. With `cleans_up`, the child finishes its
    call and runs the object's `close` when it is closed or orphaned. Otherwise it is killed.
    """

    def __init__(
        self,
        factory: Callable[..., object],
        *arguments: object,
        title: str = "",
        niceness: int = 0,
        cleans_up: bool = False,
        output: IO[bytes] | None = None,
    ) -> None:
        parent_end, child_end = socket.socketpair()
        options = [str(child_end.fileno()), str(niceness), str(int(cleans_up))]
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *options, title or factory.__module__],
                stdin=subprocess.PIPE,
                stdout=output or subprocess.DEVNULL,
                stderr=output,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[child_end.fileno()],
                # In its own group, Ctrl-C does not reach it before the parent has saved.
                process_group=0,
            )
        self._connection = Connection(parent_end.detach())
        self._cleans_up = cleans_up
        self._unanswered = 0
        self.send(factory, *arguments)

    def send(self, method: Callable[..., object], *arguments: object) -> None:
        """Start `method(the object, *arguments)`, without waiting for it."""
        try:
            self._connection.send((method, arguments))
        except OSError:
            raise self._death() from None
        self._unanswered += 1

    def has_answer(self) -> bool:
        return self._connection.poll()

    def receive(
        self, timeout: float | None = None, while_waiting: Callable[[], None] | None = None
    ) -> Any:
        """Wait for all that was sent. Return the last result, or raise what a call raised.

        `while_waiting` is called several times a second, and ends the wait by raising.
        """
        result = None
        while self._unanswered:
            while while_waiting and not self._connection.poll(_POLL_SECONDS):
                while_waiting()
            if not self._connection.poll(timeout):
                self._end()
                raise ProcessDiedError(f"its process did not answer for {timeout:g} s")
            try:
                result, error = self._connection.recv()
            except (EOFError, OSError):
                raise self._death() from None
            self._unanswered -= 1
            if error is not None:
                raise error
        return result

    def close(self) -> None:
        if self._cleans_up and not self._connection.closed:
            self._connection.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_MAX_CLEANUP_SECONDS)
        self._end()

    def kill(self) -> None:
        """End the child, and whatever it has started. Any thread may call this."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _end(self) -> None:
        self._connection.close()
        self.kill()
        self._process.communicate()

    def _death(self) -> ProcessDiedError:
        self._end()
        code = self._process.returncode
        if code < 0:
            name = signal.strsignal(-code)
            return ProcessDiedError(f"its process was ended by signal {-code} ({name})")
        return ProcessDiedError(f"its process ended with exit code {code}")


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_in_process(
    function: Callable[..., Result],
    *arguments: object,
    while_waiting: Callable[[], None],
    niceness: int = 0,
) -> Result:
    """Make one call in a new process. `while_waiting` can end it by raising."""
    call = functools.partial(function, *arguments)
    child = ChildProcess(functools.partial, call, title=call.func.__module__, niceness=niceness)
    with contextlib.closing(child):
        child.send(operator.call)
        result: Result = child.receive(while_waiting=while_waiting)
    return result


def _serve(connection: Connection, cleans_up: bool) -> None:
    """In the child: make the object from the first request, and call its methods for the rest."""
    hosted: list[Any] = []
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request = connection.recv_bytes()
            result = failure = None
            try:
                function, arguments = pickle.loads(request)
                if hosted:
                    result = function(hosted[0], *arguments)
                else:
                    hosted.append(function(*arguments))
            except Exception as error:
                error.add_note(traceback.format_exc())
                failure = error
            connection.send((result, failure))
    if hosted and cleans_up:
        hosted[0].close()
    else:
        os._exit(0)


def _end_with_parent() -> None:
    """In the child: standard input closes when the parent ends, even if that is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def _main(descriptor: int, niceness: int, cleans_up: int) -> None:
    os.nice(niceness)
    # Ray's jobs and systemd ask every process to stop at once, and the parent still needs this one.
    signal.signal(signal.SIGTERM, lambda *_: None)
    if not cleans_up:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    _serve(Connection(descriptor), bool(cleans_up))


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:4]))

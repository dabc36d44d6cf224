"""Child processes: their answers, their deaths, and that none outlives its parent."""

import os
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from adr.core.errors import ProcessDiedError
from adr.core.process import ChildProcess, run_in_process

from support.processes import until

ORPHANING = """
import operator, os, sys
from adr.core.process import ChildProcess
child = ChildProcess(open, sys.argv[1], "w", cleans_up=sys.argv[2] == "True")
child.send(operator.methodcaller("write", "buffered until it is closed"))
child.receive()
print(child._process.pid, flush=True)
os.kill(os.getpid(), 9)
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_calls_reach_one_object_and_an_error_leaves_it_usable():
    with closing(ChildProcess(list, [1, 2])) as child:
        child.send(list.append, 3)
        child.send(sum)
        assert child.receive() == 6
        child.send(list.index, 9)
        with pytest.raises(ValueError, match="9 is not in list"):
            child.receive()
        child.send(len)
        assert child.receive() == 3


def test_a_process_that_exits_is_reported_with_its_code():
    with pytest.raises(ProcessDiedError, match="exit code 7"):
        run_in_process(os._exit, 7, while_waiting=lambda: None)


def test_a_call_runs_at_the_niceness_asked_for():
    niceness = run_in_process(os.nice, 0, while_waiting=lambda: None, niceness=3)
    assert niceness == min(os.nice(0) + 3, 19)


def test_raising_while_waiting_ends_the_process():
    def give_up():
        children.extend(set(psutil.Process().children()) - earlier)
        raise TimeoutError

    earlier, children = set(psutil.Process().children()), []
    with pytest.raises(TimeoutError):
        run_in_process(time.sleep, 1000, while_waiting=give_up)
    assert children
    assert not any(child.is_running() for child in children)


@pytest.mark.parametrize("cleans_up", [False, True])
def test_the_child_of_a_killed_parent_ends_and_cleans_up_if_asked_to(tmp_path, cleans_up):
    command = [sys.executable, "-c", ORPHANING, tmp_path / "file", str(cleans_up)]
    pid = int(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    until(lambda: not is_running(pid), "the child to end")
    assert bool((tmp_path / "file").read_text()) == cleans_up

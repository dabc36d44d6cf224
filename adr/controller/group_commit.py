"""Lets requests that arrive together share one write to disk and one update of the estimate."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")

_REST = 1.5
"""After a batch of several, as a multiple of its CPU time. Much of that time is the same for any
size, so small batches back to back would starve the threads that bring the next requests."""


class GroupCommit(Generic[Request, Answer]):
    """Whichever thread comes next serves all that wait. One that is alone waits for nothing."""

    def __init__(self, serve: Callable[[list[Request]], Sequence[Answer | Exception]]) -> None:
        self._serve = serve
        self._waiting: deque[tuple[Request, Future[Answer]]] = deque()
        self._serving, self._rested = False, 0.0
        self._served = threading.Condition()

    def ask(self, request: Request) -> Answer:
        answer = Future[Answer]()
        self._waiting.append((request, answer))
        with self._served:
            # With a plain lock, a thread that has its answer would wait through later batches.
            self._served.wait_for(lambda: answer.done() or not self._serving)
            if answer.done():
                return answer.result()
            self._serving = True
        try:
            self._serve_waiting()
        finally:
            with self._served:
                self._serving = False
                self._served.notify_all()
        return answer.result()

    def _serve_waiting(self) -> None:
        time.sleep(max(self._rested - time.monotonic(), 0))
        began = time.thread_time()
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        answers: Sequence[Answer | BaseException]
        try:
            answers = self._serve([request for request, _ in batch])
        except BaseException as error:
            answers = [error] * len(batch)
        self._rested = time.monotonic() + _REST * (time.thread_time() - began) * (len(batch) > 1)
        for (_, future), answer in zip(batch, answers, strict=True):
            if isinstance(answer, BaseException):
                future.set_exception(answer)
            else:
                future.set_result(answer)

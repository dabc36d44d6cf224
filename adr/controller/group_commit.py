"""Lets requests that arrive together share one write to disk and one update of the estimate."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")

# The pause after a batch of several, as a multiple of its CPU time. Much of that time is the same
# for any size, so small batches back to back would starve the threads that bring the next requests.
_PAUSE_FACTOR = 1.5
_MAX_PAUSE = 0.2  # seconds. A longer batch's time is mostly that of its size.


class GroupCommit(Generic[Request, Answer]):
    """A queue in which the next thread serves all waiting requests. A lone one never waits."""

    def __init__(self, serve: Callable[[list[Request]], Sequence[Answer]]) -> None:
        self._serve = serve
        self._waiting: deque[tuple[Request, Future[Answer]]] = deque()
        self._serving = False
        self._pause_until = 0.0
        self._served = threading.Condition()

    def submit(self, request: Request) -> Answer:
        future = Future[Answer]()
        self._waiting.append((request, future))
        with self._served:
            # With a plain lock, a thread that has its answer would wait through later batches.
            self._served.wait_for(lambda: future.done() or not self._serving)
            if future.done():
                return future.result()
            self._serving = True
        try:
            self._serve_waiting()
        finally:
            with self._served:
                self._serving = False
                self._served.notify_all()
        return future.result()

    def _serve_waiting(self) -> None:
        time.sleep(max(self._pause_until - time.monotonic(), 0))
        began = time.thread_time()
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            answers = self._serve([request for request, _ in batch])
        except BaseException as error:
            for _, future in batch:
                future.set_exception(error)
            return
        if len(batch) > 1:
            pause = min(_PAUSE_FACTOR * (time.thread_time() - began), _MAX_PAUSE)
            self._pause_until = time.monotonic() + pause
        for (_, future), answer in zip(batch, answers, strict=True):
            future.set_result(answer)

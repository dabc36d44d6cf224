"""Lets requests that arrive together share one write to disk and one update of the estimate."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")


class Batches(Generic[Request, Answer]):
    """Whichever thread comes next serves all that wait. One that is alone waits for nothing."""

    def __init__(self, serve: Callable[[list[Request]], Sequence[Answer | Exception]]) -> None:
        self._serve = serve
        self._waiting: deque[tuple[Request, Future[Answer]]] = deque()
        self._serving = threading.Lock()

    def ask(self, request: Request) -> Answer:
        answer = Future[Answer]()
        self._waiting.append((request, answer))
        with self._serving:
            if not answer.done():
                self._serve_waiting()
        return answer.result()

    def _serve_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        answers: Sequence[Answer | BaseException]
        try:
            answers = self._serve([request for request, _ in batch])
        except BaseException as error:
            answers = [error] * len(batch)
        for (_, future), answer in zip(batch, answers, strict=True):
            if isinstance(answer, BaseException):
                future.set_exception(answer)
            else:
                future.set_result(answer)

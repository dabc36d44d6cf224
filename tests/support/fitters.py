"""Stand-ins for where fits run."""

import threading
import time

from adr.controller.fit_queue import ThreadFitExecutor


class Endless(ThreadFitExecutor):
    """Keeps every measurement of logs pending."""

    def __init__(self):
        self.started = threading.Event()

    def fit(self, config, logs, progress):
        self.started.set()
        while True:
            time.sleep(0.05)
            progress(0)

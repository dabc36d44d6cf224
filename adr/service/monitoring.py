"""What machines that watch the service get over plain HTTP: metrics, liveness and readiness."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from adr.client.wire import split_address
from adr.core.status import Status
from adr.rl.async_training import MAX_POLICY_LAG
from adr.rl.training_report import TrainingReport
from adr.service.addresses import check_address

_LATENCY_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_TIMEOUT_SECONDS = 5.0


class Metrics(Collector):
    """A service's Prometheus metrics. None names a parameter or a robot, or gives a range."""

    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        counter = partial(prometheus.Counter, registry=self.registry)
        gauge = partial(prometheus.Gauge, registry=self.registry)
        histogram = partial(prometheus.Histogram, registry=self.registry, buckets=_LATENCY_BUCKETS)
        self._calls = counter("adr_calls", "Calls that have ended", ["method", "code"])
        self._seconds = histogram("adr_call_seconds", "How long they took", ["method"])
        self._deaths = counter("adr_deaths", "Processes that died", ["part"])
        for part in ("worker", "fit", "learner", "mirror", "ray"):
            self._deaths.labels(part)
        self._workers = gauge("adr_workers", "Ray workers that have started")
        self._busy = counter("adr_busy_seconds", "Spent on rollouts or updates on Ray", ["part"])
        lags = range(MAX_POLICY_LAG + 1)
        self._lags = histogram("adr_policy_lag", "Of rollouts on Ray, in updates", buckets=lags)
        self._dropped = counter("adr_dropped_rollouts", "Lost, or too old to learn from")
        self.free_bytes = gauge("adr_disk_free_bytes", "Beside the run")
        self.mlflow_up = gauge("adr_mlflow_up", "1 if the last write worked")

    def count_call(self, method: str, code: str, seconds: float) -> None:
        self._calls.labels(method, code).inc()
        self._seconds.labels(method).observe(seconds)

    def count_death(self, part: str) -> None:
        self._deaths.labels(part).inc()

    def count_lost_ray(self) -> None:
        self._workers.set(0)
        self.count_death("ray")

    def count_training(self, report: TrainingReport) -> None:
        self._workers.set(report.workers)
        self._busy.labels("worker").inc(report.worker_seconds)
        self._busy.labels("learner").inc(report.learner_seconds)
        self._dropped.inc(report.dropped_rollouts)
        for lag in report.lags:
            self._lags.observe(lag)
        for part in report.deaths:
            self.count_death(part)

    def export_status(self, status: Callable[[], Status]) -> None:
        """Add the metrics that `collect` reads from the controller's status, at each scrape."""
        self._status = status
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield CounterMetricFamily("adr_episodes", "Episodes reported", status.episodes)
        yield CounterMetricFamily("adr_steps", "Their environment steps", status.steps)
        yield CounterMetricFamily("adr_measurements", "Measurements stored", status.measurements)
        gauges = {
            "adr_pending_measurements": ("Waiting for their fit", status.pending_measurements),
            "adr_held_measurements": ("Held by the gate", status.held_measurements),
            "adr_ranges_version": ("The version of the ranges", status.version),
            "adr_conflicts": ("Sides at which the policy fails", len(status.conflicts)),
            "adr_success_rate": ("Of uniform draws from the ranges", status.success_rate),
        }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(name, meaning, value)


class Monitor:
    """The pages /metrics, /livez and /readyz. It starts before the controller does."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self.ready = False
        self.is_responsive: Callable[[float], bool] = lambda _timeout: True

    @contextlib.contextmanager
    def listen(self, address: str) -> Iterator[str]:
        """Yield the address, with the port that was bound."""
        host, _ = split_address(address)
        page = self._page

        class Handler(BaseHTTPRequestHandler):
            """A request for a page, which is not logged."""

            timeout = _TIMEOUT_SECONDS

            def do_GET(self) -> None:
                status, body = page(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("Content-Type", prometheus.CONTENT_TYPE_PLAIN_0_0_4)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None: ...

        class Server(socketserver.ThreadingTCPServer):
            """A server that ignores clients that hang up."""

            address_family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
            allow_reuse_address = daemon_threads = True

            def handle_error(self, *_: object) -> None: ...

        with Server((host.strip("[]"), check_address(address, "--metrics")), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
            try:
                yield f"{host}:{server.server_address[1]}"
            finally:
                server.shutdown()

    def _page(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path not in ("/metrics", "/livez", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"Pages: /metrics, /livez, /readyz\n"
        if path == "/readyz" and not self.ready:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"starting or stopping\n"
        if not self.is_responsive(_TIMEOUT_SECONDS):
            return HTTPStatus.SERVICE_UNAVAILABLE, b"the controller does not answer\n"
        if path == "/metrics":
            return HTTPStatus.OK, prometheus.generate_latest(self._metrics.registry)
        return HTTPStatus.OK, b"ok\n"

"""What Prometheus gets. None of it names a parameter or a robot, or gives a range."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from adr.core.status import Status

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ["method", "code"]
        self._calls = Counter("adr_calls", "Calls that have ended", labels, registry=registry)
        self._seconds = Histogram(
            "adr_call_seconds",
            "How long they took",
            ["method"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._deaths = Counter("adr_deaths", "Processes that died", ["part"], registry=registry)
        for part in ("worker", "fit", "learner", "mirror"):
            self._deaths.labels(part)
        self.workers = Gauge("adr_workers", "Ray workers at work", registry=registry)
        self.free_bytes = Gauge("adr_disk_free_bytes", "Beside the run", registry=registry)
        self.mlflow_up = Gauge("adr_mlflow_up", "1 if the last write worked", registry=registry)

    def count_call(self, method: str, code: str, seconds: float) -> None:
        self._calls.labels(method, code).inc()
        self._seconds.labels(method).observe(seconds)

    def count_death(self, part: str) -> None:
        self._deaths.labels(part).inc()

    def follow(self, status: Callable[[], Status]) -> None:
        self.registry.register(_StatusCollector(status))


class _StatusCollector(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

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
            "adr_success_rate": ("Over recent episodes", status.success_rate),
        }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(name, meaning, value)

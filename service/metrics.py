"""Prometheus metrics. A request only adds to a list; the counters that workers share are updated in bulk."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Metric, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from monitoring.report import Report
from monitoring.traffic import Status
from service.serving import Serving

_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0, float("inf"))
_NAMES = [*map(str, _BOUNDS[:-1]), "+Inf"]
# prometheus-client's Histogram takes one observation at a time, so its cells are kept in a counter.
_CELLS = "goingrate_request_cells"


class Metrics:
    """Used on the event loop only, but for `exposition`."""

    def __init__(self) -> None:
        # Several workers have no `_created` series, and one should show the same.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        own = self._own = CollectorRegistry()
        self._requests = Counter("goingrate_requests", "Requests answered", ["route", "status"], registry=own)
        self._cells = Counter(_CELLS, "", ["route", "cell"], registry=own)
        self._priced = Counter("goingrate_items_priced", "Items priced", registry=own)
        self._dropped = Counter("goingrate_log_dropped", "Items that the prediction log could not keep", registry=own)
        self._times: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        self._shared_totals = (0, 0)

    def count(self, route: str, status: int, seconds: float) -> None:
        self._times[route, status].append(seconds)

    def share(self, priced: int, dropped: int) -> None:
        """`priced` and `dropped` are this worker's totals so far."""
        for (route, status), times in self._times.items():
            self._requests.labels(route, status).inc(len(times))
            self._cells.labels(route, "sum").inc(sum(times))
            times.sort()
            ends = [bisect_left(times, bound) for bound in _BOUNDS]
            for name, start, end in zip(_NAMES, [0, *ends], ends, strict=False):
                if end > start:
                    self._cells.labels(route, name).inc(end - start)
        self._times.clear()
        self._priced.inc(priced - self._shared_totals[0])
        self._dropped.inc(dropped - self._shared_totals[1])
        self._shared_totals = priced, dropped

    def exposition(self, serving: Serving, report: Report | None) -> bytes:
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        counters: Collector = MultiProcessCollector(None) if shared else self._own  # type: ignore[no-untyped-call]
        return generate_latest(_Scrape(counters, serving, report))


@dataclass
class _Scrape(Collector):
    counters: Collector
    serving: Serving
    report: Report | None

    def collect(self) -> Iterator[Metric]:
        for metric in self.counters.collect():
            yield _histogram(metric) if metric.name == _CELLS else metric
        served, failing = self.serving.served, bool(self.serving.trouble)
        yield GaugeMetricFamily("goingrate_model_version", "0 with no model", served.live.version if served else 0)
        yield GaugeMetricFamily(
            "goingrate_refresh_failing", "1 while the database or the model cannot be read", failing
        )
        if self.report:
            yield from _skew_gauges(self.report)


def _histogram(counter: Metric) -> Metric:
    routes: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for sample in counter.samples:
        routes[sample.labels["route"]][sample.labels["cell"]] = sample.value
    histogram = HistogramMetricFamily("goingrate_request_seconds", "Time taken to answer", labels=["route"])
    for route, cells in routes.items():
        totals = accumulate(cells.get(name, 0) for name in _NAMES)
        histogram.add_metric([route], list(zip(_NAMES, totals, strict=True)), cells.get("sum", 0))
    return histogram


def _skew_gauges(report: Report) -> Iterator[Metric]:
    overall = GaugeMetricFamily("goingrate_skew_status", "1 for the skew report's status", labels=["status"])
    for status in get_args(Status):
        overall.add_metric([status], status == report.status)
    features = GaugeMetricFamily(
        "goingrate_feature_status", "1 for each feature's status", labels=["feature", "status"]
    )
    for finding in report.features:
        features.add_metric([finding.name, finding.status], 1)
    yield from (overall, features)
    yield GaugeMetricFamily("goingrate_outcome_sales", "Sales behind the coverage", report.outcomes.sales)
    if report.outcomes.coverage is not None:
        yield GaugeMetricFamily("goingrate_coverage", "Share of them inside q10 to q90", report.outcomes.coverage)

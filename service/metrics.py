"""Prometheus metrics: counters that a replica's workers share, and gauges that are read at each scrape."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import get_args

from fastapi.concurrency import run_in_threadpool
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from features.errors import GoingrateError
from monitoring.report import Report
from monitoring.traffic import Status
from service.serving import Serving

logger = logging.getLogger(__name__)

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0)
GATHER_SECONDS = 0.05
REPORT_KEPT_SECONDS = 30
REPORT_WAIT_SECONDS = 3  # well inside the 10 s that Prometheus allows a scrape


class Metrics:
    def __init__(self) -> None:
        # Several workers have no `_created` series, and one should show the same.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        own = self._own = CollectorRegistry()
        requests = Counter("goingrate_requests", "Requests answered", ["route", "status"], registry=own)
        seconds = Histogram("goingrate_request_seconds", "Time to answer", ["route"], registry=own, buckets=BUCKETS)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._gathered: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        self.priced = Counter("goingrate_items_priced", "Items priced", registry=own)
        self.dropped = Counter("goingrate_log_dropped", "Items that the prediction log could not keep", registry=own)

    def count(self, route: str, status: int, seconds: float) -> None:
        """Handed on together: one at a time, prometheus-client costs /v1/predict its target rate."""
        if not self._gathered:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self.hand_on)
        self._gathered[route, status].append(seconds)

    def hand_on(self) -> None:
        while self._gathered:
            (route, status), times = self._gathered.popitem()
            self._requests(route, status).inc(len(times))
            observe = self._seconds(route).observe
            for seconds in times:
                observe(seconds)

    def exposition(self, serving: Serving, report: Report | None) -> bytes:
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        counters: Collector = MultiProcessCollector(None) if shared else self._own  # type: ignore[no-untyped-call]
        return generate_latest(_Scrape(counters, serving, report))


class RecentReport:
    """The skew report for scrapes: made seldom, one at a time, and never waited for long."""

    def __init__(self, serving: Serving) -> None:
        self._serving = serving
        self._making: asyncio.Task[Report | None] | None = None
        self._stale_at = 0.0

    async def get(self) -> Report | None:
        if self._making is None or (self._making.done() and time.monotonic() > self._stale_at):
            self._making = asyncio.create_task(run_in_threadpool(self._make))
        done, _ = await asyncio.wait([self._making], timeout=REPORT_WAIT_SECONDS)
        return done.pop().result() if done else None

    def _make(self) -> Report | None:
        try:
            report = self._serving.skew_report()
        except Exception as error:  # the other metrics matter most when something is wrong
            logger.warning("No skew report for /metrics: %s", error, exc_info=not isinstance(error, GoingrateError))
            return None
        self._stale_at = time.monotonic() + REPORT_KEPT_SECONDS
        return report


@dataclass
class _Scrape(Collector):
    counters: Collector
    serving: Serving
    report: Report | None

    def collect(self) -> Iterator[Metric]:
        yield from self.counters.collect()
        served, failing = self.serving.served, bool(self.serving.trouble)
        yield GaugeMetricFamily("goingrate_model_version", "0 with no model", served.live.version if served else 0)
        yield GaugeMetricFamily("goingrate_refresh_failing", "1 while the database or model cannot be read", failing)
        if self.report:
            yield from _skew_gauges(self.report)


def _skew_gauges(report: Report) -> Iterator[Metric]:
    overall = GaugeMetricFamily("goingrate_skew_status", "1 for the skew report's status", labels=["status"])
    for status in get_args(Status):
        overall.add_metric([status], status == report.status)
    features = GaugeMetricFamily("goingrate_feature_status", "1 for a feature's status", labels=["feature", "status"])
    for finding in report.features:
        features.add_metric([finding.name, finding.status], 1)
    yield from (overall, features)
    yield GaugeMetricFamily("goingrate_outcome_sales", "Sales behind the coverage", report.outcomes.sales)
    if report.outcomes.coverage is not None:
        yield GaugeMetricFamily("goingrate_coverage", "Share of them inside q10 to q90", report.outcomes.coverage)

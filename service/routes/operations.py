"""What an orchestrator, Prometheus and a code generator ask for."""

import asyncio
import logging
import time

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from features.errors import GoingrateError, Unavailable
from monitoring.logged_report import logged_report
from monitoring.report import Report
from service.answers import Health
from service.openapi import document
from service.serving import Serving
from store.database import Database

logger = logging.getLogger(__name__)

REPORT_KEPT_SECONDS = 30
REPORT_WAIT_SECONDS = 3  # well inside the 10 s that Prometheus allows a scrape

router = APIRouter(tags=["Monitoring"])


class RecentReport:
    """The skew report for scrapes: made seldom, one at a time, and never waited for long."""

    def __init__(self, database: Database, serving: Serving) -> None:
        self._database, self._serving = database, serving
        self._making: asyncio.Task[Report | None] | None = None
        self._stale_at = 0.0

    async def get(self) -> Report | None:
        if self._making is None or (self._making.done() and time.monotonic() > self._stale_at):
            self._making = asyncio.create_task(run_in_threadpool(self._make))
        done, _ = await asyncio.wait([self._making], timeout=REPORT_WAIT_SECONDS)
        return done.pop().result() if done else None

    def _make(self) -> Report | None:
        try:
            report = logged_report(self._database, self._serving.require().live)
        except Exception as error:  # the other metrics matter most when something is wrong
            logger.warning("No skew report for /metrics: %s", error, exc_info=not isinstance(error, GoingrateError))
            return None
        self._stale_at = time.monotonic() + REPORT_KEPT_SECONDS
        return report


@router.get("/health/live", summary="The process answers")
async def live() -> Health:
    return {"status": "live"}


@router.get("/health/ready", summary="A model is loaded")
async def ready(request: Request) -> Health:
    if request.app.state.serving.served is None:  # the cause may describe the database, and this route has no key
        raise Unavailable("No model is loaded. GET /v1/model says why.")
    return {"status": "ready"}


@router.get("/metrics", summary="For Prometheus", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    state = request.app.state
    report = await state.recent_report.get()
    state.metrics.share(state.quoter.priced, state.log.dropped)
    text = await run_in_threadpool(state.metrics.exposition, state.serving, report)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Response:
    state = request.app.state
    whole = document(request.app.openapi(), state.serving.served, state.access.keyless)
    return Response(orjson.dumps(whole), media_type="application/json")

"""What an orchestrator, Prometheus and a code generator ask for."""

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from features.errors import Unavailable
from service.answers import Health
from service.openapi import document
from service.worker import worker_of

router = APIRouter(tags=["Monitoring"])


@router.get("/health/live", summary="The process answers")
async def live() -> Health:
    return {"status": "live"}


@router.get("/health/ready", summary="A model is loaded")
async def ready(request: Request) -> Health:
    if worker_of(request).serving.served is None:  # the cause may describe the database, and this route has no key
        raise Unavailable("No model is loaded. GET /v1/model says why.")
    return {"status": "ready"}


@router.get("/metrics", summary="For Prometheus", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    worker = worker_of(request)
    report = await worker.recent_report.get()
    worker.metrics.hand_on()
    text = await run_in_threadpool(worker.metrics.exposition, worker.serving, report)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Response:
    worker = worker_of(request)
    whole = document(request.app.openapi(), worker.serving.served, worker.access.keyless)
    return Response(orjson.dumps(whole), media_type="application/json")

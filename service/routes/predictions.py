"""Ranges for one item or a batch."""

from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from service import limits
from service.answers import Prediction, Predictions
from service.bodies import json_object, listed, read_each
from service.openapi import body
from service.quotes import Details
from service.worker import worker_of

router = APIRouter(prefix="/v1/predict", tags=["Prices"])


@router.post("", summary="Price one item", response_model=Prediction, openapi_extra=body("Item"))
async def predict(request: Request, details: Annotated[Details, Query()]) -> Response:
    # Only a request with a query comes this far; `Middleware` answers the others.
    worker, item = worker_of(request), json_object(await request.body())
    served = worker.serving.require()
    [[answer]] = [part async for part in worker.batcher.many(served.live, [item], [served.reader.read(item)], details)]
    return Response(orjson.dumps(answer), media_type="application/json")


@router.post("/batch", summary="Price many items, in order", response_model=Predictions, openapi_extra=body("Items"))
async def predict_batch(request: Request, details: Annotated[Details, Query()]) -> Response:
    worker, most = worker_of(request), limits.DETAILED_ITEMS if details.wanted else limits.BATCH_ITEMS
    served = worker.serving.require()
    items = await run_in_threadpool(listed, await request.body(), "items", most)
    rows = await run_in_threadpool(read_each, served.reader.read, items, "items")
    parts = [orjson.dumps(part)[1:-1] async for part in worker.batcher.many(served.live, items, rows, details)]
    return Response(b'{"predictions":[%b]}' % b",".join(parts), media_type="application/json")

"""Puts one worker together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from features.errors import GoingrateError
from service import page
from service.access import Access
from service.batcher import Quoter
from service.metrics import Metrics
from service.middleware import Front
from service.prediction_log import PredictionLog
from service.problems import problem
from service.routes import models, operations, predictions, sales, skew, uploads
from service.serving import Serving
from store.database import Database

SHARE_SECONDS = 0.5  # how far behind another worker's counters may be


def create_app(database: Database, access: Access, price_file: uploads.PriceFile) -> ASGIApp:
    """`price_file` is handed in because reading files belongs to the batch side. The app closes the database."""
    app = FastAPI(
        title="goingrate",
        summary="Price ranges, learned from past sales",
        version=version("goingrate"),
        lifespan=_lifespan,
        openapi_url=None,  # `operations` serves one that follows the live model
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((GoingrateError, HTTPException, RequestValidationError, Exception), _failed),
    )
    state = app.state
    state.database, state.access, state.price_file = database, access, price_file
    state.serving, state.log, state.metrics = Serving(database), PredictionLog(database), Metrics()
    state.quoter = Quoter(state.serving, state.log)
    state.recent_report = operations.RecentReport(database, state.serving)
    for routes in (predictions, uploads, sales, models, skew, operations, page):
        app.include_router(routes.router)
    return Front(app, access, state.quoter, state.metrics)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state = app.state

    async def keep_sharing() -> None:
        while True:
            await asyncio.sleep(SHARE_SECONDS)
            state.metrics.share(state.quoter.priced, state.log.dropped)

    state.serving.start()  # first, so that a worker takes no connection while its model loads
    state.log.start()
    sharing = asyncio.create_task(keep_sharing())
    yield
    sharing.cancel()
    for part in (state.serving, state.quoter, state.log, state.database):
        part.close()


async def _failed(request: Request, error: Exception) -> Response:
    request.scope["failure"] = error  # for the log line
    response = problem(error)
    if response.status_code == 405:  # Starlette names the methods of only the first route with this path
        documented = map(str.upper, request.app.openapi()["paths"].get(request.scope["path"], ()))
        response.headers["Allow"] = ", ".join(sorted({*response.headers["Allow"].split(", "), *documented}))
    return response

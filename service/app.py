"""Puts one worker's application together."""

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
from service.middleware import FAILURE, Middleware
from service.problems import problem
from service.routes import models, operations, predictions, sales, skew, suggestions, uploads
from service.worker import Worker
from store.database import Database


def create_app(database: Database, access: Access) -> ASGIApp:
    """The app closes the database."""
    worker = Worker(database, access)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker.start()
        yield
        worker.close()

    app = FastAPI(
        title="goingrate",
        summary="Price ranges, learned from past sales",
        version=version("goingrate"),
        lifespan=lifespan,
        openapi_url=None,  # `operations` serves one that follows the live model
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((GoingrateError, HTTPException, RequestValidationError, Exception), _failed),
    )
    app.state.worker = worker
    for routes in (predictions, suggestions, uploads, sales, models, skew, operations, page):
        app.include_router(routes.router)
    return Middleware(app, worker)


async def _failed(request: Request, error: Exception) -> Response:
    request.scope[FAILURE] = error
    response = problem(error)
    if response.status_code == 405:  # Starlette names the methods of only the first route with this path
        documented = map(str.upper, request.app.openapi()["paths"].get(request.scope["path"], ()))
        response.headers["Allow"] = ", ".join(sorted({*response.headers["Allow"].split(", "), *documented}))
    return response

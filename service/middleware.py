"""The one layer around every request: its id, access, limits, failures, metrics and log line."""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable
from time import perf_counter

import orjson
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import limits
from service.access import is_open
from service.bodies import BodyReader, json_object
from service.json_logging import request_id
from service.problems import overloaded, problem
from service.worker import Worker

logger = logging.getLogger(__name__)

PREDICT = "/v1/predict"
FAILURE = "goingrate.failure"  # in the scope: the error, for the log line
_QUIET = (PREDICT, "/health/", "/metrics")  # too frequent for a line each, when they succeed
_CALLERS_ID = re.compile(rb"[\w.:-]{1,64}")
_JSON = (b"content-type", b"application/json")
_HUNG_UP = 499  # nginx's name for it; it is counted, and sent to no one


class Middleware:
    """Behind the same guards, it answers a plain POST /v1/predict itself: routing would cost more than pricing does."""

    def __init__(self, routes: ASGIApp, worker: Worker) -> None:
        self._routes, self._worker, self._bodies = routes, worker, BodyReader()
        self._ids = map(f"{secrets.token_hex(6)}-%x".encode().__mod__, itertools.count(1))
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._routes(scope, receive, send)
            return
        start, worker = perf_counter(), self._worker
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        identity = headers.get(b"x-request-id")
        if identity is None or not _CALLERS_ID.fullmatch(identity):
            identity = next(self._ids)
        request_id.set(identity.decode())
        reply = _Reply(send, identity)
        is_plain = path == PREDICT and method == "POST" and not scope["query_string"]
        try:
            if not is_open(path):
                worker.access.check(method, path, headers)
            declared = int(headers.get(b"content-length", 0))
            most = limits.ITEM_BYTES if path == PREDICT else limits.BODY_BYTES
            if is_plain:
                item = json_object(await self._bodies.read(receive, declared, most))
                content = orjson.dumps(await worker.batcher.one(item))
                length = (b"content-length", b"%d" % len(content))
                reply.status = 200  # and no `nosniff`, which no browser needs on the answer to a POST of JSON
                await send({"type": "http.response.start", "status": 200, "headers": (_JSON, length, reply.id_header)})
                await send({"type": "http.response.body", "body": content})
            elif path.startswith("/v1/"):
                await self._admit(scope, receive, reply, declared, most)
            else:  # health, metrics and the page read no body, and must answer when the worker is full
                await self._routes(scope, receive, reply)
        except ClientDisconnect:
            reply.status = _HUNG_UP
        except Exception as error:
            scope[FAILURE] = error
            if not reply.status:
                await problem(error)(scope, receive, reply)
        seconds = perf_counter() - start
        route = PREDICT if is_plain else getattr(scope.get("route"), "path", "other")
        worker.metrics.count(route, reply.status, seconds)
        _log(method, path, reply.status, seconds, scope.get(FAILURE))

    async def _admit(self, scope: Scope, receive: Receive, send: Send, declared: int, most: int) -> None:
        if self._open >= limits.OPEN_REQUESTS:
            raise overloaded()
        self._open += 1
        try:
            unread = [{"type": "http.request", "body": await self._bodies.read(receive, declared, most)}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self._routes(scope, replay, send)
        finally:
            self._open -= 1


class _Reply:
    """A `send` that adds the request's id and notes the status."""

    __slots__ = ("_send", "id_header", "status")

    def __init__(self, send: Send, identity: bytes) -> None:
        self._send, self.id_header, self.status = send, (b"x-request-id", identity), 0

    def __call__(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], self.id_header, (b"x-content-type-options", b"nosniff")]
        return self._send(message)


def _log(method: str, path: str, status: int, seconds: float, failure: Exception | None) -> None:
    if status < 400:
        level = logging.DEBUG if path.startswith(_QUIET) else logging.INFO
    else:
        level = logging.ERROR if status == 500 else logging.WARNING
    if logger.isEnabledFor(level):
        facts = {"method": method, "path": path[:200], "status": status, "ms": round(seconds * 1000, 1)}
        if status == 503:  # other refusals may quote the caller's data
            facts["cause"] = str(failure)
        logger.log(level, "request", extra={"facts": facts}, exc_info=failure if status == 500 else None)

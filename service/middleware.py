"""The one layer around every request: its id, access, limits, failures, metrics and log line."""

import asyncio
import itertools
import logging
import re
import secrets
from time import perf_counter

import orjson
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import limits
from service.access import Access, is_open
from service.batcher import Quoter
from service.bodies import json_object, receive_body
from service.json_logging import request_id
from service.metrics import Metrics
from service.problems import Refusal, overloaded, problem

logger = logging.getLogger(__name__)

PREDICT = "/v1/predict"
_QUIET = (PREDICT, "/health/", "/metrics")  # too frequent for a line each, when they succeed
_CALLERS_ID = re.compile(rb"[\w.:-]{1,64}")
_JSON = (b"content-type", b"application/json")
_HUNG_UP = 499  # nginx's name for it; it is counted, and sent to no one


class Front:
    """Answers a plain POST /v1/predict itself: FastAPI's routing would cost more than the pricing does."""

    def __init__(self, routes: ASGIApp, access: Access, quoter: Quoter, metrics: Metrics) -> None:
        self._routes = routes
        self._access = access
        self._quoter = quoter
        self._metrics = metrics
        self._ids = map(f"{secrets.token_hex(6)}-%x".encode().__mod__, itertools.count(1))
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._routes(scope, receive, send)
            return
        start = perf_counter()
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        identity = headers.get(b"x-request-id")
        if identity is None or not _CALLERS_ID.fullmatch(identity):
            identity = next(self._ids)
        request_id.set(identity.decode())
        reply = _Reply(send, identity)
        plain = path == PREDICT and method == "POST" and not scope["query_string"]
        try:
            if not is_open(path):
                self._access.check(method, path, headers)
            declared = int(headers.get(b"content-length", 0))
            if plain:
                item = json_object(await receive_body(receive, declared, limits.ITEM_BYTES))
                content = orjson.dumps(await self._quoter.one(item))
                length = (b"content-length", b"%d" % len(content))
                reply.status = 200
                await send({"type": "http.response.start", "status": 200, "headers": [_JSON, length, reply.id_header]})
                await send({"type": "http.response.body", "body": content})
            elif path.startswith("/v1/"):
                await self._admit(scope, receive, reply, declared)
            else:  # health, metrics and the page read no body, and must answer when the worker is full
                await self._routes(scope, receive, reply)
        except ClientDisconnect:
            reply.status = _HUNG_UP
        except Exception as error:
            scope["failure"] = error
            if not reply.status:
                await problem(error)(scope, receive, reply)
        seconds = perf_counter() - start
        self._metrics.count(PREDICT if plain else getattr(scope.get("route"), "path", "other"), reply.status, seconds)
        _log(method, path, reply.status, seconds, scope.get("failure"))

    async def _admit(self, scope: Scope, receive: Receive, send: Send, declared: int) -> None:
        if self._open >= limits.OPEN_REQUESTS:
            raise overloaded()
        self._open += 1
        try:
            most = limits.ITEM_BYTES if scope["path"] == PREDICT else limits.BODY_BYTES
            try:
                async with asyncio.timeout(limits.BODY_SECONDS):
                    unread = [{"type": "http.request", "body": await receive_body(receive, declared, most)}]
            except TimeoutError as error:
                raise Refusal(408, f"The body did not arrive within {limits.BODY_SECONDS} s.") from error

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self._routes(scope, replay, send)
        finally:
            self._open -= 1


class _Reply:
    """A `send` that adds the request's id and notes the status."""

    __slots__ = ("_send", "id_header", "status")

    def __init__(self, send: Send, identity: bytes) -> None:
        self._send = send
        self.id_header = (b"x-request-id", identity)
        self.status = 0

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], self.id_header, (b"x-content-type-options", b"nosniff")]
        await self._send(message)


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

"""Every failure, as an RFC 9457 problem document."""

from http import HTTPStatus
from typing import NotRequired

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from typing_extensions import TypedDict

from features.errors import BadInput, GoingrateError, NotFound, Unavailable
from service.json_logging import request_id

MEDIA_TYPE = "application/problem+json"
_STATUSES = ((NotFound, 404), (BadInput, 422), (Unavailable, 503), (GoingrateError, 409))
_ROUTING = {
    404: "There is no such route. /openapi.json lists them.",
    405: "This route does not take that method. The Allow header lists those it does.",
}


class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    field: NotRequired[str]
    request_id: str


class Refusal(HTTPException):
    """A request turned away for a reason that only HTTP has: a key, a size or a time limit."""


def overloaded() -> Unavailable:
    return Unavailable("This worker has too many requests in hand. Try again shortly, or start more workers.")


def problem(error: Exception) -> Response:
    status, detail, field = _diagnose(error)
    document = Problem(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail, request_id=request_id.get()
    )
    if field is not None:
        document["field"] = field
    headers = error.headers if isinstance(error, HTTPException) else {"Retry-After": "1"} if status == 503 else None
    return Response(orjson.dumps(document), status, headers, MEDIA_TYPE)


def _diagnose(error: Exception) -> tuple[int, str, str | None]:
    if isinstance(error, Refusal):
        return error.status_code, error.detail, None
    if isinstance(error, HTTPException):
        return error.status_code, _ROUTING.get(error.status_code, error.detail), None
    if isinstance(error, RequestValidationError):
        # The offending value is not echoed: it may be NaN, which JSON cannot hold.
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:] or first["loc"]))
        return 422, f"{field}: {first['msg']}.", field
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return status, str(error), error.field if isinstance(error, BadInput) else None
    return 500, "The service failed. Its log has the cause, under this request id.", None

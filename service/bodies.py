"""From the bytes of a request to the JSON objects in it."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import orjson
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from features.errors import BadInput
from service import limits
from service.problems import Refusal

Body = dict[str, Any]
Parsed = TypeVar("Parsed")


class BodyReader:
    """Receives bodies within the limits of size and time.

    One timer serves every request: `asyncio.timeout` for each costs /v1/predict its target rate.
    """

    def __init__(self) -> None:
        self._deadlines: dict[asyncio.Task[Any], float] = {}  # the earliest first
        self._loop: asyncio.AbstractEventLoop | None = None  # while the timer runs; asking for it is a system call

    async def read(self, receive: Receive, declared: int, most: int) -> bytes:
        """Stops at the first chunk past `most` bytes, or before any if the declared length is past it."""
        task, chunks, size = asyncio.current_task(self._loop), [], 0
        assert task is not None
        self._deadlines[task] = time.monotonic() + limits.BODY_SECONDS
        if self._loop is None:
            self._loop = task.get_loop()
            self._loop.call_later(limits.BODY_SECONDS, self._cancel_overdue)
        try:
            while size <= most >= declared:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunks.append(message["body"])
                size += len(chunks[-1])
                if size <= most and not message.get("more_body"):
                    return b"".join(chunks)
        except asyncio.CancelledError:
            if task in self._deadlines or task.uncancel():  # by the server, as it shuts down
                raise
            raise Refusal(408, f"The body did not arrive within {limits.BODY_SECONDS} s.") from None
        finally:
            self._deadlines.pop(task, None)
        raise Refusal(413, f"The body is over this route's limit of {most // limits.MIB} MiB. Send less at a time.")

    def _cancel_overdue(self) -> None:
        self._loop = None
        for task, deadline in list(self._deadlines.items()):
            if (left := deadline - time.monotonic()) > 0:
                self._loop = task.get_loop()
                self._loop.call_later(left, self._cancel_overdue)
                return
            del self._deadlines[task]
            task.cancel()


def json_object(content: bytes) -> Body:
    try:
        body = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"The body is not valid JSON: {error}. A missing number is null, never NaN.") from error
    if not isinstance(body, dict):
        raise BadInput('The body must be a JSON object, as in {"name": "value"}.')
    return body


def listed(content: bytes, name: str, most: int = limits.BATCH_ITEMS, exact: bool = False) -> list[Body]:
    """The objects in a body of the form {name: [{...}, ...]}. With `exact`, whole numbers keep every digit."""
    body = json_object(content)
    if exact:  # orjson rounds those past 64 bits, which may be ids
        try:
            body = json.loads(content)
        except RecursionError as error:
            raise BadInput("The body is nested too deeply.") from error
    entries = body.pop(name, None)
    if not isinstance(entries, list) or not entries or body:
        raise BadInput(f'The body must be {{"{name}": [...]}} and nothing else, with at least one entry.', name)
    if len(entries) > most:
        raise BadInput(f"{len(entries):,} {name} are over the limit of {most:,}. Send them in several requests.", name)
    return entries


def read_each(read: Callable[[Body], Parsed], entries: Sequence[object], name: str) -> list[Parsed]:
    """An error names the entry as well as the field, as in `items[3].year`."""
    parsed: list[Parsed] = []
    try:
        for entry in entries:
            if not isinstance(entry, dict):
                raise BadInput("Each entry must be a JSON object.")
            parsed.append(read(entry))
    except BadInput as error:
        place = f"{name}[{len(parsed)}]"
        raise BadInput(f"{place}: {error}", f"{place}.{error.field}" if error.field else place) from error
    return parsed

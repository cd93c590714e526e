"""One method for each route."""

import json
import random
import time
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote

import httpx

from goingrate_client.answers import Prediction, Recorded, SkewReport
from goingrate_client.errors import Refused, Unavailable

Item = Mapping[str, Any]

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 10.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_PASSING = frozenset({429, 502, 503, 504})


class Client:
    """Keeps its connections open and may be shared between threads.

    A call is tried again, up to `retries` times, only if it never left or if doing it twice changes nothing.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 60.0,
        retries: int = 3,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout, transport=transport)
        self._retries = retries

    def predict(self, item: Item, *, comparables: int = 0, explain: bool = False) -> Prediction:
        return cast(Prediction, self._post("/v1/predict", item, comparables=comparables, explain=explain))

    def predict_batch(self, items: Iterable[Item], *, comparables: int = 0, explain: bool = False) -> list[Prediction]:
        answer = self._post("/v1/predict/batch", {"items": list(items)}, comparables=comparables, explain=explain)
        return cast(list[Prediction], answer["predictions"])

    def predict_file(self, path: str | Path) -> bytes:
        """The file's content with q10, q50 and q90 added."""
        query = {"name": Path(path).name}
        return self._send("POST", "/v1/predict/file", params=query, content=Path(path).read_bytes()).content

    def suggest(
        self, typed: str = "", *, field: str | None = None, within: Item | None = None, limit: int = 10
    ) -> list[dict[str, Any]]:
        """Values of one field, among the sales that have the fields `within`; or whole items."""
        query = {**(within or {}), "q": typed, "limit": limit} | ({"field": field} if field else {})
        return cast(list[dict[str, Any]], self._get("/v1/suggest", query)["values"])

    def record_sales(self, sales: Iterable[Item]) -> Recorded:
        """Give every sale a `sale_id`: without one, a lost answer cannot be retried, as it might be stored twice."""
        listed = list(sales)
        identified = all(sale.get("sale_id") is not None and str(sale["sale_id"]).strip() for sale in listed)
        return cast(Recorded, self._post("/v1/sales", {"sales": listed}, repeatable=identified))

    def withdraw_sale(self, sale_id: str) -> None:
        self._send("DELETE", f"/v1/sales/{quote(sale_id, safe='').replace('.', '%2E')}")  # a bare .. would be a step up

    def skew(self, *, last: int | None = None, since: date | None = None) -> SkewReport:
        query = {"last": last, "since": since and since.isoformat()}
        return cast(SkewReport, self._get("/v1/skew", {name: query[name] for name in query if query[name] is not None}))

    def skew_of(self, items: Iterable[Item]) -> SkewReport:
        return cast(SkewReport, self._post("/v1/skew", {"items": list(items)}))

    def features(self) -> list[dict[str, Any]]:
        return cast(list[dict[str, Any]], self._get("/v1/features")["features"])

    def model(self) -> dict[str, Any]:
        return cast(dict[str, Any], self._get("/v1/model"))

    def models(self) -> list[dict[str, Any]]:
        return cast(list[dict[str, Any]], self._get("/v1/models")["models"])

    def promote(self, version: int) -> None:
        self._send("POST", f"/v1/models/{version:d}/promote", repeatable=False)  # a repeat could undo a rollback

    def ready(self) -> bool:
        try:
            return self._http.get("/health/ready").is_success
        except httpx.TransportError:
            return False

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        return self._send("GET", path, params=query).json()

    def _post(self, path: str, body: Item, repeatable: bool = True, **query: int) -> Any:
        content = json.dumps(body, default=_plain, allow_nan=False)
        given = {name: value for name, value in query.items() if value}
        headers = {"Content-Type": "application/json"}
        return self._send("POST", path, repeatable, params=given, content=content, headers=headers).json()

    def _send(self, method: str, path: str, repeatable: bool = True, **request: Any) -> httpx.Response:
        attempt = 0
        while True:
            spent, pause = attempt >= self._retries, FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self._http.request(method, path, **request)
            except httpx.TransportError as error:
                if spent or not (repeatable or isinstance(error, _NEVER_SENT)):
                    raise Unavailable(f"No answer to {method} {path}: {type(error).__name__}.") from error
            else:
                if response.is_success:
                    return response
                # Even a 503 may follow a write: the database can go away between committing and saying so.
                if spent or not repeatable or response.status_code not in _PASSING:
                    raise _failure(response)
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, int(asked)) if asked.isdecimal() else pause
            time.sleep(min(pause, LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.25))
            attempt += 1


def _failure(response: httpx.Response) -> Refused | Unavailable:
    status = response.status_code
    problem = response.json() if response.headers.get("Content-Type") == "application/problem+json" else {}
    kind = Unavailable if status >= 500 or status in _PASSING else Refused
    detail = problem.get("detail", f"{status} {response.reason_phrase}")
    return kind(detail, status, problem.get("field"), response.headers.get("X-Request-ID"))


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)  # as text it would be read by the column's decimal convention
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent. Use text, a number, a date or None.")

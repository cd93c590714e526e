"""A spreadsheet in, the same spreadsheet priced out."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from features.errors import BadInput, Unavailable
from features.values.parsers import quoted
from service.live import Live
from service.worker import worker_of

MOST_HEADER, LONGEST_SENTENCE, LONGEST_NAME = 3_000, 400, 60  # proxies commonly allow 4 kB of headers

_ANSWERED_AS = {suffix: suffix for suffix in (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")}
_ANSWERED_AS |= {".xls": ".xlsx", ".ods": ".xlsx", ".txt": ".csv"}
_BYTES = "application/octet-stream"
_FILE = {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}

router = APIRouter(tags=["Prices"])


@router.post(
    "/v1/predict/file",
    summary="Price a file, as `goingrate predict` does",
    response_class=Response,
    responses={200: _FILE},
    openapi_extra={"requestBody": {"required": True, **_FILE}},
)
async def predict_file(
    request: Request,
    name: Annotated[str, Query(description="For its format, and for messages", examples=["stock.csv"])],
) -> Response:
    suffix = Path(name).suffix.lower()
    if suffix not in _ANSWERED_AS:
        raise BadInput(f"name must end in one of {', '.join(_ANSWERED_AS)}.", "name")
    live = worker_of(request).serving.require().live
    return await run_in_threadpool(_price, live, name, suffix, await request.body())


def _price(live: Live, name: str, suffix: str, content: bytes) -> Response:
    from ingest.files.source import Source  # these bring pandas, which a worker need not load until now
    from ingest.predicting import predict_file

    warnings: list[str] = []
    try:
        with tempfile.TemporaryDirectory(prefix="goingrate-") as folder:
            source, target = Path(folder, f"upload{suffix}"), Path(folder, f"priced{_ANSWERED_AS[suffix]}")
            source.write_bytes(content)
            upload = Source(source, warn=warnings.append, uploaded_as=quoted(name[-LONGEST_NAME:])[1:-1])
            summary = asdict(predict_file(live.market, upload, target))
            priced = target.read_bytes()
    except OSError as error:
        raise Unavailable(f"The file could not be priced: {error.strerror}.") from error
    headers = {"Content-Disposition": f'attachment; filename="{target.name}"', "X-Priced": _header(summary, warnings)}
    return Response(priced, media_type=_BYTES, headers=headers)


def _header(summary: dict[str, Any], warnings: list[str]) -> str:
    """Cut down to fit. The counts stay whole, as the file has every caution."""
    kinds = summary["cautions"]
    for most in range(max(len(kinds), len(warnings), 20), -1, -1):
        longest = min(LONGEST_SENTENCE, 20 * most + 20)
        other = sum(list(kinds.values())[most:])
        summary["cautions"] = dict(list(kinds.items())[:most]) | ({"others": other} if other else {})
        summary["first_problem"] = summary["first_problem"] and _cut(summary["first_problem"], longest)
        if (
            len(text := json.dumps(summary | {"warnings": [_cut(each, longest) for each in warnings[:most]]}))
            <= MOST_HEADER
        ):
            break
    return text


def _cut(text: str, longest: int) -> str:
    return text[:longest] + "…" * (len(text) > longest)

"""A spreadsheet in, the same spreadsheet priced out."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from features.errors import BadInput, Unavailable
from service.live import Live
from service.worker import worker_of

MOST_WARNINGS, LONGEST_SENTENCE = 3, 150  # proxies commonly allow 4 kB of headers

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
    request: Request, name: Annotated[str, Query(description="Only its ending is used", examples=["stock.csv"])]
) -> Response:
    suffix = Path(name).suffix.lower()
    if suffix not in _ANSWERED_AS:
        raise BadInput(f"name must end in one of {', '.join(_ANSWERED_AS)}.", "name")
    live = worker_of(request).serving.require().live
    return await run_in_threadpool(_price, live, suffix, await request.body())


def _price(live: Live, suffix: str, content: bytes) -> Response:
    from ingest.files.source import Source  # these bring pandas, which a worker need not load until now
    from ingest.predicting import predict_file

    warnings: list[str] = []
    try:
        with tempfile.TemporaryDirectory(prefix="goingrate-") as folder:
            source, target = Path(folder, f"upload{suffix}"), Path(folder, f"priced{_ANSWERED_AS[suffix]}")
            source.write_bytes(content)
            summary = asdict(
                predict_file(live.market, Source(source, warn=warnings.append), target, live.known_columns)
            )
            priced = target.read_bytes()
    except OSError as error:
        raise Unavailable(f"The file could not be priced: {error.strerror}.") from error
    summary["first_problem"] = summary["first_problem"] and summary["first_problem"][:LONGEST_SENTENCE]
    summary["warnings"] = [warning[:LONGEST_SENTENCE] for warning in warnings[:MOST_WARNINGS]]
    headers = {"Content-Disposition": f'attachment; filename="{target.name}"', "X-Priced": json.dumps(summary)}
    return Response(priced, media_type=_BYTES, headers=headers)

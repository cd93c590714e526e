"""A spreadsheet in, the same spreadsheet priced out."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from features.errors import BadInput, Unavailable
from store.live import Live

PriceFile = Callable[[Live, Path, Path], object]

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
    state, suffix = request.app.state, Path(name).suffix.lower()
    if suffix not in _ANSWERED_AS:
        raise BadInput(f"name must end in one of {', '.join(_ANSWERED_AS)}.", "name")
    priced = await run_in_threadpool(
        _price, state.price_file, state.serving.require().live, suffix, await request.body()
    )
    headers = {"Content-Disposition": f'attachment; filename="priced{_ANSWERED_AS[suffix]}"'}
    return Response(priced, media_type=_BYTES, headers=headers)


def _price(price_file: PriceFile, live: Live, suffix: str, content: bytes) -> bytes:
    try:
        with tempfile.TemporaryDirectory(prefix="goingrate-") as folder:
            source, target = Path(folder, f"upload{suffix}"), Path(folder, f"priced{_ANSWERED_AS[suffix]}")
            source.write_bytes(content)
            price_file(live, source, target)
            return target.read_bytes()
    except OSError as error:
        raise Unavailable(f"The file could not be priced: {error.strerror}.") from error

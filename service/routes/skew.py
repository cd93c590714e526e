"""The skew check over HTTP."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BeforeValidator

from features.items import Items
from monitoring.logged_report import LONGEST_WINDOW, USUAL_WINDOW
from monitoring.report import Report, items_report
from service.bodies import listed, read_each
from service.openapi import body
from service.serving import Served
from service.worker import worker_of

# On its own, pydantic would read a bare number such as 2026 as seconds since 1970.
Moment = Annotated[datetime, BeforeValidator(datetime.fromisoformat)]

router = APIRouter(prefix="/v1/skew", tags=["Monitoring"])


@router.get("", summary="Check logged traffic and reported sales")
def check_traffic(
    request: Request,
    last: Annotated[
        int | None, Query(ge=1, le=LONGEST_WINDOW, description=f"The newest items priced; {USUAL_WINDOW} by default")
    ] = None,
    since: Annotated[Moment | None, Query(description="Items priced and sales made from then on, in UTC")] = None,
) -> Report:
    return worker_of(request).serving.skew_report(last, since)


@router.post("", summary="Check these items, without logging them", openapi_extra=body("Items"))
async def check_items(request: Request) -> Report:
    return await run_in_threadpool(_report_on, worker_of(request).serving.require(), await request.body())


def _report_on(served: Served, content: bytes) -> Report:
    model, rows = served.live.model, read_each(served.reader.read, listed(content, "items"), "items")
    return items_report(model, served.live.version, Items.from_rows(model.spec.readable, rows))

"""Completions for a form."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from features.errors import BadInput
from features.items import Items
from features.names import Names, did_you_mean
from features.values.parsers import LONGEST_QUERY, quoted, to_json
from pricing.suggestions import suggest as complete
from service import limits
from service.answers import Suggestions
from service.serving import Served
from service.worker import worker_of

router = APIRouter(prefix="/v1/suggest", tags=["Prices"])


@router.get("", summary="Complete a field, or a whole item. Any other parameter is a field that is already chosen")
def suggest(
    request: Request,
    field: Annotated[str | None, Query(description="Without it, whole items are given")] = None,
    q: Annotated[str, Query(max_length=LONGEST_QUERY, description="What has been typed")] = "",
    limit: Annotated[int, Query(ge=1, le=limits.SUGGESTIONS)] = 10,
) -> Suggestions:
    served = worker_of(request).serving.require()
    model, given = served.live.model, request.query_params
    shown = model.comparables.columns
    name = Names(shown).find(field) if field else None
    if field and name is None:
        hint = did_you_mean(field[:100], shown) or f" These are: {', '.join(shown) or 'none'}."
        raise BadInput(f"field {quoted(field)} is not one that may be shown.{hint}", "field")
    others = {key: value for key, value in given.items() if key not in ("field", "q", "limit") and value.strip()}
    chosen = {each: value for each, value in _as_matched(served, others).items() if each in shown and each != name}
    return {"values": complete(model.comparables, served.live.market, name, q, chosen, limit)}


def _as_matched(served: Served, fields: dict[str, str]) -> dict[str, Any]:
    if not fields:
        return {}
    model = served.live.model
    items = model.match(Items.from_rows(model.spec.readable, [served.reader.read(fields)])).as_meant()
    given = [name for name in model.spec.item_fields if not items.missing(name)[0]]
    return {name: to_json(model.spec.columns[name], items[name][0]) for name in given}

"""Recording and withdrawing sales."""

import numpy as np
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from features.columns import plain_name
from features.errors import BadInput, Unavailable
from features.items import Sales, today
from features.spec import Spec
from features.values import ItemReader, NewSale, stored_items
from pricing.model import Model
from pricing.units import wrong_unit
from service.answers import Withdrawn
from service.bodies import listed, read_each
from service.openapi import body
from store.database import Database
from store.sales import Added, add_sales, withdraw
from store.specs import known_columns, last_spec

router = APIRouter(prefix="/v1/sales", tags=["Sales"])


@router.post("", summary="Record sales: all of them, durably, or none", openapi_extra=body("Sales"))
async def record_sales(request: Request) -> Added:
    state = request.app.state
    model = state.serving.served.live.model if state.serving.served else None
    return await run_in_threadpool(_record, state.database, model, await request.body())


@router.delete("/{sale_id:path}", summary="Withdraw a sale for good")
def withdraw_sale(request: Request, sale_id: str) -> Withdrawn:
    withdraw(request.app.state.database, sale_id)
    return {"sale_id": sale_id, "withdrawn": True}


def _record(database: Database, model: Model | None, content: bytes) -> Added:
    entries = listed(content, "sales")
    reader = ItemReader(_spec_for_sales(last_spec(database), model), known_columns(database))
    sales = read_each(reader.read_sale, entries, "sales")
    if model and (doubt := wrong_unit(model, _as_the_model_sees(model.spec, sales))):
        raise BadInput(f"{doubt} Nothing was stored. Send the prices in the market's own unit.", model.spec.price)
    return add_sales(database, sales, "HTTP")


def _spec_for_sales(stored: Spec | None, model: Model | None) -> Spec:
    """The next training needs the stored spec's columns and the live model its own, so a sale keeps both."""
    if stored is None or model is None:
        spec = stored or (model.spec if model else None)
        if spec is None:
            raise Unavailable("The market has no columns yet. Run `goingrate import FILE` once, then send sales.")
        return spec
    columns, spelling = dict(stored.columns), {plain_name(name): name for name in stored.columns}
    for live_name, column in model.spec.fields.items():
        name = spelling.get(plain_name(live_name), live_name)
        if name not in columns or columns[name].type == "ignore":
            columns[name] = column.model_copy(update={"within": None})
    return Spec(**stored.model_dump(exclude={"columns", "features"}), columns=columns)


def _as_the_model_sees(spec: Spec, sales: list[NewSale]) -> Sales:
    days = np.array([today() if sale.day is None else sale.day for sale in sales])
    items, unstored = stored_items(spec, [sale.values for sale in sales], days), np.zeros(len(sales), np.int64)
    return Sales(items, np.array([sale.price for sale in sales]), days, unstored, unstored)

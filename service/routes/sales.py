"""Recording and withdrawing sales."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from features.errors import BadInput, Unavailable
from features.items import Sales
from features.names import Names
from features.spec import Spec
from features.values.readers import SaleReader
from features.values.sales import as_sales, has_inferred_id
from pricing.model import Model
from pricing.units import ENOUGH_TO_JUDGE, FACTOR_IF_SCATTERED, JUST_BEFORE, any_far_off, wrong_unit
from pricing.version import ModelVersion
from service.answers import Withdrawn
from service.bodies import listed, read_each
from service.openapi import body
from service.worker import worker_of
from store.database import Database
from store.merging import Added
from store.registry import status
from store.sales import add_sales, has_learned_undone, imports_supplying, load_sales, withdraw
from store.specs import last_spec

router = APIRouter(prefix="/v1/sales", tags=["Sales"])


@router.post("", summary="Record sales: all of them, durably, or none", openapi_extra=body("Sales"))
async def record_sales(request: Request) -> Added:
    worker = worker_of(request)
    model = worker.serving.served.live.model if worker.serving.served else None
    return await run_in_threadpool(_record, worker.database, model, await request.body())


@router.delete("/{sale_id:path}", summary="Withdraw a sale for good")
def withdraw_sale(request: Request, sale_id: str) -> Withdrawn:
    withdraw(worker_of(request).database, sale_id)
    return {"sale_id": sale_id, "withdrawn": True}


def _record(database: Database, model: ModelVersion | None, content: bytes) -> Added:
    entries, spec = listed(content, "sales", exact=True), _spec_for_sales(last_spec(database), model)
    sales = read_each(SaleReader(spec, status(database).known_columns).read, entries, "sales")
    priced = [sale for sale in sales if sale.price > 0 and sale.values]  # a correction may give neither
    if model:
        _check_unit(database, model, as_sales(model.spec, priced).thinned(ENOUGH_TO_JUDGE))
    is_id_inferred = has_inferred_id(spec) and not Names(set().union(*entries)).find("sale_id")
    return add_sales(database, sales, "HTTP", spec, is_id_inferred)


def _check_unit(database: Database, model: ModelVersion, sales: Sales) -> None:
    """A few far-off prices are judged with those that came just before, since a caller may send one at a time."""
    if not any_far_off(model, sales) or has_learned_undone(database, model.last_id, model.card.sales):
        return
    wrong = wrong_unit(model, sales)
    if not wrong:
        recent = load_sales(database, model.spec, model.last_id, JUST_BEFORE)
        wrong = wrong_unit(model, Sales.join([recent, sales]), FACTOR_IF_SCATTERED)
    if wrong and not wrong.ids.all():  # a sale that is not stored has the id 0
        earlier = " ".join(map(str, imports_supplying(database, wrong.ids[wrong.ids > 0])))
        remedy = f" Remove the earlier ones with: goingrate imports undo {earlier}" if earlier else ""
        remedy = f"Nothing was stored. Send the prices in the market's own unit.{remedy}"
        raise BadInput(f"{wrong.sentence} {remedy}", model.spec.price)


def _spec_for_sales(stored: Spec | None, model: Model | None) -> Spec:
    """The next training needs the stored spec's columns and the live model its own, so a sale keeps both."""
    if stored is None or model is None:
        spec = stored or (model.spec if model else None)
        if spec is None:
            raise Unavailable("The market has no columns yet. Run `goingrate import FILE` once, then send sales.")
        return spec
    columns, names = dict(stored.columns), Names(stored.columns)
    for live_name, column in model.spec.fields.items():
        name = names.find(live_name) or live_name
        if name not in columns or columns[name].type == "ignore":
            columns[name] = column.model_copy(update={"within": None})
    return Spec(**stored.model_dump(exclude={"columns", "features"}), columns=columns)

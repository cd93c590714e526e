"""Prices items and logs them as a worker does, without a server."""

from features.items import Items
from features.values.readers import ItemReader
from pricing.predictor import predict
from tests.servers import watch_records


def items_to_price(rows, seed=1):
    return watch_records(rows, seed, without=("price", "sold_at"))


def quote(log, live, bodies):
    """The prediction ids and what was priced."""
    spec = live.model.spec
    rows = list(map(ItemReader(spec, live.known_columns).read, bodies))
    priced = predict(live.model, Items.from_rows(spec.readable, rows), live.market)
    return log.record(live.version, live.revision, bodies, priced), priced

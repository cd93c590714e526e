"""Puts the test market's sales into a database."""

from features.values import ItemReader
from store.sales import add_sales
from tests.markets import watch_frame, watch_spec


def record(database, frame, spec=None):
    reader = ItemReader(spec or watch_spec("sold_at" in frame))
    return add_sales(database, map(reader.read_sale, frame.to_dict("records")), "test").import_id


def later_frame(rows, seed=1, day="2025-01-02"):
    return watch_frame(rows, seed).assign(sold_at=day)

"""Puts the test market's sales and models into a database."""

from sqlalchemy import update

from features.values.readers import SaleReader
from store import registry, tables
from store.sales import add_sales
from store.specs import replace_spec
from tests.markets import watch_frame, watch_spec


def record(database, frame, spec=None):
    spec = spec or watch_spec("sold_at" in frame)
    return add_sales(database, map(SaleReader(spec).read, frame.to_dict("records")), "test", spec).import_id


def save_spec(database, spec):
    with database.write() as connection:
        replace_spec(connection, spec)


def later_frame(rows, seed=1, day="2025-01-02"):
    return watch_frame(rows, seed).assign(sold_at=day)


def add_live(database, model, count=1):
    for _ in range(count):
        registry.add_and_promote(database, model, "", registry.standing(database))


def damage(database, version):
    with database.write() as connection:
        connection.execute(update(tables.models).where(tables.models.c.version == version).values(saved=b"cut off"))

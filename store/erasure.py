"""Finding sales by their values, and removing every trace of them from the database."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import insert, select, update

from features.errors import GoingrateError
from features.values.dates import iso_day
from pricing.version import ModelVersion
from store import ledger, registry
from store.cards import Label, labels_of, only_held_by, remove_from_cards
from store.database import Database, among
from store.identities import Content, digest
from store.ledger import CONTENT, STANDS
from store.tables import erased_conditions, erasures, market, models, sales, withdrawals

PRICE, DATE, SALE_ID = "\0price", "\0date", "\0sale id"  # keys beside those of the item, which no column has


@dataclass(frozen=True)
class Found:
    """Some sales, with every row that they have ever had."""

    revision: int
    latest: dict[int, Content]  # by identity
    row_ids: list[int]
    sale_ids: set[str]
    prediction_ids: set[str]
    own_labels: set[Label]  # the text values that no other sale has


def find_sales(database: Database, is_wanted: Callable[[dict[str, Any]], bool]) -> Found:
    """A sale is found by a value that it had before a correction too, and even if it was withdrawn or undone."""
    every = select(sales.c.identity, *CONTENT).where(sales.c.price > 0).execution_options(yield_per=20_000)
    with database.read() as connection:
        revision = connection.execute(select(market.c.revision)).scalar_one()
        identities = {
            identity
            for identity, price, day, sale_id, prediction_id, item in connection.execute(every)
            if is_wanted(
                orjson.loads(item)
                | {PRICE: price, DATE: day and iso_day(day), SALE_ID: sale_id, "predictionid": prediction_id}
            )
        }
        theirs = among(connection, sales.c.identity, identities)
        rows = connection.execute(select(sales.c.id, sales.c.identity, *CONTENT).where(theirs).order_by("id")).all()
        texts = ({name: v for name, v in orjson.loads(row.item).items() if isinstance(v, str)} for row in rows)
        own_labels = only_held_by(connection, set[Label]().union(*map(labels_of, texts)), STANDS & ~theirs)
    return Found(
        revision,
        latest={row.identity: Content(*row[2:]) for row in rows},
        row_ids=[row.id for row in rows],
        sale_ids={row.sale_id for row in rows if row.sale_id},
        prediction_ids={row.prediction_id for row in rows if row.prediction_id},
        own_labels=own_labels,
    )


def ended_for_good(database: Database, last_id: int) -> list[int]:
    """The rows up to `last_id` of sales that no longer stand in any form."""
    now = sales.alias()
    stands = select(now).where(now.c.identity == sales.c.identity, now.c.until.is_(None)).exists()
    with database.read() as connection:
        return list(connection.scalars(select(sales.c.id).where(sales.c.id <= last_id, ~STANDS, ~stands)))


def erase_sales(
    database: Database,
    found: Found,
    columns: Sequence[str],
    holding: Mapping[int, bool],
    replacement: ModelVersion | None,
) -> int | None:
    """One transaction, which returns the live version. `holding` says which versions to delete.

    The rows stay as blanks, so that no id is used twice. A later offer of a dated sale is known by `columns`, if any
    are given, since its other values may have changed by then.
    """
    with database.write() as connection:
        theirs = among(connection, sales.c.identity, found.latest)
        row_ids = sorted(connection.scalars(select(sales.c.id).where(theirs)))
        if row_ids != found.row_ids or set(connection.scalars(select(models.c.version))) - holding.keys():
            raise GoingrateError("These sales or the models changed meanwhile. Run the same command again.")
        withdrawn = set(connection.scalars(select(withdrawals.c.identity)))
        for identity, sale in found.latest.items():
            known_by = list(columns if columns and sale.day is not None else orjson.loads(sale.item))
            entry = {"identity": identity, "columns": json.dumps(sorted(known_by))}
            connection.execute(insert(erasures), entry | {"digest": digest(sale, sorted(known_by))})
            if identity not in withdrawn:
                connection.execute(insert(withdrawals), {"identity": identity, "recorded_at": time.time()})
        connection.execute(
            update(withdrawals).where(among(connection, withdrawals.c.identity, found.latest)).values(import_id=None)
        )
        live = registry.replace_versions(connection, [n for n, holds in holding.items() if holds], replacement)
        connection.execute(update(market).values(rewritten=ledger.replace_rows(connection, [], [])))
        connection.execute(update(sales).where(theirs).values(until=sales.c.since))  # at no revision did they stand
        remove_from_cards(connection, row_ids)
        blank = {"price": 0, "day": None, "sale_id": None, "prediction_id": None, "item": "{}"}
        connection.execute(update(sales).where(theirs).values(blank))
    return live


def record_conditions(database: Database, keys: Sequence[str], hashed: str) -> None:
    with database.write() as connection:
        connection.execute(insert(erased_conditions), {"keys": json.dumps(keys), "digest": hashed})


def conditions_erased(database: Database) -> dict[tuple[str, ...], set[str]]:
    """For each set of keys, the digests of the values that were erased."""
    found = defaultdict(set)
    with database.read() as connection:
        for keys, hashed in connection.execute(select(erased_conditions)):
            found[tuple(json.loads(keys))].add(hashed)
    return found

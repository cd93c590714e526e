"""The live model with its market as of now. Every worker polls for it, so only what has changed is read."""

from dataclasses import dataclass, replace

import numpy as np

from features.items import Sales
from pricing.market import MOST_FOLLOWED, Market, follow
from pricing.version import ModelVersion
from store import registry
from store.database import Database
from store.sales import ended_between, load_sales, since_training


@dataclass(frozen=True, slots=True)
class Live:
    version: int
    model: ModelVersion
    market: Market
    revision: int  # of the sales
    known_columns: frozenset[str]  # of every version
    promoted: int  # differs from `version` while the promoted one does not load


def current(database: Database, previous: Live | None = None) -> Live | None:
    """`previous` itself if nothing has changed; None if no model has been promoted."""
    promoted, revision, known_columns = registry.status(database)
    if promoted is None:
        return None
    if previous is None or promoted != previous.promoted or revision < previous.revision:  # less: restored
        try:
            version, model = registry.load_live(database, registry.standing(database).promoted)
        except registry.Damaged:
            if previous is None:
                raise
            version, model = previous.version, previous.model
        market = follow(model, *since_training(database, model.spec, model.last_id, MOST_FOLLOWED, revision))
        return Live(version, model, market, revision, known_columns, promoted)
    if revision != previous.revision:
        previous = replace(previous, market=_caught_up(database, previous, revision), revision=revision)
    return previous if known_columns == previous.known_columns else replace(previous, known_columns=known_columns)


def _caught_up(database: Database, live: Live, revision: int) -> Market:
    model, before, ended = live.model, live.market, ended_between(database, live.revision, revision)
    ended_ids = sorted([*before.ended_ids.tolist(), *(row_id for row_id in ended if row_id <= model.last_id)])
    kept = before.sales.take(~np.isin(before.sales.ids, ended))
    if len(kept) < len(before.sales) == MOST_FOLLOWED:  # older sales move back into the window
        kept = kept.take(slice(0))
    after_id = int(kept.ids[-1]) if len(kept) else model.last_id
    added = load_sales(database, model.spec, after_id, MOST_FOLLOWED, revision)
    return follow(model, Sales.join([kept, added]).take(slice(-MOST_FOLLOWED, None)), ended_ids, before)

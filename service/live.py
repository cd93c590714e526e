"""The live model with its market as of now. Every worker polls for it, so only what has changed is read."""

from dataclasses import dataclass, replace

import numpy as np

from features.items import Sales
from pricing.market import MOST_FOLLOWED, Market, follow
from pricing.version import ModelVersion
from store import registry
from store.database import Database
from store.sales import ended_between, since_training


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
    promoted, revision, known_columns, rewritten = registry.status(database)
    if promoted is None:
        return None
    # The revision falls when a backup is restored.
    if previous is None or promoted != previous.promoted or not rewritten <= previous.revision <= revision:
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
    held = before.sales, before.restated
    kept = [sales.take(~np.isin(sales.ids, ended)) for sales in held]
    if any(len(left) < len(sales) == MOST_FOLLOWED for left, sales in zip(kept, held, strict=True)):
        kept = [sales.take(slice(0)) for sales in held]  # older sales move back into the window
    after_id = max(int(sales.ids.max(initial=0)) for sales in kept)
    since = since_training(database, model.spec, model.last_id, MOST_FOLLOWED, revision, after_id)
    sales, restated = (
        Sales.join(parts).take(slice(-MOST_FOLLOWED, None))
        for parts in zip(kept, (since.sales, since.restated), strict=True)
    )
    return follow(model, sales, since.ended_ids, restated, before)

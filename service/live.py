"""The live model with its market as of now. Every worker polls this, so it reads only what has changed."""

import json
import logging
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import select

from features.errors import GoingrateError, Unavailable
from features.items import Sales
from pricing.market import MOST_SALES, Market, follow
from pricing.model import Model
from store.database import Database
from store.registry import LIVE_VERSION, load_model, standing
from store.sales import ended_between, load_sales, revision_of
from store.tables import market

_POLL = select(LIVE_VERSION.scalar_subquery(), market.c.revision, market.c.known_columns)
_log = logging.getLogger("goingrate")


@dataclass(frozen=True, slots=True)
class Live:
    version: int
    model: Model
    market: Market
    revision: int
    known_columns: frozenset[str]
    promoted: int  # differs from `version` while the promoted one does not load
    recent: Sales  # what the market follows
    gone: tuple[int, ...]


def current(database: Database, previous: Live | None = None) -> Live | None:
    """`previous` itself if nothing has changed; None if no model has been promoted."""
    with database.read() as connection:
        promoted, revision, columns = connection.execute(_POLL).one()
    if promoted is None:
        return None
    known = frozenset(json.loads(columns))
    if previous is None or promoted != previous.promoted or revision < previous.revision:  # less: restored
        version, model = newest_that_loads(database, standing(database).promoted, previous)
        recent, gone = _since_training(database, model, revision)
        return Live(version, model, follow(model, recent, gone), revision, known, promoted, recent, gone)
    if revision != previous.revision:
        previous = _caught_up(database, previous, revision)
    return previous if known == previous.known_columns else replace(previous, known_columns=known)


def market_at(database: Database, model: Model, revision: int) -> Market:
    """The market exactly as a worker saw it at that revision."""
    return follow(model, *_since_training(database, model, revision))


def newest_that_loads(database: Database, versions: tuple[int, ...], serving: Live | None = None) -> tuple[int, Model]:
    """Falling back in the order of promotions makes a worker that starts now agree with those already running."""
    failures = []
    for version in versions:
        try:
            return version, load_model(database, version)
        except Unavailable:
            raise
        except GoingrateError as error:
            _log.error("%s", error)
            failures.append(error)
    if serving is None:
        raise GoingrateError(f"{failures[0]} Train again, or promote another version.")
    return serving.version, serving.model


def _since_training(database: Database, model: Model, revision: int) -> tuple[Sales, tuple[int, ...]]:
    ended = ended_between(database, revision_of(database, model.last_id), revision)
    gone = tuple(row_id for row_id in ended if row_id <= model.last_id)
    return load_sales(database, model.spec, model.last_id, MOST_SALES, revision), gone


def _caught_up(database: Database, live: Live, revision: int) -> Live:
    model, ended = live.model, ended_between(database, live.revision, revision)
    gone = tuple(sorted([*live.gone, *(row_id for row_id in ended if row_id <= model.last_id)]))
    kept = live.recent.take(~np.isin(live.recent.ids, ended))
    if len(kept) < len(live.recent) == MOST_SALES:  # older sales move back into the window
        kept = kept.take(slice(0))
    after_id = int(kept.ids[-1]) if len(kept) else model.last_id
    added = load_sales(database, model.spec, after_id, MOST_SALES, revision)
    recent = Sales.join([kept, added]).take(slice(-MOST_SALES, None))
    return replace(live, market=follow(model, recent, gone, live.market), revision=revision, recent=recent, gone=gone)

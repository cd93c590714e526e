"""The skew report on logged traffic: reads the log, the registry and the reported sales."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from features.columns import plain_name
from features.errors import GoingrateError, Unavailable
from features.items import SECONDS_A_DAY, Items
from monitoring.logged import Logged, sample_rows
from monitoring.outcomes import Outcomes, judge_outcomes
from monitoring.replay import Replay, replay
from monitoring.report import MOST_COMPARED, Report, Traffic, make_report
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict
from service.live import Live, market_at
from store.database import Database
from store.predictions import Window, quoted_ranges, read_window
from store.registry import load_model
from store.sales import outcomes

USUAL_WINDOW, LONGEST_WINDOW = 1_000, 1_000_000_000
MOST_REPLAYED = 300  # for each version: finds a fault in 1% of requests 19 times in 20
MOST_VERSIONS = 3  # each has to be loaded


def logged_report(db: Database, live: Live, last: int | None = None, since: datetime | None = None) -> Report:
    """On the newest `last` items priced from `since` on. A time without a zone is UTC."""
    start = None if since is None else since.replace(tzinfo=since.tzinfo or UTC).timestamp()
    window = read_window(db, min(last or (LONGEST_WINDOW if since else USUAL_WINDOW), LONGEST_WINDOW), start)
    samples, replayed = _by_version(db, window), Replay()
    for version, logged in samples.items():
        some = logged.take(sample_rows(len(logged), MOST_REPLAYED))
        revision = int(some.revisions.max())
        replayed += replay(_registered(db, version), some, _market(db, version, revision), revision)
    traffic = _traffic(db, live, window, samples)
    return make_report(live.model, live.version, traffic, replayed, _outcomes(db, live, start))


@lru_cache(maxsize=MOST_VERSIONS)
def _registered(db: Database, version: int) -> Model:
    """A copy that has never served, so that it shares no fault with this worker's."""
    return load_model(db, version)


@lru_cache(maxsize=MOST_VERSIONS)
def _market(db: Database, version: int, revision: int) -> Market:
    return market_at(db, _registered(db, version), revision)


def _loads(db: Database, version: int) -> bool:
    """A damaged version that was rolled back must not take the report on its successor with it."""
    try:
        _registered(db, version)
    except Unavailable:
        raise
    except GoingrateError:
        return False
    return True


def _by_version(db: Database, window: Window) -> dict[int, Logged]:
    """One sample of the window, split by the version that served it."""
    parts: defaultdict[int, list[Logged]] = defaultdict(list)
    for version, logged in window.parts:
        if version in parts or len(parts) < MOST_VERSIONS:
            parts[version].append(logged)
    joined = {version: Logged.join(found) for version, found in parts.items() if _loads(db, version)}
    share = MOST_COMPARED / max(sum(map(len, joined.values())), 1)
    return {
        v: logged.take(sample_rows(len(logged), max(round(share * len(logged)), 1))) for v, logged in joined.items()
    }


def _traffic(db: Database, live: Live, window: Window, samples: dict[int, Logged]) -> Traffic:
    """The live version's rows count as they were served; other versions' rows are priced again by it."""
    spec = live.model.spec
    parts = [(Items.from_rows(spec.fields, []), np.empty((0, live.model.state.width)), np.empty((0, 3)))]
    for version, logged in samples.items():
        served = _registered(db, version).spec
        if version == live.version and logged.matrix.shape[1] == live.model.state.width:
            parts.append((Items.from_rows(spec.fields, logged.rows(spec)), logged.matrix, logged.frozen))
        # A column that the other version ignored was not logged, and would look as if callers had left it out.
        elif set(map(plain_name, spec.inputs)) <= set(map(plain_name, served.fields)):
            items = logged.as_stored(served, spec)
            ranges = predict(live.model, items)
            parts.append((items, ranges.matrix, ranges.frozen))
    sampled, matrices, frozen = zip(*parts, strict=True)
    return Traffic(window.rows, Items.join(sampled), np.concatenate(matrices), np.concatenate(frozen), window.dropped)


def _outcomes(db: Database, live: Live, start: float | None) -> Outcomes:
    """A sale with no logged quote is judged by the range that the days before it would have given."""
    sales = live.market.sales
    if not len(sales):
        return Outcomes()
    rows = np.flatnonzero(sales.days >= (-np.inf if start is None else start // SECONDS_A_DAY))
    ids, ranges = sales.ids[rows].tolist(), live.market.quoted[rows]
    given = outcomes(db, int(sales.ids.min()) - 1, len(sales))
    quotes = quoted_ranges(db, {place: given.get(sale) for place, sale in enumerate(ids)})
    for place, quote in quotes.items():
        ranges[place] = quote
    return judge_outcomes(sales.prices[rows], ranges, sales.days[rows], len(quotes))

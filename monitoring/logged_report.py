"""The skew report on logged traffic: reads the log, the registry and the reported sales."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from features.errors import NotFound
from features.items import SECONDS_A_DAY, Items
from features.names import Names
from monitoring.outcomes import Outcomes, judge_outcomes
from monitoring.replay import Replay, as_if_stored, as_served, replay
from monitoring.report import MOST_COMPARED, Report, Traffic, make_report, sample_rows
from pricing.market import MOST_FOLLOWED, Market, follow
from pricing.predictor import predict
from pricing.rounding import rounded
from pricing.version import ModelVersion
from store.database import Database
from store.predictions import Logged, Window, quoted_ranges, read_window
from store.registry import Damaged, Loaded, load_model, status
from store.sales import prediction_ids_of, since_training

USUAL_WINDOW, LONGEST_WINDOW = 1_000, 1_000_000_000
MOST_REPLAYED = 300  # for each version: finds a fault in 1% of requests 19 times in 20
MOST_VERSIONS = 3  # each has to be loaded


def logged_report(
    database: Database, live: Loaded, market: Market, last: int | None = None, since: datetime | None = None
) -> Report:
    """On the newest `last` items priced from `since` on. A time without a zone is UTC."""
    start = None if since is None else since.replace(tzinfo=since.tzinfo or UTC).timestamp()
    window = read_window(database, min(last or (LONGEST_WINDOW if since else USUAL_WINDOW), LONGEST_WINDOW), start)
    samples, replayed = _by_version(database, window), Replay()
    for version, logged in samples.items():
        some = logged.take(sample_rows(len(logged), MOST_REPLAYED))
        revision = int(some.revisions.max())
        then = market_at(database, version, revision) if revision >= status(database).rewritten else None
        replayed += replay(_registered(database, version), some, then, revision)
    traffic = _traffic(database, live, window, samples)
    return make_report(live.model, live.version, traffic, replayed, _outcomes(database, market, start))


@lru_cache(maxsize=MOST_VERSIONS)
def market_at(database: Database, version: int, revision: int) -> Market:
    """The market exactly as a worker saw it at that revision."""
    model = _registered(database, version)
    return follow(model, *since_training(database, model.spec, model.last_id, MOST_FOLLOWED, revision))


@lru_cache(maxsize=MOST_VERSIONS)
def _registered(database: Database, version: int) -> ModelVersion:
    """A copy that has never served, so that it shares no fault with this worker's."""
    return load_model(database, version)


def _by_version(database: Database, window: Window) -> dict[int, Logged]:
    """One sample of the window, split by the version that served it."""
    parts: defaultdict[int, list[Logged]] = defaultdict(list)
    for version, logged in window.parts:
        if version in parts or len(parts) < MOST_VERSIONS:
            parts[version].append(logged)
    joined = {}
    for version, found in parts.items():
        with suppress(Damaged, NotFound):  # a version that was rolled back must not take its successor's report along
            _registered(database, version)
            joined[version] = Logged.join(found)
    share = MOST_COMPARED / max(sum(map(len, joined.values())), 1)
    sizes = {version: max(round(share * len(logged)), 1) for version, logged in joined.items()}
    return {version: logged.take(sample_rows(len(logged), sizes[version])) for version, logged in joined.items()}


def _traffic(database: Database, live: Loaded, window: Window, samples: dict[int, Logged]) -> Traffic:
    """The live version's rows count as they were served; other versions' rows are priced again by it."""
    spec, width = live.model.spec, live.model.state.width
    parts = [(Items.from_rows(spec.readable, []), np.empty((0, width)), np.empty((0, 3)))]
    for version, logged in samples.items():
        served = _registered(database, version).spec
        if version == live.version and logged.matrix.shape[1] == width:
            parts.append((Items.from_rows(spec.readable, as_served(logged, spec)), logged.matrix, logged.frozen))
        # A column that the other version ignored was not logged, and would look as if callers had left it out.
        elif all(map(Names(served.fields).find, spec.inputs)):
            items = as_if_stored(logged, served, spec)
            priced = predict(live.model, items, days=logged.days)
            parts.append((items, priced.matrix, priced.frozen))
    sampled, matrices, frozen = zip(*parts, strict=True)
    return Traffic(window.rows, Items.join(sampled), np.concatenate(matrices), np.concatenate(frozen), window.dropped)


def _outcomes(database: Database, market: Market, start: float | None) -> Outcomes:
    """A sale with no logged quote is judged by the range that the days before it would have given."""
    sales = market.sales
    if not len(sales):
        return Outcomes()
    rows = np.flatnonzero(sales.days >= (-np.inf if start is None else start // SECONDS_A_DAY))
    ids, ranges = sales.ids[rows].tolist(), rounded(market.model.rounding, market.quoted[rows])
    given = prediction_ids_of(database, sales.ids[rows])
    quoted = quoted_ranges(database, {at: given.get(sale) for at, sale in enumerate(ids)})
    for at, logged in quoted.items():
        ranges[at] = logged
    return judge_outcomes(sales.prices[rows], ranges, sales.days[rows], len(quoted))

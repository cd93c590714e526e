"""Learns from the history how the market moves: its trend, how fast to forget, and how much to trust a few sales.

It replays episodes. In each, what the features know of the market stops at a cut-off, and the sales after it arrive.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from features.items import Array, Sales
from features.pipeline import transform
from pricing import market_filter as drift
from pricing.market import enrol
from pricing.market_filter import (
    DAILY,
    DAY_NOISE,
    FADE,
    HORIZON,
    PACE,
    POWER,
    SHARED,
    START,
    STEP,
    TREND,
    TREND_DAYS,
    UNSEEN_START,
    USUAL_NOISE,
    VOLATILE,
    WANDER,
    Z80,
    Drift,
)
from pricing.quantiles import Quantiles
from pricing.seen import Experience
from training.rows import Rehearsal
from training.scoring import pinball

MOST_FOLLOWED = 8  # keys
EPISODES = 12  # every other one is enough to tune the filter; the widening varies more between them
WORTHWHILE = 3e-4  # of the loss; a setting moves from its default only for more than this

# The defaults, which stand where there are no dates to learn from.
MARKET = (0.01**2, 0.002**2, 0.002)
GROUP = (0.01, 1e-4, 0.0)

Setting = tuple[Array, int, float, float]  # an array, a place in it, and the least and most that it may hold


class Episode(NamedTuple):
    slots: Array
    unseen: Array
    days: Array
    frozen: Array
    prices: Array


def learn_drift(sales: Sales, experience: Experience, quantiles: Quantiles, rehearsal: Rehearsal) -> Drift:
    lines = experience.fineness[:MOST_FOLLOWED].copy()
    distinct = np.unique(np.floor(sales.days))
    dated = rehearsal.folds[0].state.spec.date is not None and len(distinct) > 1
    shared = np.zeros(SHARED)
    shared[[UNSEEN_START, WANDER, POWER, HORIZON, DAY_NOISE]] = 1.0, 1.0, 1.0, 365.0, 0.02**2 * dated
    shared[USUAL_NOISE] = 1.0
    shared[STEP] = np.median(np.diff(distinct)) if dated else 1.0
    found = Drift(lines, np.array([MARKET] + [GROUP] * len(lines)), shared)
    if dated and len(distinct) >= 20:
        shared[[TREND, TREND_DAYS]] = _trend(sales, rehearsal)
        episodes = _episodes(sales, experience, quantiles, rehearsal, lines)
        _tune_filter(found, episodes[1::2] or episodes)
        _tune_widening(found, episodes)
    return found


def _episodes(
    sales: Sales, experience: Experience, quantiles: Quantiles, rehearsal: Rehearsal, lines: Array
) -> list[Episode]:
    days = np.floor(sales.days)
    distinct = np.unique(days[rehearsal.rows])
    length = max(3, min(len(distinct) // 5, 30))
    episodes = []
    for at in np.unique(np.linspace(len(distinct) // 6, len(distinct) - length - 1, EPISODES).astype(int)):
        cut, end, parts = distinct[at], distinct[at + length], []
        for fold in rehearsal.folds:
            rows = fold.rows[(days[fold.rows] > cut) & (days[fold.rows] <= end)]
            stale = fold._replace(state=replace(fold.state, last_day=cut))
            matrix, recall = stale.view(sales.items.take(rows), experience)
            parts.append((rows, quantiles(matrix, recall), recall.places.T))
        rows, frozen, places = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((rows, days[rows]))
        rows, frozen, places = rows[order], frozen[order], places[order].T.copy()
        slots, new = enrol(experience, lines, sales.items.take(rows), places)[2:]
        episodes.append(Episode(slots, new, days[rows] - cut, frozen, np.log(sales.prices[rows])))
    return episodes


def _loss(found: Drift, episodes: list[Episode], live: bool) -> float:
    total = 0.0
    for slots, unseen, days, frozen, prices in episodes:
        arguments = (found.levels, found.shared, np.zeros((slots.max() + 1, 5)), slots, unseen, days, frozen)
        total += pinball(prices, drift.learn_from(*arguments, prices) if live else drift.quote(*arguments)).mean()
    return total


def _search(loss: Callable[[], float], settings: list[Setting], factors: tuple[float, ...]) -> float:
    """Multiply or divide each setting in turn, in place, for as long as that pays. Gives the loss reached."""
    best = loss()
    for factor, (values, at, least, most) in product(factors, settings):
        start = values[at]
        for move in (factor, 1 / factor):
            while True:
                before, values[at] = values[at], np.clip(max(values[at], least) * move, least, most)
                if values[at] == before or (tried := loss()) > best * (1 - WORTHWHILE):
                    values[at] = before
                    break
                best = tried
            if values[at] != start:
                break
    return best


def _tune_filter(found: Drift, episodes: list[Episode]) -> None:
    """With the sales arriving. The market's floors leave even a still history ready for a move."""
    _, levels, shared = found
    settings = [(levels[0], DAILY, 0.001**2, 0.03**2), (levels[0], START, 0.01**2, 0.1**2)]
    for level in levels[1:]:
        settings += [(level, DAILY, 1e-3, 4.0), (level, START, 1e-2, 4.0), (level, PACE, 3e-3, 0.1)]
    settings += [(shared, FADE, 2e-3, 0.5), (shared, DAY_NOISE, 0.001**2, 0.025**2)]
    _search(partial(_loss, found, episodes, live=True), settings, (5.0, 2.0))


def _tune_widening(found: Drift, episodes: list[Episode]) -> None:
    """With no sale arriving. Each shape of the widening gets its best size, and the plainer wins a near tie."""
    shared, loss = found.shared, partial(_loss, found, episodes, live=False)
    widths = np.concatenate([np.ptp(episode.frozen, axis=1) for episode in episodes])
    shared[USUAL_NOISE] = np.median(widths) / (2 * Z80)
    tried = []
    for rank, shape in enumerate(product((1.0, 0.6), (0.0, 1.5, 3.0))):
        shared[[WANDER, POWER, VOLATILE]] = 1.0, *shape
        reached = _search(loss, [(shared, WANDER, 0.02, 100.0)], (3.0, 1.4))
        tried.append((reached * (1 + WORTHWHILE * rank), shared.copy()))
    shared[:] = min(tried, key=lambda pair: pair[0])[1]


def _trend(sales: Sales, rehearsal: Rehearsal) -> tuple[float, float]:
    """The slope of the market's index over the window that best foretold its next moves, times how far it did."""
    state = rehearsal.folds[0].state
    span = np.ptp(sales.days)
    if state.estimate is None or span < 180:
        return 0.0, 0.0
    assert state.spec.date
    sample = sales.take(slice(None, None, -(-len(sales) // 100_000)))
    timeless = sample.items.replacing({state.spec.date: np.full(len(sample), state.last_day)})
    premiums = np.log(sample.prices / transform(state, timeless)[:, state.slices[state.estimate].start])
    periods = np.unique(np.floor((state.last_day - np.floor(sample.days)) / max(7, span / 100)), return_inverse=True)[1]
    times = (np.bincount(periods, sample.days) / np.bincount(periods))[::-1]
    index = np.array([np.median(premiums[periods == period]) for period in range(len(times))])[::-1]
    ahead, best = max(2, len(times) // 25), (0.0, 0.0, 0.0)
    for window in (len(times) // 12, len(times) // 6, len(times) // 3):
        if window < 4:
            continue
        ends = np.arange(window, len(times) + 1)
        slopes = np.array([np.polyfit(times[end - window : end], index[end - window : end], 1)[0] for end in ends])
        last = ends[:-ahead] - 1
        foretold, moved = slopes[:-ahead] * (times[last + ahead] - times[last]), index[last + ahead] - index[last]
        trust = float(np.clip(foretold @ moved / (foretold @ foretold + 1e-12), 0, 1))
        explained = 1 - ((moved - trust * foretold) ** 2).sum() / (moved @ moved + 1e-12)
        if explained > max(best[0], 0.1):
            best = (explained, trust * slopes[-1], times[-1] - times[-window])
    return best[1:]

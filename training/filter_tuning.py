"""Learns from the history how the market moves: the settings of `pricing.market_filter`.

It replays episodes. In each, what the features know of the market stops at a cut-off, and the sales after it arrive.
A coordinate search then lowers the pinball loss of those sales. The loss is flat and noisy, so the steps are coarse.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from features.items import Array, Sales
from features.pipeline import State, transform
from pricing.market import FollowedGroups
from pricing.market_filter import STATE, Z80, FilterInputs, FilterSettings, adjust, observe, originals
from pricing.quantiles import Quantiles
from pricing.scores import pinball
from pricing.seen import SeenGroups
from training.rows import TrainingRows

MOST_KEYS = 8  # that are followed, the finest; each adds to the time of every prediction
FEWEST_DATES = 20  # to cut episodes from; with fewer, the defaults stand
EPISODES = 12  # every other one is enough to tune the filter; the widening varies more between them
EPISODE_DATES = (3, 30)  # a fifth of the history's, within these: about as long as a model serves
WORTHWHILE = 3e-4  # of the loss; a setting moves from its default only for more than this

FEWEST_TREND_DAYS = 180  # a shorter rise may be a season
TREND_PERIODS, SHORTEST_PERIOD = 100, 7  # of the market's index; a week evens out the weekdays
TREND_SAMPLE = 100_000  # sales, a thousand for each period's median
LEAST_EXPLAINED = 0.1  # of the index's next moves, for a trend to be more than the best of three tries


class _Knob(NamedTuple):
    """A setting that the search may turn."""

    field: str
    level: int | None  # if the field has a value for each
    least: float
    most: float

    def value(self, settings: FilterSettings) -> float:
        value = getattr(settings, self.field)
        return float(value if self.level is None else value[self.level])

    def turned(self, settings: FilterSettings, factor: float) -> FilterSettings:
        value = np.clip(max(self.value(settings), self.least) * factor, self.least, self.most)
        if self.level is not None:
            value = np.where(np.arange(len(settings.keys) + 1) == self.level, value, getattr(settings, self.field))
        return settings._replace(**{self.field: value})


class _Episode(NamedTuple):
    inputs: FilterInputs  # in order of day
    log_prices: Array
    counts: Array


class _Trend(NamedTuple):
    slope: float = 0.0
    days: float = 0.0


def default_settings(keys: Array, step_days: float = 1.0, is_dated: bool = False) -> FilterSettings:
    """Cautious: the market is within 1% and moves 0.2% a day, and a group within a tenth of an item's noise."""

    def by_level(market: float, group: float) -> Array:
        return np.array([market] + [group] * len(keys))

    return FilterSettings(
        keys=keys,
        start_variance=by_level(0.01**2, 0.01),
        daily_variance=by_level(0.002**2, 1e-4),
        width_rate=by_level(0.002, 0.0),  # hundreds of sales to change the width by a tenth
        unseen_variance=1.0,  # half of a new group's error is its own level, which its first sales reveal
        fade=0.0,
        day_effect_variance=0.02**2 * is_dated,  # without dates, a day is only when sales were recorded
        trend=0.0,
        trend_days=0.0,
        step_days=step_days,
        horizon_days=365.0,  # no episode says anything of longer
        widening=1.0,  # these three are a plain random walk
        widening_power=1.0,
        volatility_power=0.0,
        usual_noise=1.0,
    )


def tune_filter(sales: Sales, seen: SeenGroups, quantiles: Quantiles, rows: TrainingRows) -> FilterSettings:
    keys, dates, state = seen.finest_first[:MOST_KEYS].copy(), np.unique(np.floor(sales.days)), rows.folds[0].state
    if state.spec.date is None or len(dates) == 1:
        return default_settings(keys)
    settings = default_settings(keys, float(np.median(np.diff(dates))), is_dated=True)
    if len(dates) >= FEWEST_DATES:
        trend = _trend(sales, state)
        settings = settings._replace(trend=trend.slope, trend_days=trend.days)
    if len(np.unique(np.floor(sales.days[rows.sales]))) < FEWEST_DATES:  # the rows are of the newest sales only
        return settings
    episodes = _episodes(sales, seen, quantiles, rows, keys)
    return _tune_widening(_tune_following(settings, episodes[1::2] or episodes), episodes)


def _episodes(sales: Sales, seen: SeenGroups, quantiles: Quantiles, rows: TrainingRows, keys: Array) -> list[_Episode]:
    days = np.floor(sales.days)
    dates = np.unique(days[rows.sales])
    length = int(np.clip(len(dates) // 5, *EPISODE_DATES))
    episodes = []
    # The first sixth is left for the features to learn from.
    for at in np.unique(np.linspace(len(dates) // 6, len(dates) - length - 1, EPISODES).astype(int)):
        cut_off, end, parts = dates[at], dates[at + length], []
        for fold in rows.folds:
            later = fold.hidden[(days[fold.hidden] > cut_off) & (days[fold.hidden] <= end)]
            stale = fold._replace(state=replace(fold.state, last_day=cut_off))
            matrix, lookup = stale.features(sales.items.take(later), seen)
            parts.append((later, *quantiles(matrix, lookup), lookup.positions.T))
        later, frozen, tilts, positions = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((later, days[later]))
        sold = sales.take(later[order])
        inputs = FollowedGroups.of(seen, keys, sold.items).inputs(
            seen, sold.items, positions[order].T.copy(), np.floor(sold.days) - cut_off, frozen[order], tilts[order]
        )
        episodes.append(_Episode(inputs, np.log(sold.prices), originals(inputs, np.log(sold.prices))))
    return episodes


def _loss(episodes: list[_Episode], sales_arrive: bool, settings: FilterSettings) -> float:
    total = 0.0
    for inputs, log_prices, counts in episodes:
        states = np.zeros(inputs.slots.max() + 1, STATE)
        ranges = (
            observe(settings, states, inputs, log_prices, counts) if sales_arrive else adjust(settings, states, inputs)
        )
        total += pinball(log_prices, ranges).mean()
    return total


def _search(
    loss: Callable[[FilterSettings], float], settings: FilterSettings, knobs: list[_Knob], factors: tuple[float, ...]
) -> tuple[FilterSettings, float]:
    """Multiply or divide each setting in turn for as long as that pays. Gives the settings and their loss."""
    best = loss(settings)
    for factor, knob in product(factors, knobs):
        start = settings
        for step in (factor, 1 / factor):
            while knob.value(tried := knob.turned(settings, step)) != knob.value(settings):
                if (reached := loss(tried)) > best * (1 - WORTHWHILE):
                    break
                settings, best = tried, reached
            if settings is not start:
                break
    return settings, best


def _tune_following(settings: FilterSettings, episodes: list[_Episode]) -> FilterSettings:
    """With the sales arriving. The market's floors leave even a still history ready for a move.

    The ceilings keep a lucky episode from making ranges jumpy: 3% a day for the market, twice its noise for a group.
    """
    knobs = [_Knob("daily_variance", 0, 0.001**2, 0.03**2), _Knob("start_variance", 0, 0.01**2, 0.1**2)]
    for level in range(1, len(settings.keys) + 1):
        knobs += [
            _Knob("daily_variance", level, 1e-3, 4.0),
            _Knob("start_variance", level, 1e-2, 4.0),
            _Knob("width_rate", level, 3e-3, 0.1),
        ]
    knobs += [_Knob("fade", None, 2e-3, 0.5), _Knob("day_effect_variance", None, 0.001**2, 0.025**2)]
    return _search(partial(_loss, episodes, True), settings, knobs, factors=(5.0, 2.0))[0]


def _tune_widening(settings: FilterSettings, episodes: list[_Episode]) -> FilterSettings:
    """With no sale arriving. Each shape of the widening gets its best size, and the plainer wins a near tie.

    The shapes: like a random walk or slower; and alike for all items, or faster for volatile ones.
    """
    widths = np.concatenate([np.ptp(episode.inputs.frozen, axis=1) for episode in episodes])
    settings, tried = settings._replace(usual_noise=np.median(widths) / (2 * Z80)), []
    for rank, (power, volatility) in enumerate(product((1.0, 0.6), (0.0, 1.5, 3.0))):
        shaped = settings._replace(widening_power=power, volatility_power=volatility)
        sized, loss = _search(
            partial(_loss, episodes, False), shaped, [_Knob("widening", None, 0.02, 100.0)], (3.0, 1.4)
        )
        tried.append((sized, loss * (1 + WORTHWHILE * rank)))
    return min(tried, key=lambda pair: pair[1])[0]


def _trend(sales: Sales, state: State) -> _Trend:
    """The slope of the market's index over the window that best forecast its next moves, damped as far as it failed."""
    spec, span = state.spec, np.ptp(sales.days)
    if spec.estimate is None or spec.date is None or span < FEWEST_TREND_DAYS:
        return _Trend()
    sample = sales.thinned(TREND_SAMPLE)
    timeless = sample.items.replacing({spec.date: np.full(len(sample), state.last_day)})
    premiums = np.log(sample.prices / transform(state, timeless)[:, state.slices[spec.estimate].start])
    ages = np.floor((state.last_day - np.floor(sample.days)) / max(SHORTEST_PERIOD, span / TREND_PERIODS))
    period_of = np.unique(ages, return_inverse=True)[1]
    times = (np.bincount(period_of, sample.days) / np.bincount(period_of))[::-1]
    index = np.array([np.median(premiums[period_of == period]) for period in range(len(times))])[::-1]
    ahead, best, most_explained = max(2, len(times) // 25), _Trend(), LEAST_EXPLAINED
    for window in (len(times) // 12, len(times) // 6, len(times) // 3):  # short, middling and long
        if window < 4:  # too few points for a slope
            continue
        ends = np.arange(window, len(times) + 1)
        slopes = np.array([np.polyfit(times[end - window : end], index[end - window : end], 1)[0] for end in ends])
        last = ends[:-ahead] - 1
        forecast, moved = slopes[:-ahead] * (times[last + ahead] - times[last]), index[last + ahead] - index[last]
        damping = float(np.clip(forecast @ moved / (forecast @ forecast + 1e-12), 0, 1))
        explained = 1 - ((moved - damping * forecast) ** 2).sum() / (moved @ moved + 1e-12)
        if explained > most_explained:
            best, most_explained = _Trend(damping * slopes[-1], times[-1] - times[-window]), explained
    return best

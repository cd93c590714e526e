"""How ranges are scored, and on which sales."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from features.groups import grouping
from features.items import Array, Sales
from features.spec import Spec
from pricing.quantiles import LEVELS

HELD_OUT = 0.15  # of the sales
MOST_HELD_OUT = 10_000  # enough to score on; more would only make the scored model staler than the served one
BANDS = 5
MOST_GROUPS = 12


@dataclass(frozen=True)
class Scores:
    sales: int
    pinball: float  # on log price, the mean of the three quantiles
    coverage: float
    below: float
    above: float
    width: float  # the median of (q90 - q10) / q50
    mae: float
    mape: float
    median_error: float  # as a share of the price
    within_10: float


def pinball(log_prices: Array, log_ranges: Array) -> Array:
    errors = log_prices[:, None] - log_ranges
    return np.asarray(np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1))


def losses(prices: Array, ranges: Array) -> Array:
    return pinball(np.log(prices), np.log(ranges))


def score(prices: Array, ranges: Array) -> Scores:
    low, middle, high = ranges.T
    below, above, errors = np.mean(prices < low), np.mean(prices > high), np.abs(middle - prices)
    shares = errors / prices
    figures = (
        losses(prices, ranges).mean(), 1 - below - above, below, above, np.median((high - low) / middle),
        errors.mean(), shares.mean(), np.median(shares), np.mean(shares <= 0.1),
    )  # fmt: skip
    return Scores(len(prices), *map(float, figures))


def split(spec: Spec, sales: Sales, seed: int = 0) -> tuple[Sales, Sales]:
    """The earlier sales and the newest whole days; a random part if the dates do not allow that."""
    wanted = max(1, min(round(HELD_OUT * len(sales)), MOST_HELD_OUT))
    held = newest(spec, sales, wanted)
    if held is None:
        held = np.random.default_rng(seed).permutation(len(sales)) < wanted
    return sales.take(~held), sales.take(held)


def newest(spec: Spec, sales: Sales, wanted: int) -> Array | None:
    """A mask of the last days that hold about this many sales, if a day's boundary falls near enough."""
    days, counts = np.unique(np.floor(sales.days), return_counts=True)
    later = np.cumsum(counts[::-1])[::-1]
    at = np.argmin(np.abs(np.log(later / wanted)))
    if spec.date is None or later[at] > 0.4 * len(sales) or later[at] < wanted / 4:
        return None
    return np.asarray(sales.days >= days[at])


def main_group(spec: Spec) -> str | None:
    """The column to report by: the coarsest that features group by, preferring one with others nested in it."""
    grouped = [key[0] for feature in spec.features.values() for key in feature.keys if len(key) == 1]
    grouped += [name for name in spec.inputs if spec.columns[name].type == "category"]
    parents = {column.within for column in spec.fields.values()}
    fit = [name for name in grouped if spec.columns[name].show]
    return min(fit, key=lambda name: (spec.columns[name].within is not None, name not in parents), default=None)


def baselines(spec: Spec, earlier: Sales, later: Sales) -> dict[str, Array]:
    """Ranges from the quantiles of all earlier prices, and of those in the item's group."""
    overall = np.quantile(earlier.prices, LEVELS)
    ranges = {"overall median": np.tile(overall, (len(later), 1))}
    if (column := main_group(spec)) is not None:
        keys, groups = grouping(earlier.items, (column,))
        parts = np.split(earlier.prices[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
        prices = dict(zip(keys.tolist(), parts, strict=True))
        wanted, places = grouping(later.items, (column,))
        quantiles = [
            np.quantile(prices[key], LEVELS) if len(prices.get(key, ())) >= 5 else overall for key in wanted.tolist()
        ]
        ranges["group median"] = np.array(quantiles)[places]
    return ranges


def segments(spec: Spec, sales: Sales, ranges: Array) -> dict[str, dict[str, Array]]:
    """Masks of each band of predicted price, and of each of the largest groups, under their names."""
    middle = ranges[:, 1]
    bands = np.searchsorted(np.quantile(middle, np.arange(1, BANDS) / BANDS), middle)
    masks = [bands == band for band in np.unique(bands)]
    by_band = {f"{middle[mask].min():,.0f} to {middle[mask].max():,.0f}": mask for mask in masks}
    by_group = {}
    if (column := main_group(spec)) is not None:
        keys, groups = grouping(sales.items, (column,))
        for group in np.argsort(-np.bincount(groups), kind="stable")[:MOST_GROUPS]:
            by_group[str(sales.items[column][np.argmax(groups == group)]) if keys[group] else "(missing)"] = (
                groups == group
            )
    return {"by_band": by_band, "by_group": by_group}


def scorecard(spec: Spec, sales: Sales, ranges: Array, others: dict[str, Array]) -> dict[str, Any]:
    """The scores of these ranges, overall and by segment, beside those of the baselines."""

    def scored(mask: Array | slice) -> tuple[dict[str, Any], dict[str, Any]]:
        prices = sales.prices[mask]
        return asdict(score(prices, ranges[mask])), {name: asdict(score(prices, r[mask])) for name, r in others.items()}

    card: dict[str, Any] = dict(zip(("model", "baselines"), scored(slice(None)), strict=True))
    for kind, masks in segments(spec, sales, ranges).items():
        card[kind] = [
            {"name": name, **own, "baselines": rest} for name, mask in masks.items() for own, rest in [scored(mask)]
        ]
    return card | {"group_column": main_group(spec)}

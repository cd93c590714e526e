"""Compares variants of a spec by refitting each with several seeds, and scoring all on the same held-out sales."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

import numpy as np

from audit.significance import difference, in_time_order
from features.errors import BadInput
from features.items import Array, Sales
from features.spec import Spec
from pricing.predictor import predict
from pricing.scores import Q50, losses, score
from training.copies import without_copies
from training.fitting import fit_model
from training.learning import FEWEST_TO_SCORE
from training.parallel import Progress, no_progress, parallel_map
from training.scoring import baselines
from training.splits import hold_out, require_sales

SEEDS = 4  # the fewest whose spread gives a usable interval
CURRENT = "current spec"


class Refit(NamedTuple):
    spec: Spec
    earlier: Sales
    held_out: Sales
    seed: int


@dataclass(frozen=True)
class Change:
    """In pinball loss, from the current spec."""

    mean: float
    low: float
    high: float
    verdict: Literal["better", "worse", "inconclusive"]


@dataclass(frozen=True)
class Variant:
    name: str
    mean: dict[str, float]  # of each score, over the seeds
    spread: dict[str, float]  # its standard deviation
    change: Change | None


@dataclass(frozen=True)
class Ablation:
    held_out: int
    seeds: int
    current: Variant
    variants: list[Variant]


def held_out_ranges(refit: Refit) -> Array:
    """The ranges that a model of the earlier sales gives the held-out ones."""
    if not refit.spec.features:
        return baselines(refit.spec, refit.earlier, refit.held_out)["overall median"]
    return predict(fit_model(refit.spec, refit.earlier, refit.seed).model, refit.held_out.items).ranges


def ablate(
    spec: Spec,
    variants: Mapping[str, Spec],
    load: Callable[[Spec], Sales],
    seed: int = 0,
    seeds: int = SEEDS,
    cluster: str | None = None,
    progress: Progress = no_progress,
) -> Ablation:
    """`load` gives the same sales as read by any spec."""
    sales = without_copies(load(spec))
    require_sales(len(sales), FEWEST_TO_SCORE)
    held_out = hold_out(spec, sales, seed).held_out
    refits = []
    for name, variant in [(CURRENT, spec), *variants.items()]:
        if variant.date != spec.date:
            raise BadInput(f"{name} has another date column, so it cannot be scored on the same held-out sales.")
        own = sales if variant.columns == spec.columns else load(variant)
        own = own.take(np.isin(own.ids, sales.ids))
        held = np.isin(own.ids, held_out.ids)
        parts = own.take(~held), in_time_order(spec, own.take(held))
        refits += [Refit(variant, *parts, seed + turn) for turn in range(seeds)]
    prices = refits[0].held_out.prices
    current, *others = np.reshape(parallel_map(held_out_ranges, refits, cluster, progress), (-1, seeds, len(prices), 3))
    scored = [
        _scored(name, prices, ranges, compare(prices, ranges, current, len(variants)))
        for name, ranges in zip(variants, others, strict=True)
    ]
    return Ablation(len(prices), seeds, _scored(CURRENT, prices, current, None), scored)


def compare(prices: Array, ranges: Array, current: Array, comparisons: int = 1) -> Change:
    """Both ranges are (seeds, sales, 3). The interval widens with the number of comparisons being made."""
    paired = [losses(prices, new) - losses(prices, old) for new, old in zip(ranges, current, strict=True)]
    change = difference(np.array(paired))
    low, high = change.interval(comparisons)
    return Change(change.mean, low, high, "better" if high < 0 else "worse" if low > 0 else "inconclusive")


def _scored(name: str, prices: Array, by_seed: Array, change: Change | None) -> Variant:
    scores = []
    for ranges in by_seed:
        mse = np.mean((ranges[:, Q50] - prices) ** 2)
        scores.append(asdict(score(prices, ranges)) | {"mse": mse, "r2": 1 - mse / (prices.var() or 1)})
    figures = {key: [each[key] for each in scores] for key in scores[0] if key != "sales"}
    means = {key: float(np.mean(values)) for key, values in figures.items()}
    return Variant(name, means, {key: float(np.std(values, ddof=1)) for key, values in figures.items()}, change)

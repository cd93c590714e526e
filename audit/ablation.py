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
from training.fitting import Progress, fit_model, require_enough
from training.learning import FEWEST_SALES
from training.parallel import refit_all
from training.scoring import baselines, losses, score, split

SEEDS = 4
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
class Outcome:
    name: str
    mean: dict[str, float]  # of each score, over the seeds
    spread: dict[str, float]  # its standard deviation
    change: Change | None


@dataclass(frozen=True)
class Ablation:
    held_out: int
    seeds: int
    current: Outcome
    variants: list[Outcome]


def quote(refit: Refit) -> Array:
    """The ranges that a model of the earlier sales gives the held-out ones."""
    if not refit.spec.features:
        return baselines(refit.spec, refit.earlier, refit.held_out)["overall median"]
    return predict(fit_model(refit.spec, refit.earlier, refit.seed), refit.held_out.items).prices


def ablate(
    spec: Spec,
    variants: Mapping[str, Spec],
    load: Callable[[Spec], Sales],
    seed: int = 0,
    seeds: int = SEEDS,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Ablation:
    """`load` gives the same sales as read by any spec."""
    sales = load(spec)
    require_enough(len(sales), FEWEST_SALES)
    held_out = split(spec, sales, seed)[1]
    refits = []
    for name, variant in [(CURRENT, spec), *variants.items()]:
        if variant.date != spec.date:
            raise BadInput(f"{name} has another date column, so it cannot be scored on the same held-out sales.")
        own = sales if variant.columns == spec.columns else load(variant)
        held = np.isin(own.ids, held_out.ids)
        parts = own.take(~held), in_time_order(spec, own.take(held))
        refits += [Refit(variant, *parts, seed + turn) for turn in range(seeds)]
    prices = refits[0].held_out.prices
    current, *others = np.reshape(refit_all(quote, refits, cluster, progress), (-1, seeds, len(prices), 3))
    outcomes = [
        _outcome(name, prices, ranges, compare(prices, ranges, current, len(variants)))
        for name, ranges in zip(variants, others, strict=True)
    ]
    return Ablation(len(prices), seeds, _outcome(CURRENT, prices, current, None), outcomes)


def compare(prices: Array, ranges: Array, current: Array, comparisons: int = 1) -> Change:
    """Both have the ranges from each seed. The interval widens with the number of comparisons being made."""
    gap = difference(
        np.array([losses(prices, new) - losses(prices, old) for new, old in zip(ranges, current, strict=True)])
    )
    low, high = gap.interval(comparisons)
    return Change(gap.mean, low, high, "better" if high < 0 else "worse" if low > 0 else "inconclusive")


def _outcome(name: str, prices: Array, by_seed: Array, change: Change | None) -> Outcome:
    scores = []
    for ranges in by_seed:
        mse = np.mean((ranges[:, 1] - prices) ** 2)
        scores.append(asdict(score(prices, ranges)) | {"mse": mse, "r2": 1 - mse / (prices.var() or 1)})
    figures = {key: [each[key] for each in scores] for key in scores[0] if key != "sales"}
    means = {key: float(np.mean(values)) for key, values in figures.items()}
    return Outcome(name, means, {key: float(np.std(values, ddof=1)) for key, values in figures.items()}, change)

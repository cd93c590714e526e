"""Replays history: what would have been quoted for each sale, against what it sold for."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from features.errors import BadInput
from features.items import Array, Sales
from features.spec import Spec
from features.values.dates import iso_day
from pricing.market import follow
from pricing.predictor import predict
from pricing.rounding import rounded
from pricing.scores import Scorecard, Segment
from training.fitting import FEWEST_TO_FIT, fit_model
from training.parallel import Progress, no_progress, parallel_map
from training.scoring import baselines, scorecard
from training.splits import Split, cross_validation, periods, require_sales

FROZEN = "frozen"  # among the baselines: the same models, with no sale reported to them


@dataclass(frozen=True)
class Round(Segment):
    learned_from: int


@dataclass(frozen=True)
class Backtest(Scorecard):
    """The scores of all the rounds together."""

    method: Literal["rolling", "folds"]
    by_round: list[Round]


class Quoted(NamedTuple):
    ranges: Array  # (held-out sales, 3)
    baselines: dict[str, Array]


def backtest(
    spec: Spec,
    sales: Sales,
    refits: int = 5,
    since: float | None = None,
    seed: int = 0,
    cluster: str | None = None,
    progress: Progress = no_progress,
) -> Backtest:
    """`since` is the first day to replay."""
    require_sales(len(sales), 2 * FEWEST_TO_FIT)
    if since is not None and spec.date is None:
        raise BadInput("--since needs dates, and these sales have no date column.")
    rolling = periods(sales, refits, _first_day(sales, since)) if spec.date else []
    if not rolling and refits < 2:
        raise BadInput("With no dates to replay, the sales are split into folds, so --refits must be 2 or more.")
    splits = rolling or cross_validation(sales, refits, np.random.default_rng(seed))
    quoted = parallel_map(partial(quote_round, spec, bool(rolling), seed), splits, cluster, progress)

    rounds = []
    for number, ((earlier, held_out), own) in enumerate(zip(splits, quoted, strict=True), 1):
        name = f"{iso_day(held_out.days.min())} to {iso_day(held_out.days.max())}" if rolling else f"Fold {number}"
        card = scorecard(spec, held_out, *own)
        rounds.append(Round(**vars(card.model), name=name, baselines=card.baselines, learned_from=len(earlier)))
    overall = scorecard(
        spec,
        Sales.join([split.held_out for split in splits]),
        np.concatenate([own.ranges for own in quoted]),
        {name: np.concatenate([own.baselines[name] for own in quoted]) for name in quoted[0].baselines},
    )
    return Backtest(**vars(overall), method="rolling" if rolling else "folds", by_round=rounds)


def quote_round(spec: Spec, is_live: bool, seed: int, split: Split) -> Quoted:
    """If `is_live`, each sale is reported to the model at the end of its day."""
    model, others = fit_model(spec, split.earlier, seed).model, baselines(spec, *split)
    frozen = predict(model, split.held_out.items).ranges
    if not is_live:
        return Quoted(frozen, others)
    return Quoted(rounded(model.rounding, follow(model, split.held_out).quoted), {FROZEN: frozen} | others)


def _first_day(sales: Sales, since: float | None) -> float:
    """By default, the newer half is replayed."""
    days = np.sort(np.floor(sales.days))
    earliest = days[FEWEST_TO_FIT - 1] + 1
    if since is None:
        return float(max(days[len(days) // 2], earliest))
    if since > days[-1]:
        raise BadInput(f"--since is after the last sale, on {iso_day(days[-1])}.")
    if since < earliest:
        raise BadInput(f"A model needs {FEWEST_TO_FIT} earlier sales, so --since can be {iso_day(earliest)} or later.")
    return since

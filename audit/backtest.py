"""Replays history: what would have been quoted for each sale, against what it sold for."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from features.errors import BadInput
from features.items import Array, Sales
from features.spec import Spec
from pricing.market import follow, iso_day
from pricing.predictor import predict
from training.fitting import FEWEST_SALES, Progress, fit_model, require_enough
from training.parallel import refit_all
from training.scoring import baselines, scorecard

FROZEN = "frozen"  # among the baselines: the same models, with no sale reported to them


class Round(NamedTuple):
    """The rows that one model learns from, and those that it prices."""

    name: str
    learned: Array
    priced: Array


def backtest(
    spec: Spec,
    sales: Sales,
    refits: int = 5,
    since: float | None = None,
    seed: int = 0,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """A scorecard of all the rounds together, with `by_round` added. `since` is the first day to replay."""
    require_enough(len(sales), 2 * FEWEST_SALES)
    if since is not None and spec.date is None:
        raise BadInput("--since needs dates, and these sales have no date column.")
    periods = rolling(sales, refits, since) if spec.date else []
    rounds = periods or folds(len(sales), refits, seed)
    quotes = refit_all(partial(replay, spec, sales, bool(periods), seed), rounds, cluster, progress)

    by_round = []
    for (name, learned, priced), (ranges, others) in zip(rounds, quotes, strict=True):
        card = scorecard(spec, sales.take(priced), ranges, others)
        by_round.append({"name": name, "learned_from": len(learned), **card["model"], "baselines": card["baselines"]})
    card = scorecard(
        spec,
        sales.take(np.concatenate([each.priced for each in rounds])),
        np.concatenate([ranges for ranges, _ in quotes]),
        {name: np.concatenate([others[name] for _, others in quotes]) for name in card["baselines"]},
    )
    return {"method": "rolling" if periods else "folds", **card, "by_round": by_round}


def rolling(sales: Sales, refits: int, since: float | None) -> list[Round]:
    """Periods of whole days and about equal sales, by default over the newer half. Empty if the dates allow none."""
    days = np.floor(sales.days)
    ordered = np.sort(days)
    earliest = ordered[FEWEST_SALES - 1] + 1
    if since is not None and since > ordered[-1]:
        raise BadInput(f"--since is after the last sale, on {iso_day(ordered[-1])}.")
    if since is not None and since < earliest:
        raise BadInput(f"A model needs {FEWEST_SALES} earlier sales, so --since can be {iso_day(earliest)} or later.")
    left = ordered[ordered >= (max(ordered[len(days) // 2], earliest) if since is None else since)]
    rounds: list[Round] = []
    while len(left):  # shared out afresh each time, since one busy day can hold several periods' worth
        first, last = left[0], left[(len(left) - 1) // (refits - len(rounds))]
        priced = np.flatnonzero((days >= first) & (days <= last))
        rounds.append(Round(f"{iso_day(first)} to {iso_day(last)}", np.flatnonzero(days < first), priced))
        left = left[left > last]
    return rounds


def folds(count: int, refits: int, seed: int) -> list[Round]:
    """Random parts, each priced by a model of all the others."""
    if refits < 2:
        raise BadInput("With no dates to replay, the sales are split into folds, so --refits must be 2 or more.")
    fold = np.random.default_rng(seed).permutation(count) % refits
    return [Round(f"Fold {at + 1}", np.flatnonzero(fold != at), np.flatnonzero(fold == at)) for at in range(refits)]


def replay(spec: Spec, sales: Sales, live: bool, seed: int, rows: Round) -> tuple[Array, dict[str, Array]]:
    """One round's ranges and its baselines'. If `live`, each sale is reported to the model at the end of its day."""
    learned, priced = sales.take(rows.learned), sales.take(rows.priced)
    model, others = fit_model(spec, learned, seed), baselines(spec, learned, priced)
    frozen = predict(model, priced.items).prices
    return (follow(model, priced).quoted, {FROZEN: frozen} | others) if live else (frozen, others)

"""Whether a newly trained model may take the live one's place. Each check gives its objection, or None."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from features.bursts import outside_bursts
from features.errors import BadInput
from features.groups import group_hashes
from features.items import Array, Sales
from pricing.market import MOST_FOLLOWED, Market, follow
from pricing.model import Model
from pricing.predictor import predict
from pricing.scores import COVERAGE, losses, runs, score, variance_of_mean
from pricing.units import wrong_unit
from pricing.version import ModelVersion
from training.fitting import fit_model
from training.learning import Learning

FEWEST_TO_COMPARE = 100  # sales; with fewer, only a gross difference between two models would show
FEWEST_TO_DOUBT = 30  # new sales; fewer cannot show that the kept trees are out of date
MOST_JUDGED = 20_000  # more would cost time and change no verdict
ROUNDS = 8  # in which judged sales are priced and then reported, as they are in service
STANDARD_ERRORS = 2.5  # allowed, so that chance alone seldom fails a sound model
REFIT_SCATTER = 0.02  # of the loss: two fits of equal worth differ on all sales at once, which no error bar shows
SHARED_MOVES = 0.04  # how far coverage scatters on any number of later sales, since they share the market's moves
LATELY, WHOLE_MARKET = 0.15, 2_000  # the share of the history that is recent, and the most products to price from it
COLLAPSE = 0.25  # of a rival's loss; where the columns say nothing, the baseline has learned these sales more closely
LEAST_LOSS = 0.01  # that a rival is taken to have, where prices are fixed and it has none


@dataclass(frozen=True)
class Incumbent:
    """The live model, and the candidate's own sales as the live model's spec reads them."""

    version: int
    model: ModelVersion
    sales: Sales
    is_known: Array  # (sales,) whether it learned from each, even if that has been corrected since

    @cached_property
    def market(self) -> Market:
        """As the service follows it."""
        return follow(self.model, self.sales.take(np.flatnonzero(~self.is_known)[-MOST_FOLLOWED:]))


class _Quoted(NamedTuple):
    prices: Array  # (sales,) oldest first
    ranges: Array  # (sales, 3)


def unit_objection(live: Incumbent, imports_of: Callable[[Array], Sequence[int]]) -> str | None:
    """No score can see this: once wrong prices fill the held-out sales, the model that learned them looks best."""
    wrong = wrong_unit(live.model, live.sales.take(live.sales.ids > live.model.last_id))
    return wrong and (
        f"Sales recorded since version {live.version} look to be in another unit. {wrong.sentence} "
        f"Remove them with: goingrate imports undo {' '.join(map(str, imports_of(wrong.ids)))}"
    )


def market_objection(model: ModelVersion, sales: Sales, live: Incumbent | None) -> str | None:
    """The scores are of a trial, or of an earlier fit. Here the very model to be served prices the whole market.

    Each product that has sold lately counts once, at its last price. Beside the live model both quote for the day after
    the last sale, as they would in service; beside the baseline, which knows no dates, for each sale's own day.
    """
    rows = _last_of_each_product(model, sales)
    items, prices, today = sales.items.take(rows), sales.prices[rows], np.full(len(rows), model.last_day + 1)
    contests = {"the baseline": (predict(model, items).ranges, np.exp(model.baseline(model.match(items).items)))}
    if live:
        served = predict(live.model, live.sales.items.take(rows), live.market, today).ranges
        contests[f"version {live.version}"] = predict(model, items, days=today).ranges, served
    for rival, (ours, theirs) in contests.items():
        if _is_worse(_Quoted(prices, ours), _Quoted(prices, theirs), COLLAPSE):
            return (
                f"It misprices the market as a whole. On {len(rows):,} late sales from across it, its pinball loss is "
                f"{losses(prices, ours).mean():.4f}, against {losses(prices, theirs).mean():.4f} for {rival}. "
                "Look at the latest imports."
            )
    return None


def _last_of_each_product(model: Model, sales: Sales) -> Array:
    """Positions, oldest first. Where few products have sold, each counts for a few of its sales."""
    late = int(np.clip(LATELY * len(sales), FEWEST_TO_COMPARE, MOST_JUDGED))
    rows = np.argsort(sales.days, kind="stable")[::-1][:late]
    items, key = model.match(sales.items.take(rows)).items, model.seen.product_key
    products = group_hashes(items, key) if key else np.zeros(len(rows), np.int64)
    order, turns = np.argsort(products, kind="stable"), np.empty(len(rows), np.int64)
    turns[order] = (np.arange(len(rows)) - np.searchsorted(products[order], products[order])) * (products[order] != 0)
    return np.asarray(rows[turns <= np.sort(turns)[:FEWEST_TO_COMPARE][-1]][:WHOLE_MARKET][::-1])


def is_sound_refresh(live: Incumbent, model: ModelVersion, sales: Sales) -> bool:
    """The kept trees still hold the new sales, and the refresh prices the market as well as the live model does."""
    new = live.market.sales
    is_judged = np.isin(new.ids, sales.ids[outside_bursts(sales.items, model.seen.product_key, model.spec.date)])
    quoted = _Quoted(new.prices[is_judged], live.market.quoted[is_judged])
    is_outdated = is_judged.sum() >= FEWEST_TO_DOUBT and _judge(quoted, None, "")
    return not (is_outdated or market_objection(model, sales, live))


def score_objection(live: Incumbent, learning: Learning, sales: Sales, seed: int) -> str | None:
    """One product's burst of surprising sales is no fault of a model, so only a few of them are judged."""
    trial = replace(learning.trial, baseline_share=learning.model.baseline_share)
    is_held_out = np.isin(sales.ids, learning.held_out.ids)
    is_fair = is_held_out & outside_bursts(sales.items, learning.model.seen.product_key, learning.model.spec.date)
    is_new = is_held_out & ~live.is_known
    if (is_judged := is_new & is_fair).sum() >= FEWEST_TO_COMPARE:
        served = _as_served(live.model, live.sales, is_judged, is_reported=~live.is_known & ~is_new)
        rival = f"version {live.version}"
        objection = _judge(_as_served(trial, sales, is_judged), served, rival)
        if objection and (is_held_out & live.is_known).any():
            # The live model has learned from newer sales than the trial has. Level that before believing the verdict.
            rematch = fit_model(learning.model.spec, sales.take(~is_new), seed).model
            objection = _judge(_as_served(rematch, sales, is_judged), served, rival)
        if objection or learning.model.spec == live.model.spec:
            return objection
    refit = _refit(live, learning, ~is_held_out, seed)
    theirs = _as_served(refit, live.sales, is_fair) if refit else None
    rival = f"version {live.version} refitted without them"
    return _judge(_as_served(trial, sales, is_fair), theirs, rival)


def _refit(live: Incumbent, learning: Learning, is_earlier: Array, seed: int) -> Model | None:
    """The live model without the held-out sales, unless that would be the trial over again."""
    if learning.model.spec != live.model.spec:
        return fit_model(live.model.spec, live.sales.take(is_earlier), seed).model
    if (is_earlier & ~live.is_known).sum() < FEWEST_TO_COMPARE:
        return None
    try:  # much older history has come in, and it may be what does harm
        return fit_model(live.model.spec, live.sales.take(is_earlier & live.is_known), seed).model
    except BadInput:  # too few of its sales are left to fit on
        return None


def _as_served(model: Model, sales: Sales, is_judged: Array, is_reported: Array | None = None) -> _Quoted:
    """The ranges that a service following the market would quote for the judged sales."""
    rows = np.flatnonzero(is_judged)
    rows = rows[np.argsort(sales.days[rows], kind="stable")][:: -(-len(rows) // MOST_JUDGED)]
    is_reported = np.zeros(len(sales), bool) if is_reported is None else is_reported.copy()
    ranges, market = [], None
    for part in np.array_split(rows, min(ROUNDS, len(rows))):
        market = follow(model, sales.take(np.flatnonzero(is_reported)[-MOST_FOLLOWED:]), before=market)
        ranges.append(predict(model, sales.items.take(part), market).ranges)
        is_reported[part] = True
    return _Quoted(sales.prices[rows], np.concatenate(ranges))


def _judge(ours: _Quoted, theirs: _Quoted | None, rival: str) -> str | None:
    count = len(ours.prices)
    if theirs is not None and _is_worse(ours, theirs, REFIT_SCATTER):
        return (
            f"On {count:,} held-out sales its pinball loss is {losses(*ours).mean():.4f}, against "
            f"{losses(*theirs).mean():.4f} for {rival}. Look at the latest imports and edits of the spec."
        )
    coverage, variance = score(*ours).coverage, COVERAGE * (1 - COVERAGE) / count + SHARED_MOVES**2
    if coverage < COVERAGE - STANDARD_ERRORS * np.sqrt(variance):  # too wide a range shows in the loss
        return (
            f"Its ranges hold only {coverage:.0%} of {count:,} held-out sales, where 80% is the aim. "
            "Look at the prices in the latest imports."
        )
    return None


def _is_worse(ours: _Quoted, theirs: _Quoted, allowed: float) -> bool:
    """By more than chance, and that share of their loss."""
    new, old = losses(*ours), losses(*theirs)
    # Sales close in time err together, so the error is taken by sale and by round, and the larger counts.
    variance = max(variance_of_mean(new - old, runs(len(new), clusters)) for clusters in (len(new), ROUNDS))
    return bool((new - old).mean() > STANDARD_ERRORS * np.sqrt(variance) + allowed * max(old.mean(), LEAST_LOSS))

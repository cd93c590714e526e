"""Whether a newly trained model may take the live one's place. Each check gives its objection, or None."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from features.errors import BadInput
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
MOST_JUDGED = 20_000  # more would cost time and change no verdict
ROUNDS = 8  # in which judged sales are priced and then reported, as they are in service
STANDARD_ERRORS = 2.5  # allowed, so that chance alone seldom fails a sound model
REFIT_SCATTER = 0.02  # of the loss: two fits of equal worth differ on all sales at once, which no error bar shows
SHARED_MOVES = 0.04  # how far coverage scatters on any number of later sales, since they share the market's moves
# On sales that it has learned, a sound model covers more than 80% and loses far less than the baseline. In a market
# whose columns say nothing it is level with the baseline, which has learned the same sales more closely.
WHOLE_MARKET, LEAST_COVERAGE, WORST_BESIDE_BASELINE = 2_000, 0.6, 1.25
LEAST_LOSS = 0.002  # that counts, where prices are fixed and the baseline has none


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


def collapse_objection(model: ModelVersion, sales: Sales) -> str | None:
    """The scores are of a trial, or of an earlier fit. Here the very model to be served prices the history."""
    sales = sales.thinned(WHOLE_MARKET)
    ranges = predict(model, sales.items).ranges
    ours, simple = (
        score(sales.prices, ranges),
        score(sales.prices, np.exp(model.baseline(model.match(sales.items).items))),
    )
    if ours.coverage < LEAST_COVERAGE or ours.pinball > WORST_BESIDE_BASELINE * simple.pinball + LEAST_LOSS:
        return (
            f"It misprices the sales that it learned from: its ranges hold {ours.coverage:.0%} of them, and its "
            f"loss is {ours.pinball:.4f}, against {simple.pinball:.4f} for the baseline. Look at the latest imports."
        )
    return None


def is_sound_refresh(live: Incumbent, model: ModelVersion, sales: Sales) -> bool:
    """The live model still holds the new sales, and the refresh has not lost what it knew of the others."""
    if len(new := live.market.sales) and _judge(_Quoted(new.prices, live.market.quoted), None, ""):
        return False
    known = sales.take(live.is_known).thinned(WHOLE_MARKET)
    ours, theirs = (_Quoted(known.prices, predict(each, known.items).ranges) for each in (model, live.model))
    return not (_judge(ours, theirs, "") or collapse_objection(model, sales))


def score_objection(live: Incumbent, learning: Learning, sales: Sales, seed: int) -> str | None:
    is_held_out = np.isin(sales.ids, learning.held_out.ids)
    is_new = is_held_out & ~live.is_known
    if is_new.sum() >= FEWEST_TO_COMPARE:
        served = _as_served(live.model, live.sales, is_new, is_reported=~live.is_known & ~is_new)
        rival = f"version {live.version}"
        objection = _judge(_as_served(learning.trial, sales, is_new), served, rival)
        if objection and (is_held_out & live.is_known).any():
            # The live model has learned from newer sales than the trial has. Level that before believing the verdict.
            rematch = fit_model(learning.model.spec, sales.take(~is_new), seed).model
            objection = _judge(_as_served(rematch, sales, is_new), served, rival)
        if objection or learning.model.spec == live.model.spec:
            return objection
    refit = _refit(live, learning, ~is_held_out, seed)
    theirs = _as_served(refit, live.sales, is_held_out) if refit else None
    rival = f"version {live.version} refitted without them"
    return _judge(_as_served(learning.trial, sales, is_held_out), theirs, rival)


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
    if theirs is not None:
        new, old = losses(*ours), losses(*theirs)
        # Sales close in time err together, so the error is taken by sale and by round, and the larger counts.
        variance = max(variance_of_mean(new - old, runs(count, clusters)) for clusters in (count, ROUNDS))
        if (new - old).mean() > STANDARD_ERRORS * np.sqrt(variance) + REFIT_SCATTER * old.mean():
            return (
                f"On {count:,} held-out sales its pinball loss is {new.mean():.4f}, against {old.mean():.4f} for "
                f"{rival}. Look at the latest imports and edits of the spec."
            )
    coverage, variance = score(*ours).coverage, COVERAGE * (1 - COVERAGE) / count + SHARED_MOVES**2
    if coverage < COVERAGE - STANDARD_ERRORS * np.sqrt(variance):  # too wide a range shows in the loss
        return (
            f"Its ranges hold only {coverage:.0%} of {count:,} held-out sales, where 80% is the aim. "
            "Look at the prices in the latest imports."
        )
    return None

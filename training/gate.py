"""Whether a newly trained model may take the live one's place. Each check gives its objection, or None."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from features.errors import BadInput
from features.items import Array, Sales
from pricing.market import MOST_SALES, follow
from pricing.model import Model
from pricing.predictor import predict
from pricing.units import FACTOR, FEWEST, SHARE, wrong_unit
from training.fitting import fit_model
from training.learning import Learning
from training.scoring import losses, score

ENOUGH = 100  # sales to compare two models on; with fewer, only a gross difference would show
MOST_JUDGED = 20_000  # more would cost time and change no verdict
ROUNDS = 8  # in which judged sales are priced and then reported, as they are in service
ERRORS = 2.5  # standard errors allowed, so that chance alone seldom fails a sound model
REFIT_SCATTER = 0.02  # of the loss: two fits of equal worth differ on all sales at once, which no error bar shows
SHARED_MOVES = 0.04  # how far coverage scatters on any number of later sales, since they share the market's moves
SCATTERED_SHARE = 0.05  # of the new sales: fewer wrong prices than this, in batches too small to judge, are typos


@dataclass(frozen=True, slots=True)
class Incumbent:
    """The live model, and the candidate's own sales as the live model's spec reads them."""

    version: int
    model: Model
    sales: Sales
    known: Array  # marks the sales that it learned from, even if they have been corrected since


def unit_objection(live: Incumbent, suppliers: Callable[[Array], Sequence[int]]) -> str | None:
    """No score can see this: once wrong prices fill the held-out sales, the model that learned them looks best."""
    new = live.sales.take(live.sales.ids > live.model.last_id)
    wrong = [(batch, why) for batch in _suspects(live.model, new) if (why := wrong_unit(live.model, batch))]
    if not wrong:
        return None
    imports = suppliers(np.concatenate([batch.ids for batch, _ in wrong]))
    return (
        f"Sales recorded since version {live.version} look to be in another unit. {wrong[0][1]} "
        f"Remove them with: goingrate imports undo {' '.join(map(str, imports))}"
    )


def _suspects(model: Model, sales: Sales) -> Iterator[Sales]:
    """Each import with much of it far off in one direction, and such imports as one batch if they add up."""
    if len(sales) < FEWEST:
        return
    steps = range(0, len(sales), MOST_JUDGED)
    estimates = [predict(model, sales.items.take(slice(n, n + MOST_JUDGED))).prices[:, 1] for n in steps]
    ratios = sales.prices / np.concatenate(estimates)
    _, imports, sizes = np.unique(sales.imports, return_inverse=True, return_counts=True)
    for far in (ratios > FACTOR, ratios < 1 / FACTOR):
        suspect = np.bincount(imports, far) >= SHARE * sizes
        yield from (sales.take(imports == one) for one in np.flatnonzero(suspect & (sizes >= FEWEST)))
        if (scattered := far & suspect[imports]).mean() >= SCATTERED_SHARE:
            yield sales.take(scattered)


def score_objection(live: Incumbent, learning: Learning, sales: Sales, seed: int) -> str | None:
    held_out = np.isin(sales.ids, learning.held_out.ids)
    unseen = held_out & ~live.known
    if unseen.sum() >= ENOUGH:
        served = _as_served(live.model, live.sales, unseen, reported=~live.known & ~unseen)
        rival = f"version {live.version}"
        objection = _judge(_as_served(learning.trial, sales, unseen), served, rival)
        if objection and (held_out & live.known).any():
            # The live model has learned from newer sales than the trial has. Level that before believing the verdict.
            rematch = fit_model(learning.model.spec, sales.take(~unseen), seed)
            objection = _judge(_as_served(rematch, sales, unseen), served, rival)
        if objection or learning.model.spec == live.model.spec:
            return objection
    refit = _refit(live, learning, ~held_out, seed)
    theirs = _as_served(refit, live.sales, held_out) if refit else None
    return _judge(_as_served(learning.trial, sales, held_out), theirs, f"version {live.version} refitted without them")


def _refit(live: Incumbent, learning: Learning, earlier: Array, seed: int) -> Model | None:
    """The live model without the held-out sales, unless that would be the trial over again."""
    if learning.model.spec != live.model.spec:
        return fit_model(live.model.spec, live.sales.take(earlier), seed)
    if (earlier & ~live.known).sum() < ENOUGH:
        return None
    try:  # much older history has come in, and it may be what does harm
        return fit_model(live.model.spec, live.sales.take(earlier & live.known), seed)
    except BadInput:  # too few of its sales are left to fit on
        return None


def _as_served(model: Model, sales: Sales, judged: Array, reported: Array | None = None) -> tuple[Array, Array]:
    """The prices of the judged sales, oldest first, and the ranges that a service following the market would quote."""
    rows = np.flatnonzero(judged)
    rows = rows[np.argsort(sales.days[rows], kind="stable")][:: -(-len(rows) // MOST_JUDGED)]
    told = np.zeros(len(sales), bool) if reported is None else reported.copy()
    ranges, market = [], None
    for part in np.array_split(rows, min(ROUNDS, len(rows))):
        market = follow(model, sales.take(np.flatnonzero(told)[-MOST_SALES:]), before=market)
        ranges.append(predict(model, sales.items.take(part), market).prices)
        told[part] = True
    return sales.prices[rows], np.concatenate(ranges)


def _judge(ours: tuple[Array, Array], theirs: tuple[Array, Array] | None, rival: str) -> str | None:
    count = len(ours[0])
    if theirs is not None:
        new, old = losses(*ours), losses(*theirs)
        if (new - old).mean() > ERRORS * _standard_error(new - old) + REFIT_SCATTER * old.mean():
            return (
                f"On {count:,} held-out sales its pinball loss is {new.mean():.4f}, against {old.mean():.4f} for "
                f"{rival}. Look at the latest imports and edits of the spec."
            )
    coverage = score(*ours).coverage
    if coverage < 0.8 - ERRORS * np.sqrt(0.8 * 0.2 / count + SHARED_MOVES**2):  # too wide a range shows in the loss
        return (
            f"Its ranges hold only {coverage:.0%} of {count:,} held-out sales, where 80% is the aim. "
            "Look at the prices in the latest imports."
        )
    return None


def _standard_error(gaps: Array) -> float:
    """Of the mean. Sales close in time err together, so it is also taken from round to round, and the larger counts."""
    rounds = np.array([part.mean() for part in np.array_split(gaps, min(ROUNDS, len(gaps)))])
    return max(float(values.std(ddof=1) / np.sqrt(len(values))) for values in (gaps, rounds))

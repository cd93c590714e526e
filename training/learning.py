"""Score a spec on sales that it has not seen, then fit it on all of them and make that a version to store."""

from functools import partial
from typing import NamedTuple

import numpy as np

from features.bursts import outside_bursts
from features.errors import BadInput
from features.items import Sales
from features.spec import Spec
from monitoring.snapshot import take_snapshot
from pricing.comparables import ComparableSales, newest_rows
from pricing.model import Model
from pricing.scores import Q50
from pricing.version import FullFit, HeldOutScores, ModelVersion
from training.card import importance, make_card
from training.fitting import Fit, fit_model
from training.held_out import correct
from training.parallel import Progress, no_progress, parallel_map
from training.scoring import baselines, scorecard
from training.splits import hold_out, require_sales

FEWEST_TO_SCORE = 100  # so that enough are left to calibrate on after some are held out
MOST_TOGETHER = 500_000  # sales; the two fits fill each other's idle cores, but need the memory of both


class Learning(NamedTuple):
    model: ModelVersion
    trial: Model  # fitted without the held-out sales
    held_out: Sales


def learn(spec: Spec, sales: Sales, seed: int = 0, progress: Progress = no_progress) -> Learning:
    require_sales(len(sales), FEWEST_TO_SCORE)
    if not spec.inputs:
        raise BadInput(
            "No column says what was sold, so every item would get the same price. Import sales with a brand, a model "
            "or a title; or see goingrate.toml for why each column was left out."
        )
    earlier, held_out = hold_out(spec, sales, seed)
    trial, final = _fit_both(spec, earlier, sales, seed, progress)

    simple = baselines(spec, earlier, held_out)
    counts = np.isin(held_out.ids, sales.ids[outside_bursts(sales.items, trial.seen.product_key, spec.date)])
    corrections, ranges = correct(trial, held_out, counts, [*simple.values()][-1])
    is_later = spec.date is not None and held_out.days.min() > earlier.days.max()
    scores = HeldOutScores(
        **vars(scorecard(spec, held_out, ranges, simple)), held_out="newest" if is_later else "random"
    )
    final = final._replace(model=corrections.apply(final.model))
    progress("Taking the snapshot", 0.95)
    return Learning(_as_version(final, sales, seed, scores), trial, held_out)


def _fit_both(spec: Spec, earlier: Sales, sales: Sales, seed: int, progress: Progress) -> tuple[Model, Fit]:
    if len(sales) > MOST_TOGETHER:
        return fit_model(spec, earlier, seed).model, fit_model(spec, sales, seed, progress)
    fits = [partial(fit_model, spec, earlier, seed), partial(fit_model, spec, sales, seed, progress)]
    trial, final = parallel_map(lambda fit: fit(), fits)
    return trial.model, final


def _as_version(fit: Fit, sales: Sales, seed: int, scores: HeldOutScores) -> ModelVersion:
    model, rows = fit.model, fit.rows
    real = np.flatnonzero(rows.is_real)[np.argsort(rows.sales[rows.is_real])]
    matches, log_ranges = model.match(sales.items), fit.out_of_fold[real]
    log_medians = np.log(sales.prices)  # an older sale that the trees did not need stands at its own price
    log_medians[rows.sales[real]] = log_ranges[:, Q50]
    newest = newest_rows(sales)
    return ModelVersion(
        **vars(model),
        card=make_card(model.state, fit.sales, seed, importance(fit), scores),
        comparables=ComparableSales.of(model, sales.take(newest), fit.sales.items.take(newest), log_medians[newest]),
        snapshot=take_snapshot(model.state, matches, rows.sales[real], rows.matrix[real], np.exp(log_ranges)),
        last_id=int(sales.ids.max()),
        full_fit=FullFit(len(sales), int(sales.ids.max()), model.last_day),
    )

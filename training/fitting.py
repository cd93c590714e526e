"""One fit: from a spec and sales to a model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from features.bursts import burst_weights
from features.items import Array, Sales
from features.matching.learning import fit_matcher
from features.pipeline import fit
from features.spec import Spec
from pricing.baseline import Baseline
from pricing.model import MANY_LABELS, Jumps, Model
from pricing.rounding import fit_rounding
from pricing.seen import count_groups
from training.filter_tuning import tune_filter
from training.jumps import find_jumps
from training.parallel import Progress, no_progress
from training.product import product_columns
from training.quantiles import Stages, fit_quantiles
from training.rows import TrainingRows, out_of_fold_rows
from training.scoring import main_group
from training.splits import require_sales
from training.unseen import unseen_variances

FEWEST_TO_FIT = 50  # five sales in each tail: with fewer, no 80% range can be checked


class Fit(NamedTuple):
    model: Model
    sales: Sales  # matched
    rows: TrainingRows
    out_of_fold: Array  # (rows, 3) log ranges
    stages: Stages


def fit_model(spec: Spec, sales: Sales, seed: int = 0, progress: Progress = no_progress) -> Fit:
    require_sales(len(sales), FEWEST_TO_FIT)
    progress("Fitting features", 0.0)
    product = product_columns(spec, sales)
    matcher = fit_matcher(spec, sales, product)
    given, sales = sales.items, replace(sales, items=matcher.match(sales.items).items)
    state, seen = fit(spec, sales, product), count_groups(spec, sales, product)
    rows = out_of_fold_rows(spec, sales, seen, seed, product, matcher, given)
    progress("Fitting trees", 0.4)
    weights = burst_weights(sales.items, tuple(product), spec.date)[rows.sales]
    quantiles, out_of_fold, stages = fit_quantiles(state, seen, rows, np.log(sales.prices[rows.sales]), weights, seed)
    progress("Learning how the market moves", 0.85)
    model = Model(
        matcher=matcher,
        state=state,
        seen=seen,
        quantiles=quantiles,
        unseen_variances=np.full(len(seen.categories), MANY_LABELS),
        jumps=Jumps.none(),
        baseline=Baseline.of(sales, main_group(spec)),
        baseline_share=0.0,
        filter_settings=tune_filter(sales, seen, quantiles, rows),
        rounding=fit_rounding(sales.prices, sales.days, spec.currency),
    )
    model = replace(model, unseen_variances=unseen_variances(model, sales), jumps=find_jumps(model, sales))
    return Fit(model, sales, rows, out_of_fold, stages)

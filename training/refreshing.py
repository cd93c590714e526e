"""The refresh: the live version brought up to date with a few new sales, at a fraction of a full fit's time.

Trees and networks are chaotic: with one more sale they come out another way, as good but different for each item. So a
refresh keeps them, with the calibration and the filter's settings, and learns again only what moves smoothly with the
sales: the ridge, the group statistics, the counts and the labels.
"""

from dataclasses import replace

import numpy as np

from features.groups import look_up
from features.items import Array, Sales
from features.matching.learning import fit_matcher
from features.pipeline import fit
from features.spec import Spec
from monitoring.snapshot import with_labels_of
from pricing.baseline import Baseline
from pricing.comparables import ComparableSales, newest_rows
from pricing.model import Jumps, Model
from pricing.rounding import fit_rounding
from pricing.scores import Q50
from pricing.seen import SeenGroups, count_groups
from pricing.version import ModelVersion
from training.card import make_card
from training.jumps import find_jumps

MOST_CHANGED = 0.1  # of the last full fit's sales, added or taken back; new trees would learn little from so few
MOST_DAYS, MOST_OF_THE_SPAN = 30, 0.05  # of sales since that fit, whichever is longer


def can_refresh(live: ModelVersion, spec: Spec, sales: Sales, seed: int) -> bool:
    ours, theirs = (each.to_dict() | {"inferred": None} for each in (spec, live.spec))
    if live.full_fit is None or (ours, seed) != (theirs, live.card.seed):
        return False
    kept = np.count_nonzero(sales.ids <= live.full_fit.last_id)
    changed = (len(sales) - kept) + (live.full_fit.sales - kept)
    days = sales.days.max() - live.full_fit.last_day if live.spec.date else 0.0
    return bool(
        changed <= MOST_CHANGED * live.full_fit.sales and days <= max(MOST_DAYS, MOST_OF_THE_SPAN * np.ptp(sales.days))
    )


def refresh(live: ModelVersion, spec: Spec, sales: Sales) -> ModelVersion:
    """Its card keeps the scores of the full fit."""
    product = live.seen.product_key
    matcher = fit_matcher(spec, sales, product, live.matcher)
    matches = matcher.match(sales.items)
    matched = replace(sales, items=matches.items)
    seen = replace(count_groups(spec, matched, product), finest_first=live.seen.finest_first)
    calibration = live.quantiles.calibration
    calibration = calibration._replace(by_group=calibration.by_group[_positions(seen, live.seen)])
    model = Model(
        matcher=matcher,
        state=fit(spec, matched, product, live.state),
        seen=seen,
        quantiles=replace(live.quantiles, calibration=calibration),
        unseen_variances=live.unseen_variances,
        jumps=Jumps.none(),
        baseline=Baseline.of(matched, live.baseline.column),
        baseline_share=live.baseline_share,
        filter_settings=live.filter_settings,
        rounding=fit_rounding(sales.prices, sales.days, spec.currency),
    )
    model, newest = replace(model, jumps=find_jumps(model, matched)), newest_rows(sales)
    items = matched.items.take(newest)
    return ModelVersion(
        **vars(model),
        card=make_card(model.state, matched, live.card.seed, live.card.importance, live.card.scores),
        comparables=ComparableSales.of(model, sales.take(newest), items, model.frozen(items).log_ranges[:, Q50]),
        snapshot=with_labels_of(live.snapshot, matches),
        last_id=int(sales.ids.max()),
        full_fit=live.full_fit,
    )


def _positions(groups: SeenGroups, among: SeenGroups) -> Array:
    """(groups + 1,) where each is in the other table, or -1, as is the last."""
    found = []
    for key in range(len(groups.keys)):
        ours, theirs = (slice(*each.starts[key : key + 2]) for each in (groups, among))
        found.append(look_up(among.hashes[theirs], np.arange(theirs.start, theirs.stop), groups.hashes[ours], -1.0))
    return np.concatenate([*found, [-1]]).astype(np.int64)

"""A scorecard: ranges scored overall and by segment, beside simple baselines."""

import numpy as np

from features.groups import groups_of
from features.items import Array, Sales
from features.spec import Spec
from pricing.baseline import Baseline
from pricing.scores import Q50, Scorecard, Scores, Segment, score

BANDS, MOST_GROUPS = 5, 12  # as many as a table shows well


def main_group(spec: Spec) -> str | None:
    """The column to report by: the coarsest that features group by, preferring one with others nested in it."""
    grouped = [key[0] for feature in spec.features.values() for key in feature.keys if len(key) == 1]
    grouped += [name for name in spec.inputs if spec.columns[name].type == "category"]
    parents = {column.within for column in spec.fields.values()}
    shown = [name for name in grouped if spec.columns[name].show]
    return min(shown, key=lambda name: (spec.columns[name].within is not None, name not in parents), default=None)


def baselines(spec: Spec, earlier: Sales, later: Sales) -> dict[str, Array]:
    """Ranges for the later sales, from the quantiles of all earlier prices, and of those in the item's group."""
    columns = {"overall median": None} | ({"group median": column} if (column := main_group(spec)) else {})
    return {name: np.exp(Baseline.of(earlier, own)(later.items)) for name, own in columns.items()}


def scorecard(spec: Spec, sales: Sales, ranges: Array, baseline_ranges: dict[str, Array]) -> Scorecard:
    def of_baselines(rows: Array | slice) -> dict[str, Scores]:
        return {name: score(sales.prices[rows], other[rows]) for name, other in baseline_ranges.items()}

    def segments(masks: dict[str, Array]) -> list[Segment]:
        return [
            Segment(**vars(score(sales.prices[rows], ranges[rows])), name=name, baselines=of_baselines(rows))
            for name, rows in masks.items()
        ]

    column = main_group(spec)
    return Scorecard(
        model=score(sales.prices, ranges),
        baselines=of_baselines(slice(None)),
        by_band=segments(_bands(ranges[:, Q50])),
        by_group=segments(_largest_groups(sales, column)) if column else [],
        group_column=column,
    )


def _bands(medians: Array) -> dict[str, Array]:
    band_of = np.searchsorted(np.quantile(medians, np.arange(1, BANDS) / BANDS), medians)
    masks = [band_of == band for band in np.unique(band_of)]
    return {f"{medians[mask].min():,.0f} to {medians[mask].max():,.0f}": mask for mask in masks}


def _largest_groups(sales: Sales, column: str) -> dict[str, Array]:
    hashes, group_of = groups_of(sales.items, (column,))
    largest = np.argsort(-np.bincount(group_of), kind="stable")[:MOST_GROUPS]
    names = [
        str(sales.items[column][np.argmax(group_of == group)]) if hashes[group] else "(missing)" for group in largest
    ]
    return {name: group_of == group for name, group in zip(names, largest, strict=True)}

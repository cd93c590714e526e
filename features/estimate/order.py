"""The effect of a column that keeps its order, as condition and mileage do: one monotone curve for each group.

The ridge fits such a column freely, overall and within a group. Each group's curve is then replaced by the nearest
monotone one (isotonic regression). Where the sales clearly break the order, as when scores of 1 to 5 are mixed with
scores of 10 to 50, the curve is cut there, and each piece keeps its order. And a mileage of 0 or 1 may only stand for
one that could not be read; if such sales clearly fetch less, that value gets an effect of its own.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from features.columns import Order
from features.compiled import compiled_inline
from features.estimate.tokens import between_knots
from features.groups import find
from features.items import Array

ANY_OTHER = 2  # stands for a group that was never seen; no real hash is even
# A cut has to explain this many noise variances, which is five standard errors, and this share of all the noise.
CLEAR, MATERIAL, MOST_CUTS = 25.0, 0.01, 2
LIKE_THE_REST = 2.0  # sales, that a group's typical value borrows from the whole market
# A value that rounds to 0 or 1 may be a placeholder, in a column whose values are usually in the hundreds or more.
PLACEHOLDER, USUALLY_OVER, FEWEST_PLACEHOLDERS = 1.5, 100, 10
TYPICAL, IF_MISSING, AT_KNOTS = range(3)  # the places in a group's row; the effects are relative to the first

# `key` and `source` are as in a BLOCK. `direction` is 1 or -1, or 0 for a curve that is cut.
ORDERED = np.dtype(
    [(name, np.int64) for name in ("key", "source", "size", "direction", "start", "stop")]
    + [("placeholder_effect", np.float64), ("placeholder_variance", np.float64)]
)


class Fitted(NamedTuple):
    """What the ridge made of one column."""

    key: int
    source: int
    knots: Array  # (knots,)
    hashes: Array  # (groups,) sorted, with ANY_OTHER
    sales: Array  # (groups, 1 + knots) in which the value is missing, then near each knot
    effects: Array  # (groups, 1 + knots) in the same places
    placeholder_errors: Array  # the ridge's, on the sales that may have one


def monotone_curves(columns: Sequence[tuple[Fitted, Order]], noise: float, most_knots: int) -> dict[str, Array]:
    """The arrays of `FittedEstimate` that `curve_effect` reads. `noise` is the variance of a log price."""
    curves, knots = np.zeros(len(columns), ORDERED), np.zeros((len(columns), most_knots))
    hashes, rows = [np.zeros(0, np.int64)], [np.zeros((0, AT_KNOTS + most_knots), np.float32)]
    for at, (fitted, order) in enumerate(columns):
        free, sales, size = fitted.effects[:, 1:], fitted.sales[:, 1:], len(fitted.knots)
        weights = sales.sum(axis=0) + 1e-3
        overall = np.average(free, axis=0, weights=sales.sum(axis=1) + 1e-3)
        direction, cuts = _order_shown(overall, weights, order, noise)
        ordered = _isotonic_between(direction * free, weights, cuts) * direction
        typical = np.average(ordered, axis=1, weights=sales + LIKE_THE_REST * weights / weights.sum(), keepdims=True)
        if_missing = (fitted.effects[:, :1] - typical) * fitted.sales[:, 0].any()
        row = np.hstack([typical, if_missing, ordered - typical])
        placeholder = _placeholder(fitted.placeholder_errors, direction)
        start = sum(map(len, hashes))
        curves[at] = fitted.key, fitted.source, size, direction * (not cuts), start, start + len(row), *placeholder
        knots[at, :size] = fitted.knots
        hashes.append(fitted.hashes)
        rows.append(np.pad(row, ((0, 0), (0, most_knots - size))).astype(np.float32))
    return {
        "curves": curves,
        "curve_knots": knots,
        "curve_groups": np.concatenate(hashes),
        "curve_rows": np.vstack(rows),
    }


def _placeholder(errors: Array, direction: int) -> tuple[float, float]:
    """Its effect and variance. They are 0 unless the errors clearly go against the order."""
    is_clear = len(errors) >= FEWEST_PLACEHOLDERS and len(errors) * errors.mean() ** 2 > CLEAR * errors.var()
    return (float(np.median(errors)), float(errors.var())) if is_clear and direction * errors.mean() > 0 else (0.0, 0.0)


def _order_shown(curve: Array, weights: Array, order: Order, noise: float) -> tuple[int, list[int]]:
    """The direction, and the knots before which the curve is cut. The arrays are (knots,)."""
    if order.is_declared:
        return order.direction, []
    needed = max(CLEAR, MATERIAL * weights.sum())

    def cost(choice: tuple[int, list[int]]) -> float:
        direction, cuts = choice
        nearest = _isotonic_between(direction * curve[None], weights, cuts)[0] * direction
        return float(weights @ (curve - nearest) ** 2 / noise + needed * (len(cuts) + (direction == -order.direction)))

    choices = []
    for direction in (1, -1):
        choices.append((direction, list[int]()))
        for _ in range(MOST_CUTS):
            if cost(choices[-1]) > needed * (len(choices[-1][1]) + 1):
                cuts = choices[-1][1]
                choices.append(min(((direction, sorted({*cuts, at})) for at in range(1, len(curve))), key=cost))
    return min(choices, key=cost)


def _isotonic_between(curves: Array, weights: Array, cuts: list[int]) -> Array:
    pieces = (slice(*ends) for ends in pairwise([0, *cuts, len(weights)]))
    return np.hstack([isotonic(curves[:, piece], weights[piece]) for piece in pieces])


def isotonic(curves: Array, weights: Array) -> Array:
    """(curves, knots) the nearest rising curves, all at once, which SciPy cannot do.

    At knot i it is the greatest, over j ≤ i, of the least, over k ≥ i, of the weighted mean from j to k.
    """
    nearest = np.full(curves.shape, -np.inf)
    for first in range(len(weights)):
        means = np.cumsum(curves[:, first:] * weights[first:], axis=1) / np.cumsum(weights[first:])
        nearest[:, first:] = np.maximum(nearest[:, first:], np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1])
    return nearest


@compiled_inline
def curve_effect(
    curve: np.void, knots: Array, groups: Array, rows: Array, group: int, value: float
) -> tuple[float, float]:
    """The effect of a typical value in the item's group, and how far that of its own value is from it."""
    row = find(groups, curve["start"], curve["stop"], group)
    row = find(groups, curve["start"], curve["stop"], ANY_OTHER) if row < 0 else row
    if np.isnan(value):
        return float(rows[row, TYPICAL]), float(rows[row, IF_MISSING])
    left, share = between_knots(knots, curve["size"], value)
    low, high = np.float64(rows[row, AT_KNOTS + left]), np.float64(rows[row, AT_KNOTS + left + 1])
    return float(rows[row, TYPICAL]), low + share * (high - low)

"""Counting a signal into fixed bins, and measuring how far two such counts lie apart.

The size of a shift is the population stability index (PSI), or a difference of rates. Whether it could be chance is a
two-sample G-test, since the snapshot is itself only a sample.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from features.items import Array
from monitoring.signals import Signal
from pricing.version import Check, Tally

CHECKS: tuple[Check, ...] = ("missing", "unseen", "distribution")


@dataclass(frozen=True, slots=True)
class Shift:
    size: float  # the PSI of a distribution, or the difference between two rates
    least: float  # the size without what sampling alone adds to it, which is much in a small window
    p_value: float


def tally(signal: Signal, bins: list[float], seen: Array | None = None) -> Tally:
    """`bins` are as in a `Profile`. A label that is not among the sorted `seen` counts as unseen."""
    present = signal.values[~np.isnan(signal.values)]
    values = present if seen is None else present[among(present, seen)]
    if signal.measure in ("label", "code"):
        counts = [int(np.count_nonzero(values == value)) for value in bins]
        counts.append(len(values) - sum(counts))
    else:
        counts = np.bincount(np.searchsorted(bins, values, "right"), minlength=len(bins) + 1).tolist()
    return Tally(counts, unseen=len(present) - len(values), missing=len(signal.values) - len(present))


def rate(counted: Tally, check: Check) -> float:
    counts = _counts_for(counted, check)
    return counts[0] / max(sum(counts), 1)


def _counts_for(counted: Tally, check: Check) -> list[int]:
    """Each check leaves out the rows that an earlier one covers, so one fault fails one check."""
    if check == "distribution":
        return counted.counts
    known = sum(counted.counts)
    return [counted.missing, known + counted.unseen] if check == "missing" else [counted.unseen, known]


def among(values: Array, ordered: Array) -> Array:
    return np.asarray(np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values, "left"))


def median(values: Array) -> float | None:
    present = np.sort(values[~np.isnan(values)])
    return float(present[len(present) // 2]) if len(present) else None


def shift(training: Tally, live: Tally, check: Check) -> Shift:
    from scipy.special import chdtrc, xlogy  # slow to import, and not needed to start serving

    table = np.array([_counts_for(training, check), _counts_for(live, check)], np.float64)  # (2, bins)
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2 or not table.any(axis=1).all():
        return Shift(0.0, 0.0, 1.0)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    p_value = float(chdtrc(table.shape[1] - 1, max(2 * xlogy(table, table / expected).sum(), 0.0)))
    noise = float((1 / table.sum(axis=1)).sum())
    if check != "distribution":
        size, pooled = abs(rate(live, check) - rate(training, check)), float(table[:, 0].sum() / table.sum())
        return Shift(size, max(size - sqrt(pooled * (1 - pooled) * noise), 0.0), p_value)
    was, now = (table + 0.5) / (table + 0.5).sum(axis=1, keepdims=True)  # half a row keeps an empty bin finite
    psi = float(((now - was) * np.log(now / was)).sum())
    # By chance each bin but one adds `noise` to a PSI, and the standard error of its root is the root of `noise`.
    root = sqrt(max(psi - (table.shape[1] - 1) * noise, 0.0))
    return Shift(psi, max(root - sqrt(noise), 0.0) ** 2, p_value)

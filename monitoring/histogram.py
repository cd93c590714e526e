"""Counting a signal into fixed bins, and measuring how far two such counts lie apart."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal, Self

import numpy as np

from features.items import Array
from monitoring.signals import Signal

Check = Literal["missing", "unseen", "distribution"]


@dataclass(frozen=True, slots=True)
class Tally:
    counts: list[int]  # of the values that are neither missing nor unseen
    unseen: int
    missing: int

    @classmethod
    def of(cls, signal: Signal, marks: list[float], known: Array | None = None) -> Self:
        """`marks` are the edges between bins or, for labels and codes, the values with a bin of their own."""
        present = signal.values[~np.isnan(signal.values)]
        values = present if known is None else present[among(present, known)]
        if signal.measure in ("label", "code"):
            counts = [int(np.count_nonzero(values == mark)) for mark in marks]
            counts.append(len(values) - sum(counts))
        else:
            counts = np.bincount(np.searchsorted(marks, values, "right"), minlength=len(marks) + 1).tolist()
        return cls(counts, len(present) - len(values), len(signal.values) - len(present))

    def split(self, check: Check) -> list[int]:
        """Each check leaves out the rows that an earlier one covers, so one fault fails one check."""
        known = sum(self.counts)
        if check == "distribution":
            return self.counts
        return [self.missing, known + self.unseen] if check == "missing" else [self.unseen, known]

    def rate(self, check: Check) -> float:
        counts = self.split(check)
        return counts[0] / max(sum(counts), 1)


@dataclass(frozen=True, slots=True)
class Shift:
    size: float  # the PSI of a distribution, or the difference between two rates
    least: float  # the size without what sampling alone adds to it, which is much in a small window
    p_value: float


def among(values: Array, ordered: Array) -> Array:
    return np.asarray(np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values, "left"))


def median(values: Array) -> float | None:
    present = np.sort(values[~np.isnan(values)])
    return float(present[len(present) // 2]) if len(present) else None


def shift(training: Tally, live: Tally, check: Check) -> Shift:
    """A two-sample G-test, since the snapshot is itself only a sample."""
    from scipy.special import chdtrc, xlogy  # slow to import, and not needed to start serving

    table = np.array([training.split(check), live.split(check)], np.float64)
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2 or not table.any(axis=1).all():
        return Shift(0.0, 0.0, 1.0)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    p_value = float(chdtrc(table.shape[1] - 1, max(2 * xlogy(table, table / expected).sum(), 0.0)))
    noise = float((1 / table.sum(axis=1)).sum())
    if check != "distribution":
        size, pooled = abs(live.rate(check) - training.rate(check)), float(table[:, 0].sum() / table.sum())
        return Shift(size, max(size - sqrt(pooled * (1 - pooled) * noise), 0.0), p_value)
    was, now = (table + 0.5) / (table + 0.5).sum(axis=1, keepdims=True)  # half a row keeps an empty bin finite
    psi = float(((now - was) * np.log(now / was)).sum())
    # By chance each bin but one adds `noise` to a PSI, and the standard error of its root is the root of `noise`.
    root = sqrt(max(psi - (table.shape[1] - 1) * noise, 0.0))
    return Shift(psi, max(root - sqrt(noise), 0.0) ** 2, p_value)

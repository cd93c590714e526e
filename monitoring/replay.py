"""Is serving computing what training would? Logged requests are recomputed and compared value by value."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from features.items import Array
from monitoring.logged import Logged
from monitoring.signals import compact
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict

TOLERANCE = 1e-6  # the log keeps features as float32, and two processors may round a last digit differently


@dataclass(frozen=True, slots=True)
class Replay:
    checked: int = 0
    mismatched: int = 0
    features: dict[str, int] = field(default_factory=dict)  # on how many items each feature differed
    ranges: int = 0  # items whose range differed, before or after the market adjustment

    def __add__(self, other: "Replay") -> "Replay":
        features = dict(Counter(self.features) + Counter(other.features))
        return Replay(
            self.checked + other.checked, self.mismatched + other.mismatched, features, self.ranges + other.ranges
        )


def replay(model: Model, logged: Logged, market: Market, revision: int) -> Replay:
    """`model` must come from the registry: a worker's own copy would repeat the worker's fault.

    `market` is as of `revision`. Items served at other revisions are compared up to the market adjustment.
    """
    again = predict(model, logged.as_stored(model.spec, model.spec), market)
    if again.matrix.shape == logged.matrix.shape:
        cells = _differs(logged.matrix, compact(again.matrix))
    else:
        cells = np.ones(again.matrix.shape, bool)
    ranges = _differs(logged.frozen, again.frozen).any(axis=1)
    ranges |= _differs(logged.prices, again.prices).any(axis=1) & (logged.revisions == revision)
    counts = {name: int(cells[:, columns].any(axis=1).sum()) for name, columns in model.state.slices.items()}
    features = {name: count for name, count in counts.items() if count}
    return Replay(len(logged), int((cells.any(axis=1) | ranges).sum()), features, int(ranges.sum()))


def _differs(served: Array, recomputed: Array) -> Array:
    return ~np.isclose(served, recomputed, rtol=TOLERANCE, atol=1e-12, equal_nan=True)

"""Is serving computing what training would? Logged requests are recomputed and compared value by value."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import orjson

from features.errors import BadInput
from features.items import Array, Items, Value
from features.names import plain_name
from features.spec import Spec
from features.values.parsers import to_json
from features.values.readers import ItemReader
from features.values.sales import stored_items
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict
from store.predictions import Logged, at_log_precision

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


def replay(model: Model, logged: Logged, market: Market | None, revision: int) -> Replay:
    """`model` must come from the registry: a worker's own copy would repeat the worker's fault.

    `market` is as of `revision`, or None if an erasure has changed that. Items served in any other market are compared
    up to its adjustment.
    """
    again = predict(model, as_if_stored(logged, model.spec, model.spec), market, logged.days)
    if again.matrix.shape == logged.matrix.shape:
        cells = _differs(logged.matrix, at_log_precision(again.matrix))
    else:
        cells = np.ones(again.matrix.shape, bool)
    ranges = _differs(logged.frozen, again.frozen).any(axis=1)
    ranges |= _differs(logged.ranges, again.ranges).any(axis=1) & (logged.revisions == revision) & (market is not None)
    counts = {name: int(cells[:, columns].any(axis=1).sum()) for name, columns in model.state.slices.items()}
    features = {name: count for name, count in counts.items() if count}
    return Replay(len(logged), int((cells.any(axis=1) | ranges).sum()), features, int(ranges.sum()))


def as_served(logged: Logged, spec: Spec) -> list[list[Value]]:
    """The rows that the worker read. A body that this release can no longer read is all missing, and so fails."""
    reader, rows = ItemReader(spec), []
    for body in logged.bodies.tolist():
        try:
            rows.append(reader.read(orjson.loads(body)))
        except BadInput:
            rows.append([None] * len(spec.readable))
    return rows


def as_if_stored(logged: Logged, served: Spec, wanted: Spec) -> Items:
    """The items as training under `wanted` would load them, had they been stored as sales."""
    columns = [(plain_name(name), column) for name, column in served.readable.items()]
    values = [
        {name: to_json(column, cell) for (name, column), cell in zip(columns, row, strict=True) if cell is not None}
        for row in as_served(logged, served)
    ]
    return stored_items(wanted, values, logged.days)


def _differs(served: Array, recomputed: Array) -> Array:
    return ~np.isclose(served, recomputed, rtol=TOLERANCE, atol=1e-12, equal_nan=True)

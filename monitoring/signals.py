"""What the skew check watches: one number an item for each column, each feature and the predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from features.items import Array, Items
from features.kinds.category import Category
from features.pipeline import State
from features.spec import Spec
from pricing.scores import Q10, Q50, Q90
from store.predictions import at_log_precision

Role = Literal["column", "feature", "prediction"]
Measure = Literal["value", "date", "length", "label", "code"]
MEASURES: dict[str, Measure] = {"category": "label", "grade": "label", "text": "length", "date": "date"}
WIDTH = "q90 / q10"


@dataclass(frozen=True, slots=True)
class Signal:
    role: Role
    name: str
    columns: tuple[str, ...]
    measure: Measure
    values: Array  # (items,) floats, with NaN for missing
    shown: bool = True  # whether a report may spell out its values
    follows_calendar: bool = False

    @property
    def key(self) -> str:
        return f"{self.role} {self.name}"


def label_values(items: Items, name: str) -> Array:
    hashes = items.hashes(name)
    return np.where(hashes == 0, np.nan, hashes)


def column_signals(spec: Spec, items: Items) -> Iterator[Signal]:
    for name in spec.inputs:
        column, values = spec.columns[name], items[name]
        measure = MEASURES.get(column.type, "value")
        if measure == "label":
            values = label_values(items, name)
        elif measure == "length":
            values = np.array([np.nan if text is None else len(text) for text in values.tolist()], np.float64)
        elif column.type == "vector":
            measure, values = "length", np.linalg.norm(at_log_precision(values).astype(np.float64), axis=1)
        yield Signal("column", name, (name,), measure, values, column.show or measure == "length", measure == "date")


def feature_signals(state: State, matrix: Array) -> Iterator[Signal]:
    """A feature that fills several columns of the matrix is watched by its first, or by the code of a one-hot."""
    spec, matrix = state.spec, at_log_precision(matrix)  # or logged and training values would fall into other bins
    for name, feature in spec.features.items():
        block, columns = matrix[:, state.slices[name]].astype(np.float64), spec.columns_of(name)
        one_hot = isinstance(feature, Category) and feature.encoding == "one_hot"
        values = block @ np.arange(1, block.shape[1] + 1) if one_hot else block[:, 0]
        measure: Measure = "code" if feature.is_categorical or one_hot else "value"
        # A statistic of a seller's prices does not name the seller, but a ratio can give its numbers away.
        numbers = [c for c in columns if c != spec.date and spec.columns[c].type not in ("category", "text")]
        shown = feature.is_price or all(spec.columns[c].show for c in numbers)
        yield Signal("feature", name, columns, measure, values, shown, feature.follows_calendar)


def signals(state: State, items: Items, matrix: Array, ranges: Array) -> list[Signal]:
    """`ranges` are the model's own, before the market adjustment."""
    spec = state.spec
    return [
        *column_signals(spec, items),
        *feature_signals(state, matrix),
        Signal("prediction", "q50", spec.inputs, "value", ranges[:, Q50]),
        Signal("prediction", WIDTH, spec.inputs, "value", ranges[:, Q90] / ranges[:, Q10]),
    ]

"""Requests as the prediction log keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import orjson

from features.columns import plain_name
from features.errors import BadInput
from features.items import Array, Items, Value
from features.pipeline import sell_on
from features.spec import Spec
from features.values import ItemReader, shown, stored_items


@dataclass(frozen=True, slots=True)
class Logged:
    """Items that one version priced, with what the worker computed for them."""

    bodies: Array  # of `bytes`, each a JSON object
    revisions: Array  # of the sales, as the worker knew them
    days: Array  # on which each was taken to sell
    matrix: Array
    frozen: Array  # (items, 3), before the market adjustment
    prices: Array  # (items, 3), as quoted

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.days)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def rows(self, spec: Spec) -> list[list[Value]]:
        """A body that this release can no longer read is all missing, and so fails its replay."""
        reader, rows = ItemReader(spec), []
        for body in self.bodies.tolist():
            try:
                rows.append(reader.read(orjson.loads(body)))
            except BadInput:
                rows.append([None] * len(spec.fields))
        return rows

    def as_stored(self, served: Spec, wanted: Spec) -> Items:
        """The items as training under `wanted` would load them, had they been stored as sales."""
        columns = [(plain_name(name), column) for name, column in served.fields.items()]
        values = [
            {name: shown(column, cell) for (name, column), cell in zip(columns, row, strict=True) if cell is not None}
            for row in self.rows(served)
        ]
        items = stored_items(wanted, values, self.days)
        sell_on(wanted, items, self.days)
        return items


def sample_rows(size: int, most: int) -> Array:
    """At random, as every n-th row would follow any cycle in the traffic; seeded, so that replicas agree."""
    return np.sort(np.random.default_rng(0).choice(size, min(size, most), replace=False))

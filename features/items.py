"""Items and sales, held by column."""

import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from features.columns import Column

Array = NDArray[Any]
Value = float | str | Array | None
SECONDS_A_DAY = 86_400


def today() -> float:
    """Dates are days since 1970-01-01; a fraction is the time of day."""
    return time.time() // SECONDS_A_DAY


def fold(label: str) -> str:
    """The form in which labels are compared: case, stray spaces and Unicode form make no difference."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


@lru_cache(maxsize=1 << 17)
def label_key(label: str | float | None) -> int:
    """A 63-bit key that is the same in every process and batch; 0 stands for a missing value."""
    if label is None or label != label:
        return 0
    text = fold(label) if isinstance(label, str) else repr(label + 0.0)
    return xxh3_64_intdigest(text.encode(errors="replace")) >> 1 | 1


def column_array(column: Column, values: Sequence[Value]) -> Array:
    """Numbers, dates and vectors are floats with NaN for missing; the rest are `str` or None."""
    if column.type in ("number", "date"):
        return np.array(values, dtype=np.float64)
    if column.type == "vector":
        blank = np.full(column.size or 0, np.nan)
        return np.array([blank if value is None else value for value in values]).reshape(len(values), len(blank))
    return np.array(values, dtype=object)


@dataclass(frozen=True, slots=True)
class Items:
    """Parsed values under the spec's column names. Labels keep the user's spelling."""

    columns: Mapping[str, Array]
    size: int
    _keys: dict[str, Array] = field(default_factory=dict, repr=False, compare=False)
    memo: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)  # work that involves no price

    @classmethod
    def from_rows(cls, columns: Mapping[str, Column], rows: Sequence[Sequence[Value]]) -> Self:
        """Each row has one parsed value for each of `columns`, in their order."""
        values = zip(*rows, strict=True) if rows else [()] * len(columns)
        pairs = zip(columns.items(), values, strict=True)
        return cls({name: column_array(column, cells) for (name, column), cells in pairs}, len(rows))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        return cls(columns, sum(map(len, parts)))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def keys(self, name: str) -> Array:
        """The `label_key` of each value in a column."""
        keys = self._keys.get(name)
        if keys is None:
            keys = self._keys[name] = np.fromiter(map(label_key, self.columns[name].tolist()), np.int64, self.size)
        return keys

    def missing(self, name: str) -> Array:
        values = self.columns[name]
        if values.dtype == object:
            return np.asarray(np.equal(values, np.array(None)))
        return np.asarray(np.isnan(values if values.ndim == 1 else values[:, 0]))

    def take(self, rows: Array | slice) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        size = len(next(iter(columns.values()))) if columns else len(np.arange(self.size)[rows])
        return type(self)(columns, size, {name: keys[rows] for name, keys in self._keys.items()})

    def replacing(self, columns: Mapping[str, Array]) -> Self:
        kept = {name: keys for name, keys in self._keys.items() if name not in columns}
        return type(self)({**self.columns, **columns}, self.size, kept)

    def leaving_out(self, masks: Iterable[tuple[str, Array]]) -> Self:
        """These items with each named column blanked on the rows that its mask marks."""
        blanked = {}
        for name, rows in masks:
            values = blanked[name] = self.columns[name].copy()
            values[rows] = None if values.dtype == object else np.nan
        return self.replacing(blanked)


@dataclass(frozen=True, slots=True)
class Sales:
    """Items with what they sold for, in the order in which they were recorded."""

    items: Items
    prices: Array
    days: Array  # when each sold or, in a market without dates, when it was recorded
    ids: Array  # the store's row numbers, which rise and are never reused
    imports: Array  # the import or HTTP batch that first supplied each

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*((part.prices, part.days, part.ids, part.imports) for part in parts), strict=True)
        return cls(Items.join([part.items for part in parts]), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.prices)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.items.take(rows), self.prices[rows], self.days[rows], self.ids[rows], self.imports[rows])

    def hiding(self, rows: Array) -> Self:
        """These sales with the prices of the marked rows made unknown."""
        return replace(self, prices=np.where(rows, np.nan, self.prices))

"""Items and sales, held by column."""

import time
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from features.columns import Column

Array = NDArray[Any]
Value = float | str | Array | None
Derived = TypeVar("Derived")
SECONDS_A_DAY = 86_400


def today() -> float:
    """Dates are days since 1970-01-01; a fraction is the time of day."""
    return time.time() // SECONDS_A_DAY


def normalise_label(label: str) -> str:
    """The form in which labels are compared: case, stray spaces and Unicode form make no difference."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


@lru_cache(maxsize=1 << 17)
def label_hash(label: str | float | None) -> int:
    """63 bits that are the same in every process and batch; 0 stands for a missing value."""
    if label is None or label != label:
        return 0
    text = normalise_label(label) if isinstance(label, str) else repr(label + 0.0)
    return xxh3_64_intdigest(text.encode(errors="replace")) >> 1 | 1


def column_array(column: Column, values: Sequence[Value]) -> Array:
    """(items,), or (items, size) for a vector. Numbers and dates are floats or NaN; the rest are `str` or None."""
    if column.type in ("number", "date"):
        return np.array(values, dtype=np.float64)
    if column.type == "vector":
        blank = np.full(column.size or 0, np.nan)
        return np.array([blank if value is None else value for value in values]).reshape(len(values), len(blank))
    return np.array(values, dtype=object)


def read_only(values: Array) -> Array:
    values.setflags(write=False)
    return values


class Items:
    """Parsed values under the spec's column names. Labels keep the user's spelling.

    Immutable: the arrays that it is given become read-only, and every change makes new items.
    """

    __slots__ = ("_columns", "_derived", "_hashes", "_size")

    def __init__(self, columns: Mapping[str, Array], size: int) -> None:
        self._columns = {name: read_only(values) for name, values in columns.items()}
        self._size = size
        self._hashes: dict[str, Array] = {}
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def from_rows(cls, columns: Mapping[str, Column], rows: Sequence[Sequence[Value]]) -> Self:
        """Each row has one parsed value for each of `columns`, in their order."""
        values = zip(*rows, strict=True) if rows else [()] * len(columns)
        pairs = zip(columns.items(), values, strict=True)
        return cls({name: column_array(column, cells) for (name, column), cells in pairs}, len(rows))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0].columns}
        return cls(columns, sum(map(len, parts)))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._columns, self._size)

    @property
    def columns(self) -> Mapping[str, Array]:
        return MappingProxyType(self._columns)

    def hashes(self, name: str) -> Array:
        """(items,) the `label_hash` of each value in a column."""
        hashes = self._hashes.get(name)
        if hashes is None:
            hashes = np.fromiter(map(label_hash, self._columns[name].tolist()), np.int64, self._size)
            self._hashes[name] = read_only(hashes)
        return hashes

    def derived(self, function: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """`function(self, *arguments)`, worked out once. It must depend on nothing else."""
        found: Derived | None = self._derived.get((function, arguments))
        if found is None:
            found = self._derived[function, arguments] = function(self, *arguments)
        return found

    def missing(self, name: str) -> Array:
        """(items,) a mask."""
        values = self._columns[name]
        if values.dtype == object:
            return np.asarray(np.equal(values, np.array(None)))
        return np.asarray(np.isnan(values if values.ndim == 1 else values[:, 0]))

    def take(self, rows: Array | slice) -> Self:
        columns = {name: values[rows] for name, values in self._columns.items()}
        taken = type(self)(columns, len(next(iter(columns.values())) if columns else np.arange(self._size)[rows]))
        taken._hashes = {name: read_only(hashes[rows]) for name, hashes in self._hashes.copy().items()}
        return taken

    def replacing(self, columns: Mapping[str, Array], hashes: Iterable[tuple[str, Array]] = ()) -> Self:
        """`hashes` are any that the caller has already, of the columns as they will be."""
        replaced = type(self)(columns, self._size)
        replaced._columns = self._columns | replaced._columns
        replaced._hashes = {name: own for name, own in self._hashes.copy().items() if name not in columns}
        replaced._hashes.update(hashes)
        return replaced

    def leaving_out(self, masks: Iterable[tuple[str, Array]]) -> Self:
        """These items with each named column blanked on the rows that its mask marks."""
        blanked = {}
        for name, rows in masks:
            values = blanked[name] = self._columns[name].copy()
            values[rows] = None if values.dtype == object else np.nan
        return self.replacing(blanked)


@dataclass(frozen=True, slots=True)
class Sales:
    """Items with what they sold for, in the order in which they were recorded. Each array is (sales,)."""

    items: Items
    prices: Array
    days: Array  # when each sold or, in a market without dates, when it was recorded
    ids: Array  # the store's row numbers, which rise and are never reused
    imports: Array  # the import or HTTP batch that first supplied each
    sale_ids: Array  # the user's own, or None

    @classmethod
    def unstored(cls, items: Items, prices: Array, days: Array) -> Self:
        zeros = np.zeros(len(items), np.int64)
        return cls(items, prices, days, zeros, zeros, np.full(len(items), None))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*((part.prices, part.days, part.ids, part.imports, part.sale_ids) for part in parts), strict=True)
        return cls(Items.join([part.items for part in parts]), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.prices)

    def take(self, rows: Array | slice) -> Self:
        arrays = self.prices, self.days, self.ids, self.imports, self.sale_ids
        return type(self)(self.items.take(rows), *(each[rows] for each in arrays))

    def thinned(self, most: int) -> Self:
        """At most this many, evenly spaced."""
        return self.take(slice(None, None, max(1, -(-len(self) // most))))

    def hiding(self, rows: Array) -> Self:
        """These sales with the prices of the marked rows made unknown."""
        return replace(self, prices=np.where(rows, np.nan, self.prices))

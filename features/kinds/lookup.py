"""A value from the user's own side table."""

from typing import Self

import numpy as np
from pydantic import model_validator

from features.feature import Context, Feature, History, Learned, RequiredKey
from features.groups import group_hashes, look_up
from features.items import Array, Items, normalise_label
from features.kinds.category import MOST_LEVELS
from features.matching.spellings import label_key
from features.names import join_names


class Lookup(Feature):
    family = "lookups"

    kind: str = "lookup"
    file: str  # relative to the spec
    on: RequiredKey  # columns of both the items and the file
    value: str  # the file's column to take
    # The file's content travels with the spec: on each row, the parsed `on` values and then the value.
    rows: tuple[tuple[float | str | None, ...], ...] = ()

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        seen: dict[tuple[float | str | None, ...], float | str | None] = {}
        for row in self._complete_rows():
            if seen.setdefault(row[:-1], row[-1]) != row[-1]:
                raise ValueError(f"{self.file} gives two values of {self.value} for {join_names(self.on)} {row[:-1]}")
        return self

    def _complete_rows(self) -> list[tuple[float | str | None, ...]]:
        complete = (row for row in self.rows if None not in row)
        return [tuple(normalise_label(cell) if isinstance(cell, str) else cell for cell in row) for row in complete]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.on

    @property
    def is_categorical(self) -> bool:
        return any(isinstance(row[-1], str) for row in self.rows)

    def describe(self) -> str:
        return f"The {self.value} that {self.file} gives for the item's {join_names(self.on)}."

    def fit(self, history: History) -> Learned:
        """The file's labels count in the history's spelling too."""
        rows, items = self._complete_rows(), history.context.items
        usual = [
            {label_key(text): text for text in set(items[name].tolist()) if isinstance(text, str)} for name in self.on
        ]
        rows += [
            (
                *(
                    own.get(label_key(cell), cell) if isinstance(cell, str) else cell
                    for own, cell in zip(usual, row, strict=False)
                ),
                row[-1],
            )
            for row in rows
        ]
        listed = Items.from_rows({name: history.context.columns[name] for name in self.on}, [row[:-1] for row in rows])
        values = np.array([row[-1] for row in rows])
        if self.is_categorical:
            _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            values = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MOST_LEVELS)[codes]
        hashes, first = np.unique(group_hashes(listed, self.on), return_index=True)
        return {"hashes": hashes, "values": values[first].astype(np.float64)}

    def transform(self, learned: Learned, context: Context) -> Array:
        return look_up(learned["hashes"], learned["values"], group_hashes(context.items, self.on), np.nan)

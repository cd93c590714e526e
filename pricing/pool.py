"""Past sales in the form in which they are searched for comparables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import orjson

from features.compiled import compiled
from features.estimate.tokens import WORDS_READ, text_bytes, words
from features.groups import key_table, starts_of
from features.items import Array, Items, Sales
from features.spec import Spec
from features.values import shown
from pricing.seen import Experience

WORD_BITS = 256


@dataclass(frozen=True)
class Traits:
    """What likeness is judged by, a row for each item."""

    keys: Array
    numbers: Array  # the log q50, then each measure as a share of its usual span
    words: Array  # a bit for each word and pair of words

    @classmethod
    def of(cls, spec: Spec, experience: Experience, items: Items, levels: Array) -> Self:
        spans = np.maximum(np.diff(experience.limits)[:, 0], 1e-9)
        numbers = [levels, *(items[name] / span for name, span in zip(experience.measures, spans, strict=True))]
        bits = np.zeros((len(items), WORD_BITS // 64), np.uint64)
        for name in experience.others:
            if spec.columns[name].type == "text":
                _mark_words(*text_bytes(items[name].tolist()), bits)
        keys = key_table(items, experience.keys).T.astype(np.int32, order="C")
        return cls(keys, np.array(numbers, np.float32).T.copy(), bits)


@dataclass(frozen=True)
class Pool:
    traits: Traits
    ids: Array
    prices: Array
    days: Array
    shown: Array  # for each sale in turn, JSON of the columns that are fit to show
    ends: Array

    @classmethod
    def of(cls, spec: Spec, experience: Experience, sales: Sales, levels: Array) -> Self:
        columns = []
        for name in shown_columns(spec):
            values, column = sales.items[name].tolist(), spec.columns[name]
            written = {value: shown(column, value) for value in set(values)}
            columns.append([written[value] for value in values])
        rows = [orjson.dumps(row) for row in zip(*columns, strict=True)] if columns else [b"[]"] * len(sales)
        traits = Traits.of(spec, experience, sales.items, levels)
        return cls(
            traits, sales.ids, sales.prices, sales.days, np.frombuffer(b"".join(rows), np.uint8), starts_of(rows)
        )

    def values(self, row: int) -> list[object]:
        return list(orjson.loads(self.shown[self.ends[row] : self.ends[row + 1]].tobytes()))


def shown_columns(spec: Spec) -> list[str]:
    return [name for name, column in spec.fields.items() if column.show and name != spec.date and not column.size]


@compiled
def _mark_words(text: Array, ends: Array, bits: Array) -> None:
    tokens = np.empty(WORDS_READ + 4, np.int64)
    for row in range(len(bits)):
        for at in range(words(text[ends[row] : ends[row + 1]][:WORDS_READ], 1, tokens)):
            bit = (tokens[at] >> 1) % WORD_BITS
            bits[row, bit // 64] |= np.uint64(1) << np.uint64(bit % 64)

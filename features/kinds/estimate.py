"""A first estimate of the price by regression. It is how text and vectors are read."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from pydantic import Field

from features.columns import Column
from features.compiled import compiled
from features.estimate import tokens as terms
from features.estimate.networks import TEMPERS, train
from features.estimate.ridge import fitted_values, solve
from features.estimate.tokens import CURVE, KNOTS, LETTERS, LEVEL, VECTOR, WORDS, Inputs, block_tokens, buffers, slot_of
from features.feature import Feature, FullKey, History, Learned, OfColumn, Rows
from features.groups import key_table
from features.items import Array

# A coarse curve keeps a fine one smooth where sales are few. Within a group there are fewer sales to bend it.
CURVES, CURVES_IN_A_GROUP = (5, KNOTS), (2, 7)
# The network reads only SHARED blocks, and learns what TIME and LEFT_OUT blocks leave. A column with a declared effect
# is LEFT_OUT: it is fitted, so that others do not take its credit, but the trees add it, as they can keep it in order.
SHARED, CROSSED, TIME, LEFT_OUT = range(4)
PRICES = 1 + len(TEMPERS)
CELL = np.dtype([("weight", np.float32), ("doubt", np.float32), ("reader", np.int32)])
LEARNED = ("blocks", "knots", "roles", "priors", "table", "cells", "embeddings", "biases", "outputs", "means")


class Layout:
    """Which sources a set of terms reads, and the blocks that it makes of them."""

    def __init__(self, of: tuple[tuple[str, ...], ...], rows: Rows) -> None:
        self.keys: tuple[tuple[str, ...], ...] = ((),)
        self.numbers: list[str] = []
        self.texts: list[str] = []
        self.blocks = [(LEVEL, 0, 0, 1)]
        self.roles, self.sources = [CROSSED], [0]
        lines: dict[str, int] = {}
        for term in of:
            last = rows.columns[term[-1]]
            key = term if last.type == "category" else term[:-1]
            if key not in self.keys:
                self.keys += (key,)
            group = self.keys.index(key)
            if last.type == "category":
                blocks = [(LEVEL, group, 0, 1)]
            elif last.type == "text":
                if term[-1] not in self.texts:
                    self.texts.append(term[-1])
                blocks = [
                    (kind, group, self.texts.index(term[-1]), 0) for kind in ((WORDS,) if key else (WORDS, LETTERS))
                ]
            else:
                if term[-1] not in lines:
                    lines[term[-1]] = sum(rows.columns[name].size or 1 for name in self.numbers)
                    self.numbers.append(term[-1])
                sizes = (last.size or 1,) if last.type == "vector" else CURVES_IN_A_GROUP if key else CURVES
                blocks = [(VECTOR if last.type == "vector" else CURVE, group, lines[term[-1]], size) for size in sizes]
            self.blocks += blocks
            role = TIME if term[-1] == rows.date else CROSSED if len(term) > 1 else SHARED
            self.roles += [LEFT_OUT if any(rows.columns[name].effect for name in term) else role] * len(blocks)
            self.sources += [of.index(term)] * len(blocks)

    def inputs(self, rows: Rows) -> Inputs:
        lines: list[Array] = []
        for name in self.numbers:
            values = rows.number(name)
            lines.extend(values.T if values.ndim == 2 else (values,))
        numbers = np.array(lines, np.float64).reshape(len(lines), len(rows.items))
        texts = [text for name in self.texts for text in rows.items[name].tolist()]
        return Inputs(key_table(rows.items, self.keys), numbers, *terms.text_bytes(texts))


class Regression(Feature):
    """Its columns are the regression's price, each network's, the first one's doubt, and its part due to text."""

    family = "estimate"

    @property
    def terms(self) -> tuple[tuple[str, ...], ...]:
        raise NotImplementedError

    @property
    def is_price(self) -> bool:
        return True

    @property
    def keeps_order(self) -> bool:
        return True

    def width(self, learned: Learned) -> int:
        return PRICES + 2

    @cached_property
    def _layouts(self) -> list[tuple[object, Layout]]:
        return []

    def _layout(self, rows: Rows) -> Layout:
        if not self._layouts or self._layouts[0][0] is not rows.columns:
            self._layouts[:] = [(rows.columns, Layout(self.terms, rows))]
        return self._layouts[0][1]

    def fit(self, history: History) -> Learned:
        layout, memo = self._layout(history.rows), history.rows.items.memo
        name = ("design", tuple(layout.blocks), self.terms)
        if name not in memo:
            inputs = layout.inputs(history.rows)
            blocks, knots = _placed(layout.blocks, inputs.numbers)
            memo[name] = blocks, knots, terms.design(blocks, knots, inputs)
        blocks, knots, design = memo[name]
        solution = solve(design, history.log_prices)
        roles = np.array(layout.roles)
        aside = np.isin(roles, (TIME, LEFT_OUT))[design.blocks] * solution.weights
        targets = history.log_prices - fitted_values(design, aside)
        read = (roles[design.blocks] == SHARED) & (solution.weights != 0)
        read &= (np.bincount(design.columns) > 1) | (blocks[design.blocks, 0] == LEVEL)
        readers = np.where(read, np.cumsum(read) - 1, -1).astype(np.int32)
        network = train(design, readers, np.array(layout.sources), targets, solution.spreads)

        kept = np.flatnonzero(solution.weights)
        table, places = terms.table_of(design.tokens[kept], 2 << len(kept).bit_length())
        cells = np.array([(0, 0, -1)], CELL).repeat(len(table))
        for part, values in (("weight", solution.weights), ("doubt", solution.doubts), ("reader", readers)):
            cells[part][table != 0] = values[kept[places[table != 0]]]
        means = np.array([solution.mean, network.mean])
        arrays = (blocks, knots, roles, solution.priors, table, cells, *network[:3], means)
        return dict(zip(LEARNED, arrays, strict=True))

    def transform(self, learned: Learned, rows: Rows) -> Array:
        return _estimate(*self._layout(rows).inputs(rows), *map(learned.__getitem__, LEARNED))


class Estimate(Regression):
    accepts = ("number", "category", "grade", "date", "text", "vector")

    kind: str = "estimate"
    of: tuple[FullKey, ...] = Field(
        min_length=1
    )  # a term of several columns is the last one's effect within the others

    @property
    def terms(self) -> tuple[tuple[str, ...], ...]:
        return self.of

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for term in self.of for column in term))

    def check(self, columns: Mapping[str, Column]) -> None:
        for term in self.of:
            if any(columns[name].type in ("text", "vector") for name in term[:-1]):
                raise ValueError(f"in the term {list(term)}, only the last column may be text or a vector")

    def describe(self) -> str:
        return f"A first estimate of the price, adding up the effects of {', '.join(self.sources)}."


class Text(OfColumn, Regression):
    accepts = ("text",)

    kind: str = "text"

    @property
    def terms(self) -> tuple[tuple[str, ...], ...]:
        return ((self.column,),)

    def describe(self) -> str:
        return f"The price that the item's {self.column} alone suggests."


class Vector(Text):
    accepts = ("vector",)

    kind: str = "vector"


def _placed(blocks: list[tuple[int, int, int, int]], numbers: Array) -> tuple[Array, Array]:
    """The blocks with their knots, at quantiles of each number. A vector's first knot is its typical length."""
    placed, knots = np.array(blocks), np.zeros((len(blocks), KNOTS))
    for at, (kind, _, source, size) in enumerate(blocks):
        if kind == VECTOR:
            lengths = np.linalg.norm(numbers[source : source + size], axis=0)
            knots[at, 0] = np.median(lengths[lengths > 0]) if (lengths > 0).any() else 1.0
        elif kind == CURVE:
            values = numbers[source][~np.isnan(numbers[source])]
            shares = np.linspace(0.002, 0.998, size)
            found = np.unique(np.quantile(values, shares, method="nearest")) if len(values) else np.zeros(1)
            found = found if len(found) > 1 else np.r_[found, found + max(1.0, abs(found[0]))]
            knots[at, : len(found)], placed[at, 3] = found, len(found)
    return placed, knots


@compiled
def _estimate(
    keys: Array, numbers: Array, text: Array, ends: Array, blocks: Array, knots: Array, roles: Array, priors: Array,
    table: Array, cells: Array, embeddings: Array, biases: Array, outputs: Array, means: Array,
) -> Array:  # fmt: skip
    inputs, out = Inputs(keys, numbers, text, ends), np.empty((PRICES + 2, keys.shape[1]))
    (tokens, values), hidden = buffers(blocks), biases.copy()
    for row in range(keys.shape[1]):
        linear, neural, doubt, of_text = means[0], means[1], 0.0, 0.0
        for block in range(len(blocks)):
            if roles[block] == LEFT_OUT:
                continue
            part = 0.0
            for at in range(block_tokens(blocks[block], knots[block], block + 1, inputs, row, tokens, values)):
                slot, value = slot_of(table, tokens[at]), np.float32(values[at])
                cell = cells[slot]
                part += value * cell["weight"]
                doubt += value * value * (cell["doubt"] if table[slot] else priors[block])
                if cell["reader"] >= 0:
                    reader = np.uint32(cell["reader"])
                    for network in range(len(hidden)):
                        for unit in range(hidden.shape[1]):
                            hidden[network, unit] += value * embeddings[reader, network, unit]
            linear += part
            neural += part * (roles[block] == TIME)
            of_text += part * (WORDS <= blocks[block, 0] <= LETTERS)
        out[:PRICES, row] = neural
        out[0, row], out[PRICES, row], out[PRICES + 1, row] = linear, np.sqrt(doubt), of_text
        for network in range(len(hidden)):
            for unit in range(hidden.shape[1]):
                out[1 + network, row] += outputs[network, unit] * max(hidden[network, unit], 0)
                hidden[network, unit] = biases[network, unit]
        for line in range(PRICES):
            out[line, row] = np.exp(min(max(out[line, row], -40), 40))
    return out

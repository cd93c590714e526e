"""From the terms in a spec to blocks of tokens, and from a history to its design matrix."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from features.bursts import burst_weights
from features.columns import Column
from features.estimate.tokens import (
    BLOCK,
    CURVE,
    LETTERS,
    LEVEL,
    VECTOR,
    WORDS,
    Design,
    Inputs,
    design_matrix,
    encode_texts,
    token_counts,
)
from features.feature import Context
from features.groups import Key, hashes_by_key
from features.items import Array, Items

# A block's role. The ridge fits them all.
MAIN = 0  # a column by itself: the only blocks that the networks read
CROSSED = 1  # a column within a group, which the networks find for themselves; or the letters of a text
ADDED = 2  # the date, or a title: the networks learn what it leaves, and it is added back to their prices
MONOTONE = 3  # of a column that keeps its order: its weights serve only to make the curves of `order`

# Each number gets two curves of so many knots: the coarse one keeps the fine one smooth where sales are few. Within a
# group there are fewer sales to bend them.
KNOTS, KNOTS_IN_A_GROUP = (5, 33), (2, 7)
OUTER_KNOT = 0.002  # the share of sales beyond either end of a curve, so that one mistyped number sets no knot
# Of a number's interquartile range: between closer knots, noise would make a curve steep. One that keeps its order is
# evened out anyway, and the market may really jump.
CLOSEST_KNOTS = 0.24


@dataclass(frozen=True)
class Layout:
    """The blocks that a set of terms makes, and the columns that they read."""

    keys: tuple[Key, ...]
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    blocks: tuple[tuple[int, ...], ...]  # the fields of BLOCK
    term_of: tuple[int, ...]  # each block's
    columns: tuple[Column, ...]  # of `numbers`, since a grade's levels decide its values
    date: str | None

    @classmethod
    def of(
        cls,
        terms: tuple[Key, ...],
        columns: Mapping[str, Column],
        date: str | None = None,
        ordered: Container[str] = (),
    ) -> Self:
        """A term that ends in a category is a level for each group. Any other is its last column within the rest."""
        last_columns = list(dict.fromkeys(term[-1] for term in terms))
        texts = [name for name in last_columns if columns[name].type == "text"]
        numbers = [name for name in last_columns if columns[name].type not in ("text", "category")]
        # A title loses the words that repeat a model or a reference, so those labels are read as text in their place.
        # Its other words then only add up, so that each counts the same on any item.
        nested = [name for name in last_columns if columns[name].type == "category" and columns[name].within]
        named = [name for name in nested if texts and (name,) in terms]
        keys: list[Key] = [()]
        blocks, term_of = [(LEVEL, 0, 0, 1, CROSSED)], [0]  # the first is the whole market's level
        for term in terms:
            name, column = term[-1], columns[term[-1]]
            key = term if column.type == "category" else term[:-1]
            keys += [key] * (key not in keys)
            if column.type == "category":
                source, shapes = 0, [(LEVEL, 1)]
            elif column.type == "text":
                source, shapes = texts.index(name), [(WORDS, 0)] + [(LETTERS, 0)] * (not key)
            else:
                source = _sources(numbers, [columns[each] for each in numbers])[name]
                curves = [(CURVE, size) for size in (KNOTS_IN_A_GROUP if key else KNOTS)]
                shapes = [(VECTOR, column.size or 1)] if column.type == "vector" else curves
            role = ADDED if name == date or (named and column.type == "text") else CROSSED if len(term) > 1 else MAIN
            role = MONOTONE if any(part in ordered for part in term) else role
            for kind, size in shapes:
                blocks.append((kind, keys.index(key), source, size, max(role, CROSSED) if kind == LETTERS else role))
            term_of += [terms.index(term)] * len(shapes)
        for name in named:
            blocks += [(WORDS, 0, len(texts), 0, MAIN), (LETTERS, 0, len(texts), 0, MAIN)]
            term_of += [terms.index((name,))] * 2
            texts.append(name)
        read = tuple(columns[name] for name in numbers)
        return cls(tuple(keys), tuple(numbers), tuple(texts), tuple(blocks), tuple(term_of), read, date)

    @property
    def sources(self) -> dict[str, int]:
        """The position of each of `numbers` in `Inputs.numbers`."""
        return _sources(self.numbers, self.columns)

    def inputs(self, context: Context) -> Inputs:
        items, sources = context.items, []
        for name in self.numbers:
            values = context.number(name)
            sources += list(values.T) if values.ndim == 2 else [values]
        numbers = np.array(sources, np.float64).reshape(len(sources), len(items))
        texts = encode_texts([text for name in self.texts for text in items[name].tolist()])
        return Inputs(hashes_by_key(items, self.keys), numbers, texts)


def _sources(names: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    return dict(zip(names, accumulate((column.size or 1 for column in columns), initial=0), strict=False))


class Tokenised(NamedTuple):
    blocks: Array  # (blocks,) of BLOCK
    knots: Array  # (blocks, knots)
    design: Design


def tokenise(items: Items, layout: Layout, product: Key) -> Tokenised:
    """A text has one knot, its usual number of tokens, and a vector its usual length. Values are scaled by them."""
    context = Context.of(items, dict(zip(layout.numbers, layout.columns, strict=True)), layout.date)
    inputs, blocks = layout.inputs(context), np.array(list(layout.blocks), BLOCK)
    knots, weights = np.zeros((len(blocks), max(KNOTS))), burst_weights(items, product, layout.date)
    for at, (block, own) in enumerate(zip(blocks, knots, strict=True)):
        values = inputs.numbers[block["source"] : block["source"] + block["size"]]
        if block["kind"] == CURVE:
            is_given, closest = ~np.isnan(values[0]), CLOSEST_KNOTS * (block["role"] in (MAIN, CROSSED))
            found = _knots(values[0][is_given], weights[is_given], block["size"], closest)
            own[: len(found)], block["size"] = found, len(found)
        elif block["kind"] != LEVEL:
            is_vector = block["kind"] == VECTOR
            sizes = np.linalg.norm(values, axis=0) if is_vector else token_counts(blocks, knots, at, inputs)
            own[0] = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1.0
    return Tokenised(blocks, knots, design_matrix(blocks, knots, inputs))


def _knots(values: Array, weights: Array, most: int, closest: float) -> Array:
    """At least two, at quantiles of the values. A number with few values, as a car's year, may have a knot at each."""
    if not len(values):
        return np.array([0.0, 1.0])
    shares = np.linspace(OUTER_KNOT, 1 - OUTER_KNOT, most)
    quantiles = np.unique(np.quantile(values, shares, method="inverted_cdf", weights=weights)).tolist()
    gap = closest * np.ptp(np.quantile(values, [0.25, 0.75])) * (len(np.unique(values)) > max(KNOTS))
    knots, last = quantiles[:1], quantiles[-1]
    for knot in quantiles[1:-1]:
        knots += [knot] * int(min(knot - knots[-1], last - knot) >= gap)
    return np.array([*knots, last if last > knots[0] else last + max(1.0, abs(last))])

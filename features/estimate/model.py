"""From the terms in a spec to a fitted estimate, and from that to prices."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from features.columns import Column
from features.compiled import compiled
from features.estimate.networks import OPTIMISERS, fit_networks
from features.estimate.ridge import fit_ridge, fitted_values
from features.estimate.tokens import (
    BLOCK,
    CURVE,
    LETTERS,
    LEVEL,
    VECTOR,
    WORDS,
    Design,
    Inputs,
    block_tokens,
    design_matrix,
    encode_texts,
    slot_of,
    token_buffers,
    token_table,
)
from features.feature import Context, History
from features.groups import Key, hashes_by_key
from features.items import Array, Items

# The outputs, in order: the ridge's price, each network's price, the ridge's standard error, and its part due to text.
PRICE_OUTPUTS = 1 + len(OPTIMISERS)
STANDARD_ERROR, TEXT_EFFECT = PRICE_OUTPUTS, PRICE_OUTPUTS + 1
OUTPUTS = PRICE_OUTPUTS + 2

# A block's role. The ridge fits them all.
MAIN = 0  # a column by itself: the only blocks that the networks read
CROSSED = 1  # a column within a group, which the networks find for themselves
TIME = 2  # the date of sale: the networks learn what it leaves, and it is added back to their prices
MONOTONE = 3  # has a declared effect: fitted so that others do not take its credit, but left for the trees to add

# Each number gets two curves of so many knots: the coarse one keeps the fine one smooth where sales are few. Within a
# group there are fewer sales to bend them.
KNOTS, KNOTS_IN_A_GROUP = (5, 33), (2, 7)
OUTER_KNOT = 0.002  # the share of sales beyond either end of a curve, so that one mistyped number sets no knot
LARGEST_LOG_PRICE = 40  # keeps the price of an absurd vector finite

# What is learned of one token. They lie together, so that pricing reads one cache line for it.
TOKEN = np.dtype([("weight", np.float32), ("variance", np.float32), ("embedding", np.int32)])


class FittedEstimate(NamedTuple):
    blocks: Array  # (blocks,) of BLOCK
    knots: Array  # (blocks, knots)
    prior_variances: Array  # (blocks,) of the weight of a token never seen
    tokens: Array  # (slots,) as in a TokenTable
    learned: Array  # (slots,) of TOKEN
    embeddings: Array  # these three are as in Networks
    biases: Array
    output_weights: Array
    ridge_intercept: Array  # () as is the next
    network_intercept: Array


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
    def of(cls, terms: tuple[Key, ...], context: Context) -> Self:
        """A term that ends in a category is a level for each group. Any other is its last column within the rest."""
        columns = context.columns
        last_columns = list(dict.fromkeys(term[-1] for term in terms))
        texts = [name for name in last_columns if columns[name].type == "text"]
        numbers = [name for name in last_columns if columns[name].type not in ("text", "category")]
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
                source = sum(columns[earlier].size or 1 for earlier in numbers[: numbers.index(name)])
                curves = [(CURVE, size) for size in (KNOTS_IN_A_GROUP if key else KNOTS)]
                shapes = [(VECTOR, column.size or 1)] if column.type == "vector" else curves
            role = TIME if name == context.date else CROSSED if len(term) > 1 else MAIN
            role = MONOTONE if any(columns[part].effect for part in term) else role
            blocks += [(kind, keys.index(key), source, size, role) for kind, size in shapes]
            term_of += [terms.index(term)] * len(shapes)
        read = tuple(columns[name] for name in numbers)
        return cls(tuple(keys), tuple(numbers), tuple(texts), tuple(blocks), tuple(term_of), read, context.date)

    def inputs(self, context: Context) -> Inputs:
        items, sources = context.items, []
        for name in self.numbers:
            values = context.number(name)
            sources += list(values.T) if values.ndim == 2 else [values]
        numbers = np.array(sources, np.float64).reshape(len(sources), len(items))
        texts = encode_texts([text for name in self.texts for text in items[name].tolist()])
        return Inputs(hashes_by_key(items, self.keys), numbers, texts)


class _Tokenised(NamedTuple):
    blocks: Array
    knots: Array
    design: Design


def fit_estimate(layout: Layout, history: History) -> FittedEstimate:
    blocks, knots, design = history.context.items.derived(_tokenise, layout)  # every fold shares it
    ridge = fit_ridge(design, history.log_prices)

    kinds, roles = blocks["kind"][design.blocks], blocks["role"][design.blocks]
    targets = history.log_prices - fitted_values(design, ridge.weights * np.isin(roles, (TIME, MONOTONE)))
    is_repeated = np.bincount(design.columns) > 1  # a word met once would only be learned by heart
    is_read = (roles == MAIN) & (ridge.weights != 0) & (is_repeated | (kinds == LEVEL))
    embedding_of = np.where(is_read, np.cumsum(is_read) - 1, -1).astype(np.int32)
    networks = fit_networks(design, embedding_of, np.array(layout.term_of), targets, ridge.noise)

    kept = np.flatnonzero(ridge.weights)
    table = token_table(design.tokens[kept], 2 << len(kept).bit_length())  # at most half full
    filled, learned = table.tokens != 0, np.array([(0, 0, -1)], TOKEN).repeat(len(table.tokens))
    for field, values in (("weight", ridge.weights), ("variance", ridge.variances), ("embedding", embedding_of)):
        learned[field][filled] = values[kept[table.columns[filled]]]
    return FittedEstimate(
        blocks=blocks,
        knots=knots,
        prior_variances=ridge.prior_variances,
        tokens=table.tokens,
        learned=learned,
        embeddings=networks.embeddings,
        biases=networks.biases,
        output_weights=networks.output_weights,
        ridge_intercept=np.array(ridge.intercept),
        network_intercept=np.array(networks.intercept),
    )


def _tokenise(items: Items, layout: Layout) -> _Tokenised:
    """A curve's knots are quantiles of its number. A vector has one, its typical length, by which it is divided."""
    context = Context.of(items, dict(zip(layout.numbers, layout.columns, strict=True)), layout.date)
    inputs, blocks = layout.inputs(context), np.array(list(layout.blocks), BLOCK)
    knots = np.zeros((len(blocks), max(KNOTS)))
    for block, own in zip(blocks, knots, strict=True):
        values = inputs.numbers[block["source"] : block["source"] + block["size"]]
        if block["kind"] == VECTOR:
            lengths = np.linalg.norm(values, axis=0)
            own[0] = np.median(lengths[lengths > 0]) if (lengths > 0).any() else 1.0
        elif block["kind"] == CURVE:
            present, shares = values[0][~np.isnan(values[0])], np.linspace(OUTER_KNOT, 1 - OUTER_KNOT, block["size"])
            found = np.unique(np.quantile(present, shares, method="nearest")) if len(present) else np.zeros(1)
            found = found if len(found) > 1 else np.r_[found, found + max(1.0, abs(found[0]))]
            own[: len(found)], block["size"] = found, len(found)
    return _Tokenised(blocks, knots, design_matrix(blocks, knots, inputs))


@compiled
def estimate(fitted: FittedEstimate, inputs: Inputs) -> Array:
    """(OUTPUTS, items). The ridge and the networks share one pass over each item's tokens."""
    blocks, knots, prior_variances, table, learned, embeddings, biases, output_weights = fitted[:8]
    outputs = np.empty((OUTPUTS, inputs.hashes.shape[1]))
    (tokens, values), hidden = token_buffers(blocks), biases.copy()
    for item in range(inputs.hashes.shape[1]):
        ridge, network_start = fitted.ridge_intercept.item(), fitted.network_intercept.item()
        variance = text_effect = 0.0
        for block in range(len(blocks)):
            if blocks[block]["role"] == MONOTONE:
                continue
            effect = 0.0
            for at in range(block_tokens(blocks, knots, block, inputs, item, tokens, values)):
                slot, value = slot_of(table, tokens[at]), np.float32(values[at])
                token = learned[slot]
                effect += value * token["weight"]
                variance += value * value * (token["variance"] if table[slot] else prior_variances[block])
                if token["embedding"] >= 0:
                    embedding = np.uint32(token["embedding"])
                    for network in range(len(hidden)):
                        for unit in range(hidden.shape[1]):
                            hidden[network, unit] += value * embeddings[embedding, network, unit]
            ridge += effect
            network_start += effect * (blocks[block]["role"] == TIME)
            text_effect += effect * (WORDS <= blocks[block]["kind"] <= LETTERS)
        outputs[0, item] = ridge
        outputs[STANDARD_ERROR, item], outputs[TEXT_EFFECT, item] = np.sqrt(variance), text_effect
        for network in range(len(hidden)):
            outputs[1 + network, item] = network_start
            for unit in range(hidden.shape[1]):
                outputs[1 + network, item] += output_weights[network, unit] * max(hidden[network, unit], 0)
                hidden[network, unit] = biases[network, unit]
        for output in range(PRICE_OUTPUTS):
            outputs[output, item] = np.exp(min(max(outputs[output, item], -LARGEST_LOG_PRICE), LARGEST_LOG_PRICE))
    return outputs

"""A fitted estimate, and the prices that it gives."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.estimate.layout import ADDED, MONOTONE
from features.estimate.networks import OPTIMISERS
from features.estimate.order import PLACEHOLDER, curve_effect
from features.estimate.tokens import LETTERS, WORDS, Inputs, block_tokens, slot_of, token_buffers
from features.items import Array

# The outputs, in order: the ridge's price, each network's price, the ridge's standard error, and its part due to text.
# They are for a typical value of each column that keeps its order. The log effect of each such column follows them.
PRICE_OUTPUTS = 1 + len(OPTIMISERS)
STANDARD_ERROR, TEXT_EFFECT = PRICE_OUTPUTS, PRICE_OUTPUTS + 1
OUTPUTS = PRICE_OUTPUTS + 2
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
    curves: Array  # (curves,) of ORDERED
    curve_knots: Array  # (curves, knots)
    curve_groups: Array  # (groups,) hashes, a section for each curve
    curve_rows: Array  # (groups, AT_KNOTS + knots)


@compiled
def estimate(fitted: FittedEstimate, inputs: Inputs) -> Array:
    """(OUTPUTS + curves, items). The ridge and the networks share one pass over each item's tokens."""
    blocks, knots, prior_variances, table, learned, embeddings, biases, output_weights = fitted[:8]
    outputs = np.empty((OUTPUTS + len(fitted.curves), inputs.hashes.shape[1]))
    (tokens, values), hidden = token_buffers(blocks), biases.copy()
    for item in range(inputs.hashes.shape[1]):
        ridge, network_start = fitted.ridge_intercept.item(), fitted.network_intercept.item()
        variance = text_effect = 0.0
        for at, curve in enumerate(fitted.curves):
            group, number = inputs.hashes[curve["key"], item], inputs.numbers[curve["source"], item]
            typical, outputs[OUTPUTS + at, item] = curve_effect(
                curve, fitted.curve_knots[at], fitted.curve_groups, fitted.curve_rows, group, number
            )
            if number < PLACEHOLDER:
                outputs[OUTPUTS + at, item] += curve["placeholder_effect"]
                variance += curve["placeholder_variance"]
            ridge, network_start = ridge + typical, network_start + typical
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
            network_start += effect * (blocks[block]["role"] == ADDED)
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

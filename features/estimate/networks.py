"""Two neural networks with one hidden ReLU layer, over the same tokens as the ridge.

The ridge can only add effects up; these find what depends on several columns at once. Each is fitted by stochastic
gradient descent with Adagrad, on a Huber loss, and with column dropout.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled_fastmath
from features.estimate.tokens import Design
from features.items import Array


class Adagrad(NamedTuple):
    rate: float
    initial_sum: float  # of squared gradients; a high one keeps a rare token from learning its few sales by heart


# Markets differ in how much shrinking rare tokens need, so one network has little and one much. The blend weighs them.
OPTIMISERS = (Adagrad(0.2, 3.0), Adagrad(0.5, 200.0))
HIDDEN_UNITS = 16  # 32 were no better
EPOCHS = 16  # for a market of middling size; the next two bound the steps for a small one and the time for a large one
FEWEST_STEPS, MOST_STEPS = 20_000, 600_000
FEWEST_EPOCHS, MOST_EPOCHS = 2, 64  # every sale is seen again, and a tiny market is not learned by heart
OUTPUT_RATE, BIAS_RATE = 0.02, 0.002  # low, since every step moves these, while a token moves only with its own sales
HUBER_DELTA = 0.1  # in standard deviations of log price: so small that the networks aim at the median
NOISE_EXPONENT = 0.75  # a sale's weight falls with its price band's noise; at 1, quiet bands would drown the rest
INITIAL_SPREAD = 0.02  # of the first weights: enough to tell the units apart, and small beside what they learn
FEWEST_FOR_SPREAD = 3  # sales; a rarer token starts at zero, as it gets too few steps to unlearn a random start
COLUMN_DROPOUT = 0.1  # the share of steps that lose a quarter of the columns, so that a missing one is no surprise
SEED = 0x2E7  # fixed, so that the estimate depends on the sales alone
_MASK_BITS = 62


class Networks(NamedTuple):
    embeddings: Array  # (tokens read, networks, units)
    biases: Array  # (networks, units)
    output_weights: Array  # (networks, units)
    intercept: float


class _Examples(NamedTuple):
    """The columns of the design that the networks read, in compressed sparse rows."""

    ends: Array  # (items + 1,)
    tokens: Array  # (entries,) positions in the embeddings
    values: Array  # (entries,)
    term_bits: Array  # (tokens read,) a bit for the term that each belongs to
    targets: Array  # (items,) standardised
    noise: Array  # (items,)


def fit_networks(design: Design, embedding_of: Array, term_of: Array, targets: Array, noise: Array) -> Networks:
    """Items whose target is NaN take no part.

    `embedding_of` (columns,) gives each column of the design its embedding or -1, and `term_of` (blocks,) each block's
    term. `targets` and `noise` are (items,); the noise is relative to the usual.
    """
    rng = np.random.default_rng(SEED)
    rows = np.flatnonzero(~np.isnan(targets))
    low, median, high = np.quantile(targets[rows], [0.05, 0.5, 0.95])
    deviation = max((high - low) / 3.3, 1e-6)  # a normal's central 90% is 3.3 deviations wide
    steps = max(
        min(EPOCHS * len(rows), MOST_STEPS), min(FEWEST_STEPS, MOST_EPOCHS * len(rows)), FEWEST_EPOCHS * len(rows)
    )
    is_read, tokens = embedding_of >= 0, embedding_of[design.columns]
    is_common = np.bincount(design.columns, minlength=len(embedding_of))[is_read] >= FEWEST_FOR_SPREAD
    examples = _Examples(
        ends=np.r_[0, np.cumsum(np.add.reduceat(tokens >= 0, design.ends[:-1], dtype=np.int64))],
        tokens=tokens[tokens >= 0].astype(np.uint32),
        values=design.values[tokens >= 0],
        term_bits=1 << (term_of[design.blocks[is_read]] % _MASK_BITS),
        targets=(targets - median) / deviation,
        noise=noise**NOISE_EXPONENT,
    )

    embeddings, biases, output_weights = [], [], []
    for optimiser in OPTIMISERS:
        order = np.concatenate([rng.permutation(rows) for _ in range(-(-steps // len(rows)))])[-steps:]
        quarters = np.bitwise_and(*rng.integers(1 << _MASK_BITS, size=(2, steps)))
        dropped = quarters * (rng.random(steps) < COLUMN_DROPOUT)
        inner = INITIAL_SPREAD * rng.standard_normal((len(is_common), HIDDEN_UNITS), np.float32) * is_common[:, None]
        bias = INITIAL_SPREAD * rng.standard_normal(HIDDEN_UNITS, np.float32)
        outer = np.resize(np.array([1, -1], np.float32), HIDDEN_UNITS) / np.float32(np.sqrt(HIDDEN_UNITS))
        was_trained = _descend(examples, order, dropped, optimiser, inner, bias, outer)
        embeddings.append(inner * was_trained[:, None])
        biases.append(bias)
        output_weights.append(outer * np.float32(deviation))
    return Networks(np.stack(embeddings, axis=1), np.array(biases), np.array(output_weights), float(median))


@compiled_fastmath
def _descend(
    examples: _Examples, order: Array, dropped: Array, optimiser: Adagrad,
    embeddings: Array, biases: Array, output_weights: Array,
) -> Array:  # fmt: skip
    """Fit one network in place, and return a mask of the tokens that it met.

    `order` (steps,) is the item of each step, and `dropped` (steps,) the bits of the terms that the step leaves out.
    """
    ends, tokens, values, term_bits, targets, noise = examples
    rate, initial_sum = np.float32(optimiser.rate), np.float32(optimiser.initial_sum)
    units = len(biases)  # a length known when compiling would be unrolled instead of vectorised
    squares, output_squares = np.zeros(len(embeddings), np.float32), np.ones(units, np.float32)
    hidden, gradients = np.empty(units, np.float32), np.empty(units, np.float32)
    kept = np.empty(np.diff(ends).max() + 1, np.uint64)
    for step in range(len(order)):
        item, count = order[step], 0
        decay = np.float32(min(1.0, 2.02 - 2 * step / len(order)))  # the rates fall to 2% over the second half
        for entry in range(ends[item], ends[item + 1]):
            kept[count] = entry
            count += not (dropped[step] and dropped[step] & term_bits[tokens[entry]])

        for unit in range(units):
            hidden[unit] = biases[unit]
        for at in range(count):
            token, value = tokens[kept[at]], values[kept[at]]
            for unit in range(units):
                hidden[unit] += value * embeddings[token, unit]
        output = square = np.float32(0)
        for unit in range(units):
            output += output_weights[unit] * max(hidden[unit], np.float32(0))

        error = np.float32(min(max((output - targets[item]) / (HUBER_DELTA * noise[item]), -1.0), 1.0) / noise[item])
        for unit in range(units):
            gradients[unit] = error * output_weights[unit] * np.float32(hidden[unit] > 0)
            square += gradients[unit] * gradients[unit]
            gradient = error * max(hidden[unit], np.float32(0))
            output_squares[unit] += gradient * gradient
            output_weights[unit] -= decay * np.float32(OUTPUT_RATE) * gradient / np.sqrt(output_squares[unit])
            biases[unit] -= decay * np.float32(BIAS_RATE) * gradients[unit]
        for at in range(count):
            token, value = tokens[kept[at]], values[kept[at]]
            squares[token] += square * value * value
            step_size = decay * rate * value / np.sqrt(squares[token] + initial_sum)
            for unit in range(units):
                embeddings[token, unit] -= step_size * gradients[unit]
    return squares > 0

"""Small neural networks over the same tokens as the regression. They find what depends on several columns at once."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled_loosely
from features.estimate.tokens import Design
from features.items import Array

# Adagrad's rate and starting sum for each network. A high sum keeps a rare token from learning its few sales by heart:
# markets differ in how much of that they need, so one network is bold and one cautious, and the blend weighs them.
TEMPERS = ((0.2, 3.0), (0.5, 200.0))
UNITS = 16  # hidden in each; 32 were no better
PASSES, FEWEST_STEPS, MOST_STEPS = 16, 20_000, 600_000  # a small market takes more passes, and a large one fewer
OUTPUT_RATE, BIAS_RATE = 0.02, 0.002
KNEE = 0.1  # of the Huber loss, in standard deviations of log price
HEED = 0.75  # the power of its price band's noise by which a sale's weight falls
SPREAD = 0.02  # of the first weights
FORGETFUL = 0.1  # the share of steps that see only some columns, so that a missing one is no surprise


class Networks(NamedTuple):
    """Each array has a line of UNITS for each network."""

    embeddings: Array  # for each token that they read
    biases: Array
    outputs: Array
    mean: float


def train(design: Design, readers: Array, sources: Array, targets: Array, spreads: Array) -> Networks:
    """`readers` gives each column of the design its row of embeddings or -1, and `sources` its block's column."""
    rng = np.random.default_rng(0x2E7)
    rows = np.flatnonzero(~np.isnan(targets))
    low, mean, high = np.quantile(targets[rows], [0.05, 0.5, 0.95])
    scale = max((high - low) / 3.3, 1e-6)
    steps = max(min(PASSES * len(rows), MOST_STEPS), min(FEWEST_STEPS, 4 * PASSES * len(rows)), 2 * len(rows))
    read, tokens = readers >= 0, readers[design.columns]
    common = np.bincount(design.columns, minlength=len(readers))[read] >= 3  # noise would stay in a rare token's row
    ends = np.r_[0, np.cumsum(np.add.reduceat(tokens >= 0, design.ends[:-1], dtype=np.int64))]
    sparse = (ends, tokens[tokens >= 0].astype(np.uint32), design.values[tokens >= 0])
    bits = 1 << (sources[design.blocks[read]] % 62)

    def one(rate: float, caution: float) -> tuple[Array, Array, Array]:
        order = np.concatenate([rng.permutation(rows) for _ in range(-(-steps // len(rows)))])[-steps:]
        forgotten = np.bitwise_and(*rng.integers(1 << 62, size=(2, steps))) * (rng.random(steps) < FORGETFUL)
        embeddings = SPREAD * rng.standard_normal((len(common), UNITS), np.float32) * common[:, None]
        biases = SPREAD * rng.standard_normal(UNITS, np.float32)
        outputs = np.resize(np.array([1, -1], np.float32), UNITS) / np.float32(np.sqrt(UNITS))
        lessons = ((targets - mean) / scale, spreads**HEED, order, forgotten)
        met = _descend(*sparse, bits, *lessons, rate, caution, embeddings, biases, outputs)
        return embeddings * met[:, None], biases, outputs * np.float32(scale)

    embeddings, biases, outputs = zip(*(one(*temper) for temper in TEMPERS), strict=True)
    return Networks(np.stack(embeddings, axis=1), np.array(biases), np.array(outputs), float(mean))


@compiled_loosely
def _descend(
    ends: Array, tokens: Array, values: Array, bits: Array, targets: Array, spreads: Array, order: Array,
    forgotten: Array, rate: float, caution: float, embeddings: Array, biases: Array, outputs: Array,
) -> Array:  # fmt: skip
    """Stochastic gradient descent, in place. Gives a mask of the tokens that it met."""
    units = len(biases)  # a length known when compiling would be unrolled instead of vectorised
    squares, output_squares = np.zeros(len(embeddings), np.float32), np.ones(units, np.float32)
    hidden, slopes = np.empty(units, np.float32), np.empty(units, np.float32)
    seen = np.empty(np.diff(ends).max() + 1, np.uint64)
    for step in range(len(order)):
        row, count, pace = order[step], 0, np.float32(min(1.0, 2.02 - 2 * step / len(order)))
        for cell in range(ends[row], ends[row + 1]):
            seen[count] = cell
            count += not (forgotten[step] and forgotten[step] & bits[tokens[cell]])
        for unit in range(units):
            hidden[unit] = biases[unit]
        for at in range(count):
            token, value = tokens[seen[at]], values[seen[at]]
            for unit in range(units):
                hidden[unit] += value * embeddings[token, unit]
        output = square = np.float32(0)
        for unit in range(units):
            output += outputs[unit] * max(hidden[unit], np.float32(0))
        error = np.float32(min(max((output - targets[row]) / (KNEE * spreads[row]), -1.0), 1.0) / spreads[row])
        for unit in range(units):
            slopes[unit] = error * outputs[unit] * np.float32(hidden[unit] > 0)
            square += slopes[unit] * slopes[unit]
            slope = error * max(hidden[unit], np.float32(0))
            output_squares[unit] += slope * slope
            outputs[unit] -= pace * np.float32(OUTPUT_RATE) * slope / np.sqrt(output_squares[unit])
            biases[unit] -= pace * np.float32(BIAS_RATE) * slopes[unit]
        for at in range(count):
            token, value = tokens[seen[at]], values[seen[at]]
            squares[token] += square * value * value
            stride = pace * np.float32(rate) * value / np.sqrt(squares[token] + np.float32(caution))
            for unit in range(units):
                embeddings[token, unit] -= stride * slopes[unit]
    return squares > 0

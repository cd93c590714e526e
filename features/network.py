"""A small neural network over the same tokens as the regression. It finds what depends on several columns at once."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled_loosely
from features.items import Array
from features.terms import Design

MEMBERS, UNITS = 2, 16  # networks that are trained side by side, and the hidden units of each
WIDTH = MEMBERS * UNITS
PASSES = 16
FEWEST_STEPS, MOST_STEPS = 20_000, 600_000  # a small market takes more passes, and a large one fewer
# Adagrad's rate and starting sum for each member. A high sum keeps a rare token from learning its few sales by heart:
# markets differ in how much of that they need, so one member is bold and one cautious, and the blend weighs them.
TEMPERS = np.array([[0.2, 3.0], [0.5, 200.0]], np.float32)
OUTPUT_RATE, BIAS_RATE = 0.02, 0.002
KNEE = 0.1  # of the Huber loss, in standard deviations of log price
HEED = 0.75  # the power of its price band's noise by which a sale's weight falls
SPREAD = 0.02  # of the first weights
FORGETFUL = 0.1  # the share of steps that see only some columns, so that a missing one is no surprise


class Network(NamedTuple):
    embeddings: Array  # a row for each token that it reads
    biases: Array
    outputs: Array
    mean: float


def train(design: Design, readers: Array, sources: Array, targets: Array, spreads: Array) -> Network:
    """`readers` gives each column of the design its row of embeddings or -1, and `sources` its block's column."""
    rng = np.random.default_rng(0x2E7)
    rows = np.flatnonzero(~np.isnan(targets))
    low, mean, high = np.quantile(targets[rows], [0.05, 0.5, 0.95])
    scale = max((high - low) / 3.3, 1e-6)
    steps = max(min(PASSES * len(rows), MOST_STEPS), min(FEWEST_STEPS, 4 * PASSES * len(rows)), 2 * len(rows))
    order = np.concatenate([rng.permutation(rows) for _ in range(-(-steps // len(rows)))])[-steps:]
    forgotten = rng.integers(1 << 62, size=steps) & rng.integers(1 << 62, size=steps) * (rng.random(steps) < FORGETFUL)
    read = readers >= 0
    common = np.bincount(design.columns, minlength=len(readers))[read] >= 3  # noise would stay in a rare token's row
    embeddings = np.zeros((read.sum(), WIDTH), np.float32)
    embeddings[common] = SPREAD * rng.standard_normal((common.sum(), WIDTH), np.float32)
    biases = SPREAD * rng.standard_normal(WIDTH, np.float32)
    outputs = np.resize(np.array([1, -1], np.float32), WIDTH) / np.float32(np.sqrt(UNITS))
    bits = 1 << (sources[design.blocks] % 62)
    learned = _descend(
        design,
        readers,
        bits,
        (targets - mean) / scale,
        spreads**HEED,
        order,
        forgotten,
        TEMPERS,
        embeddings,
        biases,
        outputs,
    )
    return Network(embeddings * learned[:, None], biases, outputs * np.float32(scale), float(mean))


@compiled_loosely
def _descend(
    design: Design, readers: Array, bits: Array, targets: Array, spreads: Array, order: Array, forgotten: Array,
    tempers: Array, embeddings: Array, biases: Array, outputs: Array,
) -> Array:  # fmt: skip
    """Stochastic gradient descent, in place. Gives a mask of the tokens that it met."""
    squares, output_squares = np.zeros((len(embeddings), MEMBERS), np.float32), np.ones(WIDTH, np.float32)
    hidden, slopes, errors = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    longest = np.diff(design.ends).max()
    tokens, values = np.empty(longest, np.uint32), np.empty(longest, np.float32)
    for step in range(len(order)):
        row, count, pace = order[step], 0, np.float32(min(1.0, 2.02 - 2 * step / len(order)))
        for cell in range(design.ends[row], design.ends[row + 1]):
            column = design.columns[cell]
            tokens[count], values[count] = readers[column], design.values[cell]
            count += readers[column] >= 0 and not (forgotten[step] and forgotten[step] & bits[column])
        for unit in range(WIDTH):
            hidden[unit] = biases[unit]
        for at in range(count):
            for unit in range(WIDTH):
                hidden[unit] += values[at] * embeddings[tokens[at], unit]
        for first in range(0, WIDTH, UNITS):
            output = np.float32(0)
            for unit in range(first, first + UNITS):
                output += outputs[unit] * max(hidden[unit], np.float32(0))
            errors[first : first + UNITS] = (
                min(max((output - targets[row]) / (KNEE * spreads[row]), -1.0), 1.0) / spreads[row]
            )
        for unit in range(WIDTH):
            slopes[unit] = errors[unit] * outputs[unit] * np.float32(hidden[unit] > 0)
            slope = errors[unit] * max(hidden[unit], np.float32(0))
            output_squares[unit] += slope * slope
            outputs[unit] -= pace * np.float32(OUTPUT_RATE) * slope / np.sqrt(output_squares[unit])
            biases[unit] -= pace * np.float32(BIAS_RATE) * slopes[unit]
        for member in range(MEMBERS):
            square, first = np.float32(0), member * UNITS
            for unit in range(UNITS):
                square += slopes[first + unit] * slopes[first + unit]
            for at in range(count):
                token = tokens[at]
                squares[token, member] += square * values[at] * values[at]
                rate = pace * tempers[member, 0] * values[at] / np.sqrt(squares[token, member] + tempers[member, 1])
                for unit in range(UNITS):
                    embeddings[token, first + unit] -= rate * slopes[first + unit]
    return np.asarray(squares.sum(axis=1) > 0)

"""A small neural network over the same tokens as the regression. It finds what depends on several columns at once."""

import os
from typing import NamedTuple

import numpy as np

from features.compiled import compiled_loosely
from features.items import Array
from features.terms import Design
X=lambda k,d: type(d)(os.environ.get("X_"+k,d))

MEMBERS, UNITS = X("MEM",2), X("UNITS",16)  # networks that are averaged, and the hidden units of each
WIDTH = MEMBERS * UNITS
PASSES = X("PASSES",8)
FEWEST_STEPS, MOST_STEPS = 20_000, X("NSTEPS",400_000)  # a small market takes more passes, and a large one fewer
RATE, CAUTION = X("NLR",0.3), X("CAUTION",3.0)  # Adagrad's; CAUTION keeps a rare token from learning its one sale by heart
OUTPUT_RATE, BIAS_RATE = 0.02, 0.002
KNEE = 0.1  # of the Huber loss, in standard deviations of log price
SPREAD = 0.02  # of the first weights
FORGETFUL = X("FORGET",0.1)  # the share of steps that see only some columns, so that a missing one is no surprise


class Network(NamedTuple):
    embeddings: Array  # a row for each token that it reads
    biases: Array
    outputs: Array
    mean: float


def train(design: Design, readers: Array, sources: Array, targets: Array) -> Network:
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
    learned = _descend(design, readers, bits, (targets - mean) / scale, order, forgotten, embeddings, biases, outputs)
    return Network(embeddings * learned[:, None], biases, outputs * np.float32(scale / MEMBERS), float(mean))


@compiled_loosely
def _descend(
    design: Design, readers: Array, bits: Array, targets: Array, order: Array, forgotten: Array,
    embeddings: Array, biases: Array, outputs: Array,
) -> Array:  # fmt: skip
    """Stochastic gradient descent, in place. Gives a mask of the tokens that it met."""
    squares, output_squares = np.zeros(len(embeddings), np.float32), np.ones(WIDTH, np.float32)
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
            errors[first : first + UNITS] = min(max((output - targets[row]) / KNEE, -1.0), 1.0)
        square = np.float32(0)
        for unit in range(WIDTH):
            slopes[unit] = errors[unit] * outputs[unit] * np.float32(hidden[unit] > 0)
            square += slopes[unit] * slopes[unit] * np.float32(1 / MEMBERS)
            slope = errors[unit] * max(hidden[unit], np.float32(0))
            output_squares[unit] += slope * slope
            outputs[unit] -= pace * np.float32(OUTPUT_RATE) * slope / np.sqrt(output_squares[unit])
            biases[unit] -= pace * np.float32(BIAS_RATE) * slopes[unit]
        for at in range(count):
            token = tokens[at]
            squares[token] += square * values[at] * values[at]
            rate = pace * np.float32(RATE) * values[at] / np.sqrt(squares[token] + np.float32(CAUTION))
            for unit in range(WIDTH):
                embeddings[token, unit] -= rate * slopes[unit]
    return squares > 0

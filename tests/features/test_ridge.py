"""The ridge against the same method written with dense matrices, exact solves and exact traces."""

import numpy as np
import pytest

from features.estimate import ridge
from features.estimate.tokens import Design

SALES, LABELS = 390, (30, 60)  # too few sales for a second price band


def market(seed):
    """Two label columns, one of which matters much and the other little."""
    rng = np.random.default_rng(seed)
    blocks = np.repeat([0, 1], LABELS)
    columns = np.c_[rng.integers(LABELS[0], size=SALES), LABELS[0] + rng.integers(LABELS[1], size=SALES)]
    dense = np.zeros((SALES, len(blocks)))
    np.put_along_axis(dense, columns, 1.0, axis=1)
    design = Design(
        ends=2 * np.arange(SALES + 1),
        columns=columns.ravel().astype(np.uint32),
        values=np.ones(2 * SALES, np.float32),
        tokens=np.arange(len(blocks)),
        blocks=blocks.astype(np.int16),
    )
    return design, dense, 5 + dense @ rng.normal(0, np.where(blocks == 0, 0.8, 0.1)) + rng.normal(0, 0.1, SALES)


def dense_ridge(dense, blocks, targets):
    centred, sample_weight, penalties = targets - np.median(targets), np.ones(len(targets)), np.ones(2)
    for _ in range(ridge.ROUNDS):
        data = dense.T @ (sample_weight[:, None] * dense)
        inverse = np.linalg.inv(data + np.diag(penalties[blocks]))
        weights = inverse @ dense.T @ (sample_weight * centred)
        errors, determined = centred - dense @ weights, np.bincount(blocks, np.diag(inverse @ data))
        noise = sample_weight @ errors**2 / (len(targets) - determined.sum())
        prior_variances = noise / penalties
        penalties = np.clip(noise * determined / np.bincount(blocks, weights**2), penalties / 5, penalties * 5)
        sample_weight = 1 / (ridge.DEGREES_OF_FREEDOM + errors**2 / noise)
        sample_weight /= sample_weight.mean()
    return np.median(targets) + dense @ weights, prior_variances


@pytest.mark.parametrize("seed", range(3))
def test_conjugate_gradients_solve_the_normal_equations(seed):
    design, dense, targets = market(seed)
    rng, rows = np.random.default_rng(seed), np.arange(0, SALES, 2)
    sample_weight, penalties = rng.uniform(0.2, 2, len(rows)), rng.uniform(0.1, 5, dense.shape[1])
    equations = ridge.NormalEquations(design, rows, sample_weight, penalties)
    found = equations.solve(equations.right_side(sample_weight * targets[rows]), np.zeros(len(penalties)), steps=200)
    weighted = dense[rows].T * sample_weight
    wanted = np.linalg.solve(weighted @ dense[rows] + np.diag(penalties), weighted @ targets[rows])
    np.testing.assert_allclose(found, wanted, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_and_its_penalties_agree_with_exact_algebra(seed):
    design, dense, targets = market(seed)
    found, (fitted, prior_variances) = (
        ridge.fit_ridge(design, targets, np.ones(len(targets))),
        dense_ridge(dense, design.blocks, targets),
    )
    np.testing.assert_allclose(found.intercept + dense @ found.weights, fitted, atol=0.02)
    np.testing.assert_allclose(np.log(found.prior_variances / prior_variances), 0, atol=0.6)  # one probe is rough


def test_a_junk_price_and_a_hidden_one_take_almost_no_part():
    design, dense, targets = market(0)
    junk, hidden = (np.r_[first, targets[1:]] for first in (targets[0] + np.log(1000), np.nan))
    with_junk, without = (
        fit.intercept + dense @ fit.weights
        for fit in (ridge.fit_ridge(design, y, np.ones(len(y))) for y in (junk, hidden))
    )
    np.testing.assert_allclose(with_junk, without, atol=0.02)

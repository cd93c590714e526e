import numpy as np
import pytest
from scipy import stats

from pricing.scores import runs, variance_of_mean

VALUES = np.random.default_rng(0).normal(size=60)


def test_with_a_cluster_for_each_value_the_variance_is_the_usual_one():
    assert variance_of_mean(VALUES, np.arange(60)) == pytest.approx(stats.sem(VALUES) ** 2)


def test_with_equal_clusters_the_variance_is_that_of_their_means():
    assert variance_of_mean(VALUES, runs(60, 6)) == pytest.approx(stats.sem(VALUES.reshape(6, 10).mean(axis=1)) ** 2)

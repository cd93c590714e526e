import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, before NumPy loads

import pytest

from tests.markets import watch_sales, watch_spec

pytest_plugins = ["tests.databases"]


@pytest.fixture(scope="session")
def model():
    from training.learning import learn

    return learn(watch_spec(), watch_sales(1200)).model

import numpy as np
import pytest
from numba.core.errors import NumbaError

from features.compiled import compiled, compiled_inline


def allocate(size):
    return np.zeros(size).sum()


def allocate_inline(size):  # a function of its own, as the cache does not tell options apart
    return np.zeros(size).sum()


def test_numba_still_honours_the_private_option_that_turns_off_reference_counts():
    assert compiled(allocate)(3) == 0
    with pytest.raises(NumbaError):  # without them, no array can be made
        compiled_inline(allocate_inline)(3)

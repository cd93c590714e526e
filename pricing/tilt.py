"""How the width of a range follows a column that keeps its order, without any quantile turning back.

A worn item's price is less certain, so each tail is multiplied by exp(tilt), where the tilt is linear in the column's
effect on the price. That alone could lengthen the upper tail faster than q50 falls. But q50 moves by at least
SURE_SHARE of the effect, so it is enough that a tail never moves faster. Past LONGEST it therefore grows linearly.

Any other change of a tail is made to its untilted length, which does not depend on the column.
"""

import numpy as np

from features.compiled import compiled, compiled_inline
from features.items import Array
from pricing.scores import LOWER, Q10, Q50, Q90, UPPER

SURE_SHARE = 0.9  # of an ordered column's effect in the estimate; the trees add the rest, or more, item by item
LONGEST = 0.4  # of log price
STEEPEST = SURE_SHARE / LONGEST  # tilt, for a unit of effect


@compiled_inline
def tilted(length: float, tilt: float) -> float:
    """A tail's length. The opposite tilt undoes it."""
    if tilt == 0:
        return length
    position = tilt + (np.log(length / LONGEST) if length < LONGEST else length / LONGEST - 1)
    return LONGEST * (np.exp(position) if position < 0 else 1 + position)


@compiled
def tilt_ranges(ranges: Array, tilts: Array) -> Array:
    """Log ranges (items, 3), with `tilts` (items, 2) applied."""
    result = ranges.copy()
    for item in range(len(ranges)):
        median = ranges[item, Q50]
        result[item, Q10] = median - tilted(median - ranges[item, Q10], tilts[item, LOWER])
        result[item, Q90] = median + tilted(ranges[item, Q90] - median, tilts[item, UPPER])
    return result


def untilted_errors(errors: Array, tilts: Array) -> Array:
    """(items,) the errors of log price that items with no tilt would have had."""
    ends = tilt_ranges(np.c_[np.minimum(errors, 0), np.zeros(len(errors)), np.maximum(errors, 0)], -tilts)
    return np.asarray(ends.sum(axis=1))

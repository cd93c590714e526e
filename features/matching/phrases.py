"""What reading a text works with: the phrases that are known, the fields to fill, and the labels found in it."""

from typing import NamedTuple

from features.compiled import compiled_inline
from features.items import Array

WHOLE, PART = 10, 32  # the worth of each letter of a whole label, and of any part of one: less than four letters
SHORTEST_ALONE = 3 * WHOLE  # a label that nothing else in the text supports needs three letters
MOST_CHOICES = 6
USUAL_DENSITY = 0.002  # of a field's values, for each unit: digits that are this common there are a number, not a code

# The columns of `found`, which has a row for each run of words that may be a label of an absent field.
LABEL, MASK, WORTH, IS_NUMBER = range(4)


class Phrases(NamedTuple):
    slots: Array  # a hash table of phrases, as in `TokenTable`
    firsts: Array  # (slots,) where the entries of each start
    entries: Array  # (entries, 3) sorted: a phrase, a label that it may mean, and WHOLE or PART
    is_reliable: Array  # (labels,) in a title
    words: Array  # sorted; of the history's titles and labels
    product: int  # how many of the first fields name it
    quantiles: Array  # (number fields, levels)
    units: Array  # (number fields, some) phrases that may follow such a number; 0 pads
    are_ordered: Array  # (label fields + number fields,) as in `Spec.orders`
    are_reliable: Array  # (number fields,) in a title


class Fields(NamedTuple):
    """Of some items. Reading fills them in."""

    labels: Array  # (label fields, items)
    phrases: Array  # the same shape; set where the given spelling is not a known one
    numbers: Array  # (number fields, items)
    how: Array  # (label fields + number fields, items)
    has_text: Array  # (items,)
    choices: Array  # (items, MOST_CHOICES, product + 1) where text fits several products: their labels, and sales


@compiled_inline
def density(quantiles: Array, value: float) -> float:
    """Of a number field's values about this one, for each unit; 0 well outside them."""
    last = len(quantiles) - 1
    span = quantiles[last] - quantiles[0]
    if not quantiles[0] - span / 4 <= value <= quantiles[last] + span / 2:
        return 0.0
    above = 1
    while above < last and quantiles[above] < value:
        above += 1
    return float(1 / (last * max(quantiles[above] - quantiles[above - 1], span / 100, 1e-9)))

"""How much less is known of a new label than of a missing one, in a column with few labels.

With many labels, training hides whole groups and the trees learn what a new one costs. With few they would only learn
those few by heart. So a new label is priced as a missing one, whose range spans the known labels, and is then widened
as a prediction interval from k values is: their variance times (t / z)² (1 + 1/k), with Student's t for k - 1.
"""

import numpy as np

from features.groups import groups_of
from features.items import Array, Items, Sales
from pricing.market_filter import Z80
from pricing.model import MANY_LABELS, Model
from pricing.scores import LEVELS, Q50, Q90

MOST_LABELS = 62  # with more, enough groups can be hidden to learn from
FEWEST_COUNTED = 3  # of two labels, the interval for a third would be too wide to tell anything
SAMPLE = 500  # sales, on which each label's effect is measured


def has_few_labels(items: Items, name: str) -> bool:
    return int(np.count_nonzero(groups_of(items, (name,)).hashes)) <= MOST_LABELS


def unseen_variances(model: Model, sales: Sales) -> Array:
    """(categories,) as in `Model`. The sales are matched."""
    from scipy.special import stdtrit  # slow to import, and not needed to serve

    variances, items = np.full(len(model.seen.categories), MANY_LABELS), sales.thinned(SAMPLE).items
    medians, every = model.frozen(items).log_ranges[:, Q50], np.ones(len(items), bool)
    for at, name in enumerate(model.seen.categories):
        if has_few_labels(sales.items, name):
            nested = [each for each in model.seen.categories if name in model.spec.lineage(each)]
            effects = medians - model.frozen(items.leaving_out((each, every) for each in nested)).log_ranges[:, Q50]
            hashes, group_of = groups_of(items, (name,))
            means = (np.bincount(group_of, effects) / np.bincount(group_of))[hashes != 0]
            count = max(len(means), FEWEST_COUNTED)
            growth = (stdtrit(count - 1, LEVELS[Q90]) / Z80) ** 2 * (count + 1) / (count - 1)
            variances[at] = (growth - 1) * (means @ means) / max(len(means), 1)
    return variances

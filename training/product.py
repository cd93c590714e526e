"""Which columns name the product, as make, model and trim do. Matching, evidence and comparables go by them."""

import numpy as np

from features.disclosure import held_out_correlation
from features.groups import groups_of
from features.items import Array, Sales
from features.spec import Spec
from ingest.inference import keywords
from ingest.inference.default_features import FEW_LABELS
from pricing.seen import COMMON_TITLE

MOST_COLUMNS = 4  # the matcher tries every combination of them
AGREEMENT = 0.15  # beyond chance, of two sales of one product on a finer label; on a trim it is about 0.35
FEWEST_TRIMS = 40  # labels; fewer are shared by all products, as materials are
SHARED_TITLES = 0.2  # of the sales, for titles to be names of products


def product_columns(spec: Spec, sales: Sales) -> list[str]:
    """Coarsest first: the nested columns that tell most about the price, and those that divide their groups further."""
    names = [n for n in spec.inputs if spec.columns[n].type == "category" and not spec.columns[n].flag]
    groups = {n: groups_of(sales.items, (n,)) for n in names if not (keywords.PERSON(n) or keywords.CUSTOMER(n))}
    sizes = {name: np.count_nonzero(each.hashes) for name, each in groups.items()}
    lines = {name: [each for each in spec.lineage(name) if each in groups] for name in groups}
    varied = [name for name in groups if sizes[name] > FEW_LABELS or len(lines[name]) > 1]
    titles = [name for name in spec.inputs if spec.columns[name].type == "text" and _is_shared(sales, name)]
    if not varied and (titles or not groups):
        return titles[:1]

    def correlation(name: str) -> float:
        rows = np.flatnonzero(sales.items.hashes(name))
        return held_out_correlation(groups[name].of_item[rows], rows, sales.prices)

    scores = {name: correlation(name) for name in groups}
    main = max(varied or groups, key=scores.__getitem__)
    chosen = set(lines[main])
    for name in [name for name in groups if np.mean(sales.items.hashes(name) != 0) > 0.5]:
        is_fine = name in varied and sizes[name] >= sizes[main] / 2
        divides = (
            is_fine
            and sizes[name] >= FEWEST_TRIMS
            and _agreement(groups[main].of_item, groups[name].of_item) > AGREEMENT
        )
        if divides or (is_fine and chosen & {*lines[name]}) or keywords.BRAND(name):
            chosen |= {*lines[name]}
    in_order = sorted(chosen, key=lambda name: (name not in lines[main], len(lines[name]), sizes[name], name))
    return [in_order[0], *in_order[1:][1 - MOST_COLUMNS :]]


def _is_shared(sales: Sales, name: str) -> bool:
    hashes, group_of = groups_of(sales.items, (name,))
    return bool(np.mean((np.bincount(group_of) * (hashes != 0))[group_of] >= COMMON_TITLE) >= SHARED_TITLES)


def _agreement(product: Array, label: Array) -> float:
    """Cohen's kappa of pairs of sales of one product."""
    order = np.lexsort((np.random.default_rng(0).random(len(product)), product))
    are_pairs = np.diff(product[order]) == 0
    by_chance = np.sum((np.bincount(label) / len(label)) ** 2)
    agreeing = np.sum(np.diff(label[order])[are_pairs] == 0) / max(are_pairs.sum(), 1)
    return float((agreeing - by_chance) / max(1 - by_chance, 1e-9))

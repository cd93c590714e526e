"""Which product a text names: the combination of the labels in it that explains most letters and has sold."""

import numpy as np

from features.compiled import compiled_inline
from features.items import Array
from features.matching.labels import ABSENT, FROM_TEXT, IMPLIED, UNKNOWN, Labels, sales_of_set, set_hash
from features.matching.phrases import LABEL, MASK, MOST_CHOICES, SHORTEST_ALONE, WORTH, Fields, Phrases

MOST_FOR_A_FIELD = 9  # labels that are tried
# Beside the worth of the letters: the cost of labels that have never sold together, and of passing over a brand that
# the text has; and the worth of having sold e times as often.
NEVER_TOGETHER, NO_ROOT, BY_SALES = 15, 80, 2.0
LEAST_SHARE = 0.05  # of the sales of all the products that a text fits, for one to be among them
COUNTS, TRIED = -1, -2  # the last rows of `options`; the others have each field's positions in `found`


@compiled_inline
def choose_product(
    known: Labels, phrases: Phrases, fields: Fields, item: int, found: Array, used: int,
    is_whole: bool, is_query: bool, options: Array,
) -> int:  # fmt: skip
    """Fills the fields on which the best combinations agree. Returns the words `used` with those that they explain."""
    combinations = _list_options(known, phrases, fields, item, found, used, is_whole or is_query, options)
    best = best_worth = best_fields = best_mask = total = ties = 0
    best_score = 0.0
    for turn in range(3):  # find the best; count the sales of those as good; and list them
        for combination in range(1, combinations):
            worth, sales, chosen, mask = _tried(
                known, phrases, fields, item, found, options, combination, is_whole, is_query
            )
            score = worth + BY_SALES * np.log(sales + 0.5)
            if turn == 0 and worth > 0 and score > best_score:
                best, best_score, best_worth, best_fields, best_mask = combination, score, worth, chosen, mask
            is_as_good = best > 0 and worth == best_worth and chosen == best_fields
            total += sales * (turn == 1 and is_as_good)
            if turn == 2 and (combination == best or (is_as_good and sales >= max(LEAST_SHARE * total, 1))):
                ties = _listed(fields.choices, item, ties, options[TRIED], max(sales, 1))
    is_named = False
    for field in range(phrases.product if ties else 0):
        is_named |= fields.labels[field, item] != ABSENT and fields.how[field, item] < FROM_TEXT
        is_agreed = best_fields >> field & 1
        for choice in range(ties):
            is_agreed &= fields.choices[item, choice, field] == fields.choices[item, 0, field]
        if is_agreed:
            fields.labels[field, item], fields.how[field, item] = fields.choices[item, 0, field], FROM_TEXT
    # Beside a field that names the product, the text is only a hint.
    for choice in range(0 if ties == 1 or is_named else ties, MOST_CHOICES if ties else 0):
        fields.choices[item, choice, -1] = 0
    return used | best_mask if ties == 1 or is_whole else used


@compiled_inline
def _list_options(
    known: Labels,
    phrases: Phrases,
    fields: Fields,
    item: int,
    found: Array,
    used: int,
    is_trusted: bool,
    options: Array,
) -> int:
    """Returns the number of combinations, with no label as one more option for each field."""
    combinations = 1
    for field in range(phrases.product):
        count, own, is_open = 0, options[field], True
        for ancestor in known.ancestors[field]:  # under a parent that is new, a known label is another product's
            is_open &= ancestor < 0 or fields.labels[ancestor, item] != UNKNOWN
        for at in range(len(found) if is_open else 0):
            label = found[at, LABEL]
            if known.field[label] != field or found[at, MASK] & used or not (is_trusted or phrases.is_reliable[label]):
                continue
            slot = min(count, MOST_FOR_A_FIELD - 1)
            for other in range(count if count == MOST_FOR_A_FIELD else 0):  # the one of least worth makes room
                if found[own[other], WORTH] < found[own[slot], WORTH]:
                    slot = other
            own[slot], count = at, min(count + 1, MOST_FOR_A_FIELD)
        options[COUNTS, field] = count
        combinations *= count + 1
    return combinations


@compiled_inline
def _tried(
    known: Labels, phrases: Phrases, fields: Fields, item: int, found: Array, options: Array, combination: int,
    is_whole: bool, is_query: bool,
) -> tuple[int, int, int, int]:  # fmt: skip
    """A combination's worth, or 0; its sales; and masks of its fields and words. Its labels go to `options`."""
    worth = chosen = mask = root_mask = root_worth = hashed = members = 0
    is_sure, has_root = True, False
    for field in range(phrases.product):
        option = combination % (options[COUNTS, field] + 1) - 1
        combination //= options[COUNTS, field] + 1
        label = fields.labels[field, item]
        if option >= 0:
            label, words, own, is_number = found[options[field, option]]
            # A model's name may hold its brand's, as `Mini Cooper` does. Those letters then count once.
            if words & mask or (words & root_mask and (root_mask & ~words or words == root_mask)):
                return 0, 0, 0, 0
            worth, chosen = worth + own - (root_worth if words & root_mask else 0), chosen | 1 << field
            root_worth += 0 if field else own
            root_mask |= 0 if field else words
            mask |= words if field else 0
            is_sure &= not is_number and (is_whole or (own >= SHORTEST_ALONE and phrases.is_reliable[label]))
        if label >= 0:
            hashed, members = set_hash(hashed, label), members + 1
        options[TRIED, field] = label
    sales = sales_of_set(known.sets, known.set_sales, hashed)
    may_be_new = is_sure and (is_whole or is_query) and not mask & root_mask
    if not (sales or may_be_new) or (members == 1 and chosen != 1 and not is_sure):
        return 0, 0, 0, 0
    for option in range(0 if root_mask else options[COUNTS, 0]):
        has_root |= found[options[0, option], WORTH] >= SHORTEST_ALONE
    return worth - NEVER_TOGETHER * (sales == 0) - NO_ROOT * has_root, sales, chosen, mask | root_mask


@compiled_inline
def settle_root(known: Labels, product: int, fields: Fields, item: int, room: Array) -> None:
    """Where only text names a product and not its brand: the one that its choices share, or those that it has had."""
    if not product or fields.labels[0, item] != ABSENT:
        return
    if fields.choices[item, 1, product]:
        root = _root_of(known, fields.choices[item, 0, :product])
        for choice in fields.choices[item]:
            if choice[product] and _root_of(known, choice[:product]) != root:
                return
        if root >= 0:
            fields.labels[0, item], fields.how[0, item] = root, IMPLIED
        return
    hashed, count, is_nested = 0, 0, False
    for field in range(product):
        room[field] = fields.labels[field, item]
        if room[field] != ABSENT:
            if fields.how[field, item] < FROM_TEXT:
                return
            hashed = set_hash(hashed, room[field])
            is_nested |= known.ancestors[field, 0] >= 0
    least = max(LEAST_SHARE * sales_of_set(known.sets, known.set_sales, hashed), 1)
    for root in range(np.searchsorted(known.field, 1) if is_nested else 0):
        room[0], sales = root, sales_of_set(known.sets, known.set_sales, set_hash(hashed, root))
        if sales >= least:
            count = _listed(fields.choices, item, count, room, sales)


@compiled_inline
def _root_of(known: Labels, labels: Array) -> int:
    for label in labels:
        for step in range(known.implied.shape[1] if label >= 0 else 0):
            if known.implied[label, step] >= 0 and known.field[known.implied[label, step]] == 0:
                return int(known.implied[label, step])
    return ABSENT


@compiled_inline
def _listed(choices: Array, item: int, count: int, labels: Array, sales: int) -> int:
    """Add a product to an item's choices, unless a word that comes twice has put it there. Returns their number."""
    product, slot = choices.shape[2] - 1, min(count, MOST_CHOICES - 1)
    for choice in range(count):
        is_same = True
        for field in range(product):
            is_same &= choices[item, choice, field] == labels[field]
        if is_same:
            return count
        if count == MOST_CHOICES and choices[item, choice, product] < choices[item, slot, product]:
            slot = choice
    if count < MOST_CHOICES or sales > choices[item, slot, product]:
        for field in range(product):
            choices[item, slot, field] = labels[field]
        choices[item, slot, product] = sales
    return min(count + 1, MOST_CHOICES)

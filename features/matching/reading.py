"""Fills the fields that an item leaves out from a line of text.

Every run of words is looked up among the labels. The product's fields take the runs that explain most letters and have
sold together; other fields take the longest runs that are left; and a number goes to the field where it is likeliest.

A seller's title is full of words that only look like labels, so there a label counts only if it has proved right in the
history's own titles. That is waived for a query, and for a title that holds nothing but labels and numbers.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_inline
from features.estimate.tokens import slot_of
from features.groups import find
from features.items import Array
from features.matching.labels import ABSENT, FROM_TEXT, UNKNOWN, Labels, follow_children, sales_of_set, set_hash
from features.matching.words import (
    DIGITS,
    KIND,
    MOST_WORDS,
    START,
    STOP,
    extended,
    is_glued,
    is_in_a_code,
    mask_of,
    number_at,
    phrase_hash,
    split,
    word_hash,
)  # fmt: skip

LONGEST_PHRASE = 16  # words; some references have a dozen
MOST_FOUND, MOST_FOR_A_FIELD, MOST_CHOICES = 96, 9, 6
OUTSOLD = 20  # times, by another field's label in the same words, which is then the one meant
# The worth of a letter of a whole label and of a part; the cost of labels that have never sold together, and of passing
# over a brand that the text has; and the worth of a product that has sold e times as often.
WHOLE, PART, NEVER_TOGETHER, NO_ROOT, BY_SALES = 10, 8, 15, 80, 2.0
LEAST_SHARE = 0.05  # of the sales of all the products that a text fits, for one to be among them
USUAL_DENSITY = 0.002  # of a field's values, for each unit: digits that are this common there are a number, not a code
SHORTEST_ALONE = 3  # letters of a label that nothing else in the text supports

LABEL, MASK, WORTH, IS_NUMBER = range(4)  # the columns of what is found


class Phrases(NamedTuple):
    slots: Array  # a hash table of phrases, as in `TokenTable`
    firsts: Array  # (slots,) where the entries of each start
    entries: Array  # (entries, 3) sorted: a phrase, a label that it may mean, and WHOLE or PART
    is_reliable: Array  # (labels,) in a title
    words: Array  # sorted; of the history's titles and labels
    product: int  # how many of the first fields name it
    quantiles: Array  # (number fields, levels)
    units: Array  # (number fields, some) phrases that may follow such a number; 0 pads
    are_reliable: Array  # (number fields,) in a title


class Fields(NamedTuple):
    """Of some items. Reading fills them in."""

    labels: Array  # (label fields, items)
    phrases: Array  # the same shape; set where a label is UNKNOWN
    numbers: Array  # (number fields, items)
    how: Array  # (label fields + number fields, items)
    has_text: Array  # (items,)
    choices: Array  # (items, MOST_CHOICES, product + 1) where text fits several products: their labels, and sales


@compiled
def read(known: Labels, phrases: Phrases, fields: Fields, text: Array, is_query: bool) -> Array:
    """`text` has one for each item. Returns the items whose text has nothing more to say.

    That is so if the fields explain every word, or if neither the product nor any of the other words is known.
    """
    words, found, start = np.empty((MOST_WORDS, 3), np.int64), np.empty((MOST_FOUND, 4), np.int64), 0
    options = np.empty((phrases.product + 2, MOST_FOR_A_FIELD + 2), np.int64)
    is_spent = np.zeros(fields.labels.shape[1], np.bool_)
    for item in range(len(is_spent)):
        follow_children(known, fields.labels, fields.how, item)
        total, stop = split(text, start, words)
        count, says_more = min(total, MOST_WORDS), total > MOST_WORDS
        if count:
            size, used, possible = _find_labels(known, phrases, fields, item, text, words, count, found)
            possible |= _read_numbers(phrases, fields, item, text, words, count, 0, True, False)
            is_whole = possible == mask_of(0, count - 1)
            used = _choose_product(known, phrases, fields, item, found, size, used, is_whole, is_query, options)
            used = _choose_others(known, phrases, fields, item, found, size, used, is_whole, is_query)
            used |= _read_numbers(phrases, fields, item, text, words, count, used, is_whole or is_query, True)
            follow_children(known, fields.labels, fields.how, item)
            is_named = _list_roots(known, phrases.product, fields, item, options[-1])
            for word in range(count):
                if not (says_more or used >> word & 1):
                    says_more = (
                        is_named or find(phrases.words, 0, len(phrases.words), word_hash(text, words, word)) >= 0
                    )
        fields.has_text[item] |= stop > start
        is_spent[item], start = stop > start and not says_more, stop + 1
    return np.flatnonzero(is_spent)


@compiled_inline
def _find_labels(
    known: Labels, phrases: Phrases, fields: Fields, item: int, text: Array, words: Array, count: int, found: Array
) -> tuple[int, int, int]:
    """Fill `found` for the absent fields. Returns how many, the words that repeat a field, and those of any label."""
    size = repeated = possible = 0
    for first in range(count):
        state = letters = 0
        for last in range(
            first, first if is_in_a_code(text, words, count, first) else min(first + LONGEST_PHRASE, count)
        ):
            state, letters = extended(text, words, last, state), letters + words[last, STOP] - words[last, START]
            if is_in_a_code(text, words, count, last + 1):
                continue
            phrase, mask = phrase_hash(state), mask_of(first, last)
            for field in range(len(fields.labels)):
                repeated |= mask if fields.phrases[field, item] == phrase else 0
            slot = slot_of(phrases.slots, phrase)
            start = stop = phrases.firsts[slot] if phrases.slots[slot] else len(phrases.entries)
            most = 0
            while stop < len(phrases.entries) and phrases.entries[stop, 0] == phrase:
                most = max(most, known.sales[phrases.entries[stop, 1]] * (phrases.entries[stop, 2] == WHOLE))
                stop += 1
            for entry in range(start, stop):
                label, worth = phrases.entries[entry, 1], phrases.entries[entry, 2]
                given, possible = fields.labels[known.field[label], item], possible | mask
                repeated |= mask if given == label else 0
                if given == ABSENT and size < MOST_FOUND and known.sales[label] * OUTSOLD > most:
                    value, end = number_at(text, words, count, first)
                    found[size, LABEL], found[size, MASK], found[size, WORTH] = label, mask, worth * letters
                    found[size, IS_NUMBER] = 0
                    for number in range(len(fields.numbers) if end == last and not np.isnan(value) else 0):
                        found[size, IS_NUMBER] |= _density(phrases.quantiles, number, value) > USUAL_DENSITY
                    size += 1
    return size, repeated, possible | repeated


@compiled_inline
def _choose_product(
    known: Labels, phrases: Phrases, fields: Fields, item: int, found: Array, size: int, used: int,
    is_whole: bool, is_query: bool, options: Array,
) -> int:  # fmt: skip
    """Tries every combination. Returns the words used. `options` is room: a row for each field, and two for counts."""
    product, counts, tried = phrases.product, options[-1], options[-2]
    combinations, given, is_named = 1, 0, False
    for field in range(product):
        label, counts[field] = fields.labels[field, item], 0
        given, is_named = set_hash(given, label) if label >= 0 else given, is_named or label != ABSENT
        is_open = True  # under a parent that is new, a known label is another product's
        for ancestor in known.ancestors[field]:
            is_open &= ancestor < 0 or fields.labels[ancestor, item] != UNKNOWN
        for at in range(size if is_open else 0):
            is_free = known.field[found[at, LABEL]] == field and not found[at, MASK] & used
            if is_free and (is_whole or is_query or phrases.is_reliable[found[at, LABEL]]):
                slot = counts[field]
                if slot == MOST_FOR_A_FIELD:  # the least worth makes room
                    slot = 0
                    for other in range(MOST_FOR_A_FIELD):
                        slot = (
                            other if found[options[field, other], WORTH] < found[options[field, slot], WORTH] else slot
                        )
                options[field, slot], counts[field] = at, min(counts[field] + 1, MOST_FOR_A_FIELD)
        combinations *= counts[field] + 1
    best = best_worth = best_fields = best_mask = total = ties = 0
    best_score, has_root = 0.0, False
    for option in range(counts[0] if product else 0):
        has_root |= found[options[0, option], WORTH] >= SHORTEST_ALONE * WHOLE
    for turn in range(3):  # find the best; count the sales of those as good; and list them
        for combination in range(1, combinations):
            rest, mask, worth, chosen, hashed, members, is_sure, overlaps = combination, 0, 0, 0, given, 0, True, False
            for field in range(product):
                option, rest = rest % (counts[field] + 1) - 1, rest // (counts[field] + 1)
                tried[field] = fields.labels[field, item]
                if option >= 0:
                    at = options[field, option]
                    tried[field], overlaps = found[at, LABEL], overlaps or (mask & found[at, MASK]) != 0
                    mask, worth, chosen = mask | found[at, MASK], worth + found[at, WORTH], chosen | 1 << field
                    hashed, members = set_hash(hashed, tried[field]), members + 1
                    is_sure &= not found[at, IS_NUMBER] and (
                        is_whole or (found[at, WORTH] >= SHORTEST_ALONE * WHOLE and phrases.is_reliable[tried[field]])
                    )
            sales = 0 if overlaps else sales_of_set(known.sets, known.set_sales, hashed)
            is_alone = members == 1 and not given and chosen != 1
            if overlaps or (not is_sure and (is_alone or not sales)) or not (sales or is_whole or is_query):
                continue
            worth -= (0 if sales else NEVER_TOGETHER) + (NO_ROOT if has_root and not chosen & 1 else 0)
            score, is_as_good = worth + BY_SALES * np.log(sales + 0.5), worth == best_worth and chosen == best_fields
            if turn == 0 and score > best_score:
                best, best_score, best_worth, best_fields, best_mask = combination, score, worth, chosen, mask
            total += sales * (turn == 1 and is_as_good)
            if turn == 2 and (combination == best or (is_as_good and sales >= max(LEAST_SHARE * total, 1))):
                ties = _listed(fields.choices, item, ties, tried, max(sales, 1))
    for field in range(product if ties else 0):
        is_agreed = best_fields >> field & 1
        for choice in range(ties):
            is_agreed &= fields.choices[item, choice, field] == fields.choices[item, 0, field]
        if is_agreed:
            fields.labels[field, item], fields.how[field, item] = fields.choices[item, 0, field], FROM_TEXT
    for choice in range(ties if ties == 1 or is_named else 0):  # beside given fields, the text is only a hint
        fields.choices[item, choice, product] = 0
    return used | best_mask if ties == 1 or is_whole else used


@compiled_inline
def _list_roots(known: Labels, product: int, fields: Fields, item: int, room: Array) -> bool:
    """If text alone has named a product that several brands have, those are its choices. Says whether any is named."""
    hashed, is_from_text, is_nested = 0, True, False
    for field in range(product):
        room[field] = label = fields.labels[field, item]
        if label != ABSENT:
            hashed = set_hash(hashed, label)
            is_from_text &= fields.how[field, item] >= FROM_TEXT
            is_nested |= known.ancestors[field, 0] >= 0
    if is_nested and is_from_text and room[0] == ABSENT and not fields.choices[item, 1, product]:
        least, count = max(LEAST_SHARE * sales_of_set(known.sets, known.set_sales, hashed), 1), 0
        for root in range(np.searchsorted(known.field, 1)):
            room[0], sales = root, sales_of_set(known.sets, known.set_sales, set_hash(hashed, root))
            if sales >= least:
                count = _listed(fields.choices, item, count, room, sales)
    return hashed != 0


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


@compiled_inline
def _choose_others(
    known: Labels, phrases: Phrases, fields: Fields, item: int, found: Array, size: int, used: int,
    is_whole: bool, is_query: bool,
) -> int:  # fmt: skip
    """Of two fields that the same words fit, the earlier takes them."""
    while True:
        best = -1
        for at in range(size):
            label = found[at, LABEL]
            field = known.field[label]
            if field < phrases.product or fields.labels[field, item] != ABSENT or found[at, MASK] & used:
                continue
            is_sure = is_whole or (
                found[at, WORTH] >= SHORTEST_ALONE * WHOLE and (is_query or phrases.is_reliable[label])
            )
            if is_sure and not found[at, IS_NUMBER] and (best < 0 or found[at, WORTH] > found[best, WORTH]):
                best = at
        if best < 0:
            return used
        field, used = known.field[found[best, LABEL]], used | found[best, MASK]
        fields.labels[field, item], fields.how[field, item] = found[best, LABEL], FROM_TEXT


@compiled_inline
def _density(quantiles: Array, number: int, value: float) -> float:
    """Of a field's values about this one, for each unit; 0 well outside them."""
    last = quantiles.shape[1] - 1
    least, most = quantiles[number, 0], quantiles[number, last]
    if not least - (most - least) / 4 <= value <= most + (most - least) / 2:
        return 0.0
    above = 1
    while above < last and quantiles[number, above] < value:
        above += 1
    return 1 / (last * max(quantiles[number, above] - quantiles[number, above - 1], (most - least) / 100, 1e-9))  # type: ignore[no-any-return]


@compiled_inline
def _read_numbers(
    phrases: Phrases, fields: Fields, item: int, text: Array, words: Array, count: int, used: int,
    is_trusted: bool, fills: bool,
) -> int:  # fmt: skip
    """Returns the words that repeat a number field or fill one. Without `fills`, those that could."""
    taken, offset = 0, len(fields.labels)
    while True:
        best_score, best_number, best_value, best_mask = 0.0, -1, 0.0, 0
        for first in range(count):
            if words[first, KIND] != DIGITS or (used | taken) >> first & 1:
                continue
            value, last = number_at(text, words, count, first)
            unit = word_hash(text, words, last + 1) if last + 1 < count and words[last + 1, KIND] != DIGITS else -1
            is_anyones = False
            for each in phrases.units.flat:
                is_anyones |= each == unit
            for number in range(0 if np.isnan(value) else len(fields.numbers)):
                has_unit = False
                for each in phrases.units[number]:
                    has_unit |= each == unit
                mask, given = mask_of(first, last + has_unit), fields.numbers[number, item]
                if mask & used or (not has_unit and (is_anyones or is_glued(words, count, last + 1))):
                    continue
                density, usual = _density(phrases.quantiles, number, value), phrases.quantiles[number]
                if (
                    not has_unit and phrases.units[number, 0] and density > USUAL_DENSITY
                ):  # a size, if it is a usual one
                    density *= usual[1] <= value <= usual[-2]
                if abs(given - value) <= 0.5 * (value % 1 == 0) + 1e-9 or (density and not fills):
                    taken |= mask
                elif np.isnan(given) and (is_trusted or has_unit or phrases.are_reliable[number]):
                    score = 1e9 + density if has_unit and (density or is_trusted) else density
                    if score > best_score:
                        best_score, best_number, best_value, best_mask = score, number, value, mask
        if best_number < 0 or not fills:
            return taken
        if not best_mask & taken:
            fields.numbers[best_number, item], fields.how[offset + best_number, item] = best_value, FROM_TEXT
        taken |= best_mask

"""Fills the fields that an item leaves out from a line of text.

Every run of words is looked up among the labels. The product's fields take the runs that explain most letters and have
sold together; other fields take the longest runs that are left; and a number goes to the field where it is likeliest.

A seller's title is full of words that only look like labels, so there a label counts only if it has proved right in the
history's own titles. That is waived for a query, and for a title that holds nothing but labels and numbers.
"""

import numpy as np

from features.compiled import compiled, compiled_inline
from features.estimate.tokens import slot_of
from features.groups import find
from features.items import Array
from features.matching.labels import ABSENT, FROM_TEXT, Labels, follow_children
from features.matching.phrases import (
    IS_NUMBER,
    LABEL,
    MASK,
    PART,
    SHORTEST_ALONE,
    USUAL_DENSITY,
    WHOLE,
    WORTH,
    Fields,
    Phrases,
    density,
)
from features.matching.products import MOST_FOR_A_FIELD, choose_product, settle_root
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
)

LONGEST_PHRASE = 16  # words; some references have a dozen
MOST_FOUND = 96
OUTSOLD = 20  # times, by another field's label in the same words, which is then the one meant
NO_COINCIDENCE = 100  # a smaller number in a title may equal a score or a count of owners by chance
COULD_BE, WITH_A_UNIT, RELIABLE, ANY = range(4)  # the numbers that a pass takes; the first fills no field


@compiled
def read(known: Labels, phrases: Phrases, fields: Fields, text: Array, is_query: bool) -> tuple[Array, Array]:
    """`text` has one for each item. Returns it with spaces for what the fields now say, and the items with no more.

    That is so if the fields explain every word, or if neither the product nor any of the other words is known.
    """
    words, found, start = np.empty((MOST_WORDS, 3), np.int64), np.empty((MOST_FOUND, 4), np.int64), 0
    options = np.empty((phrases.product + 2, MOST_FOR_A_FIELD + 2), np.int64)
    is_spent, rest = np.zeros(fields.labels.shape[1], np.bool_), text.copy()
    for item in range(len(is_spent)):
        follow_children(known, fields.labels, fields.how, item)
        total, stop = split(text, start, words)
        count, says_more = min(total, MOST_WORDS), total > MOST_WORDS
        if count:
            size, used, overruled, possible = _find_labels(known, phrases, fields, item, text, words, count, found)
            possible |= _read_numbers(phrases, fields, item, text, words, count, 0, COULD_BE)
            is_whole, some = possible == mask_of(0, count - 1), found[:size]
            used = choose_product(known, phrases, fields, item, some, used, is_whole, is_query, options)
            used |= _read_numbers(phrases, fields, item, text, words, count, used, WITH_A_UNIT) if size else 0
            used = _choose_others(known, phrases, fields, item, some, used, is_whole, is_query)
            used |= _read_numbers(
                phrases, fields, item, text, words, count, used, ANY if is_whole or is_query else RELIABLE
            )
            follow_children(known, fields.labels, fields.how, item)
            settle_root(known, phrases.product, fields, item, options[0])
            is_named = phrases.product > 0 and (fields.labels[: phrases.product, item] != ABSENT).any()
            for word in range(count):
                if (used | overruled) >> word & 1:
                    rest[words[word, START] : words[word, STOP]] = ord(" ")
                elif not says_more:
                    says_more = (
                        is_named or find(phrases.words, 0, len(phrases.words), word_hash(text, words, word)) >= 0
                    )
        fields.has_text[item] |= stop > start
        is_spent[item], start = stop > start and not says_more, stop + 1
    return rest, np.flatnonzero(is_spent)


@compiled_inline
def _find_labels(
    known: Labels, phrases: Phrases, fields: Fields, item: int, text: Array, words: Array, count: int, found: Array
) -> tuple[int, int, int, int]:
    """Fill `found` for the absent fields.

    Returns how many, the words that repeat a field, those that a given ordered field overrules, and those of any label.
    """
    size = repeated = overruled = possible = 0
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
                label, is_whole = phrases.entries[entry, 1], phrases.entries[entry, 2] == WHOLE
                given, possible = fields.labels[known.field[label], item], possible | mask
                repeated |= mask if given == label else 0
                overruled |= mask if given != ABSENT and phrases.are_ordered[known.field[label]] else 0
                if given == ABSENT and size < MOST_FOUND and known.sales[label] * OUTSOLD > most:
                    value, end = number_at(text, words, count, first)
                    found[size, LABEL], found[size, MASK], found[size, WORTH] = (
                        label,
                        mask,
                        WHOLE * letters if is_whole else PART,
                    )
                    found[size, IS_NUMBER] = 0
                    for number in range(len(fields.numbers) if end == last and not np.isnan(value) else 0):
                        found[size, IS_NUMBER] |= density(phrases.quantiles[number], value) > USUAL_DENSITY
                    size += 1
    return size, repeated, overruled, possible | repeated


@compiled_inline
def _choose_others(
    known: Labels, phrases: Phrases, fields: Fields, item: int, found: Array, used: int, is_whole: bool, is_query: bool
) -> int:
    """Of two fields that the same words fit, the earlier takes them; of two labels of a field, the one more sold."""
    while True:
        best = -1
        for at in range(len(found)):
            label, mask, worth, is_number = found[at]
            field = known.field[label]
            if field < phrases.product or fields.labels[field, item] != ABSENT or mask & used or is_number:
                continue
            if not (is_whole or (worth >= SHORTEST_ALONE and (is_query or phrases.is_reliable[label]))):
                continue
            rival = found[max(best, 0), LABEL]
            is_commoner = known.field[rival] == field and label < rival
            if best < 0 or worth > found[best, WORTH] or (worth == found[best, WORTH] and is_commoner):
                best = at
        if best < 0:
            return used
        field, used = known.field[found[best, LABEL]], used | found[best, MASK]
        fields.labels[field, item], fields.how[field, item] = found[best, LABEL], FROM_TEXT


@compiled_inline
def _read_numbers(
    phrases: Phrases, fields: Fields, item: int, text: Array, words: Array, count: int, used: int, which: int
) -> int:
    """Returns the words that repeat a number field or fill one, the likeliest first."""
    taken, offset = 0, len(fields.labels)
    while True:
        best_score, best_number, best_value, best_mask = 0.0, -1, 0.0, 0
        for first in range(count):
            if words[first, KIND] != DIGITS or (used | taken) >> first & 1:
                continue
            value, last = number_at(text, words, count, first)
            unit = word_hash(text, words, last + 1) if last + 1 < count and words[last + 1, KIND] != DIGITS else -1
            is_bare = not is_glued(words, count, last + 1)
            for units in phrases.units:
                is_bare &= not _has(units, unit)
            for number in range(0 if np.isnan(value) else len(fields.numbers)):
                has_unit, given, usual = (
                    _has(phrases.units[number], unit),
                    fields.numbers[number, item],
                    phrases.quantiles[number],
                )
                mask, score = mask_of(first, last + has_unit), density(usual, value)
                if mask & used or not (has_unit or (is_bare and which != WITH_A_UNIT)):
                    continue
                if has_unit:
                    score += 1e9 * (score > 0 or which == ANY)
                elif phrases.units[number, 0] and density(usual, usual[len(usual) // 2]) > USUAL_DENSITY:
                    score *= usual[1] <= value <= usual[-2]  # a size without its unit has to be a usual one
                is_allowed = has_unit or which == ANY or phrases.are_reliable[number]
                is_repeat = abs(given - value) <= 0.5 * (value % 1 == 0) + 1e-9
                if phrases.are_ordered[offset + number]:  # what is left of the title must not depend on its value
                    is_repeat = not np.isnan(given) if has_unit else is_repeat and value >= NO_COINCIDENCE
                if is_repeat or (score and which == COULD_BE):
                    taken |= mask
                elif np.isnan(given) and is_allowed and score > best_score:
                    best_score, best_number, best_value, best_mask = score, number, value, mask
        if best_number < 0:
            return taken
        if not best_mask & taken:
            fields.numbers[best_number, item], fields.how[offset + best_number, item] = best_value, FROM_TEXT
        taken |= best_mask


@compiled_inline
def _has(values: Array, wanted: int) -> bool:
    found = False
    for value in values:
        found |= value == wanted
    return found

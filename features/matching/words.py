"""A line of text as words, and the runs of them that are labels or numbers.

A word is a run of letters or of digits, or one Chinese, Japanese or Korean character. A phrase is a run of words,
known by a hash that leaves out what `label_key` does. Sets of words are bit masks.
"""

from collections.abc import Sequence

import numpy as np

from features.compiled import compiled, compiled_inline
from features.groups import mix
from features.items import Array
from features.matching.spellings import folded

MOST_WORDS = 60  # that are read; they fit a mask
START, STOP, KIND = range(3)  # the columns of words
LETTERS, DIGITS, CHARACTER = range(3)
_ZERO, _SPACE, _POINT, _COMMA, _DASH, _SLASH, _DOLLAR = b"0 .,-/$"


def encode(texts: Sequence[str | None]) -> Array:
    """(bytes,) folded, with a NUL after each text."""
    joined = "\0".join([(text if text.isascii() else folded(text)) if text else "" for text in texts]) + "\0"
    return np.frombuffer(joined.encode(errors="replace").lower(), np.uint8)


@compiled_inline
def split(text: Array, start: int, words: Array) -> tuple[int, int]:
    """Fill `words` (MOST_WORDS, 3) for the text at `start`. Returns how many it has in all, and where it stops."""
    count, at, kind = 0, start, -1
    while text[at]:
        byte, size = text[at], 1
        if byte >= 0xE3:
            own, size = CHARACTER, 3 if byte < 0xF0 else 4
        else:
            own = DIGITS if 48 <= byte <= 57 else LETTERS if 97 <= byte <= 122 or byte >= 128 else -1
        if own >= 0 and (own != kind or own == CHARACTER):
            count += 1
            if count <= MOST_WORDS:
                words[count - 1, START], words[count - 1, KIND] = at, own
        at, kind = at + size, own
        if own >= 0 and count <= MOST_WORDS:
            words[count - 1, STOP] = at
    return count, at


@compiled_inline
def is_glued(words: Array, count: int, word: int) -> bool:
    """Whether it and the one before are one word to a reader, as `42` and `mm` can be."""
    if word <= 0 or word >= count or words[word, KIND] == CHARACTER or words[word - 1, KIND] == CHARACTER:
        return False
    return words[word - 1, STOP] == words[word, START]  # type: ignore[no-any-return]


@compiled_inline
def extended(text: Array, words: Array, word: int, state: int) -> int:
    """The state of a phrase with one more word, from 0 for none. Its lowest bit says that it ends in a digit."""
    for at in range(words[word, START], words[word, STOP]):
        if text[at] != _ZERO or state & 1:
            state = (((state >> 1) * 1_000_003 + np.int64(text[at])) << 1) | (words[word, KIND] == DIGITS)
    return state


@compiled_inline
def phrase_hash(state: int) -> int:
    return mix(state, 0)


@compiled_inline
def word_hash(text: Array, words: Array, word: int) -> int:
    return phrase_hash(extended(text, words, word, 0))


@compiled
def phrase_hashes(text: Array, texts: int) -> Array:
    """(texts,) each as one phrase."""
    hashes, words, start = np.empty(texts, np.int64), np.empty((MOST_WORDS, 3), np.int64), 0
    for at in range(texts):
        count, stop = split(text, start, words)
        state, start = 0, stop + 1
        for word in range(min(count, MOST_WORDS)):
            state = extended(text, words, word, state)
        hashes[at] = phrase_hash(state)
    return hashes


@compiled
def word_hashes(text: Array) -> Array:
    """Of the words of all the texts, but for digits."""
    hashes, words, start, found = np.empty(len(text), np.int64), np.empty((MOST_WORDS, 3), np.int64), 0, 0
    while start < len(text):
        count, stop = split(text, start, words)
        for word in range(min(count, MOST_WORDS)):
            hashes[found] = word_hash(text, words, word)
            found += words[word, KIND] != DIGITS
        start = stop + 1
    return hashes[:found]


@compiled_inline
def mask_of(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


@compiled_inline
def _joint(text: Array, words: Array, count: int, word: int) -> int:
    """The one byte between a word and the one before, or 0."""
    is_one_apart = 0 < word < count and words[word, START] - words[word - 1, STOP] == 1
    return text[words[word, START] - 1] if is_one_apart else 0


@compiled_inline
def is_in_a_code(text: Array, words: Array, count: int, word: int) -> bool:
    """Whether no label can start at it, as at the `1A` of `5711/1A`."""
    is_after_digits = 0 < word < count and words[word, KIND] == DIGITS and words[word - 1, KIND] == DIGITS
    joint = _joint(text, words, count, word)
    return is_glued(words, count, word) or (is_after_digits and (joint == _POINT or joint == _SLASH or joint == _DASH))  # noqa: SIM109


@compiled_inline
def _digits(text: Array, words: Array, word: int) -> float:
    value = 0.0
    for at in range(words[word, START], words[word, STOP]):
        value = 10 * value + (text[at] - _ZERO)
    return value


@compiled_inline
def number_at(text: Array, words: Array, count: int, first: int) -> tuple[float, int]:
    """The number from a word on, as in `45.5`, `34,000` or `34k`, and its last word; NaN for codes, prices."""
    start, before = words[first, START], _joint(text, words, count, first)
    if words[first, KIND] != DIGITS or is_glued(words, count, first) or (start and text[start - 1] == _DOLLAR):
        return np.nan, first
    if before and before != _SPACE and (words[first - 1, KIND] == DIGITS or before == _DASH):
        return np.nan, first
    value, last, has_decimals = _digits(text, words, first), first, False
    if text[start] == _ZERO and words[first, STOP] - start > 1:
        return np.nan, first
    while (
        last + 1 < count and words[last + 1, KIND] == DIGITS and _joint(text, words, count, last + 1) not in (0, _SPACE)
    ):
        joint, size = _joint(text, words, count, last + 1), words[last + 1, STOP] - words[last + 1, START]
        if has_decimals or (joint != _POINT and joint != _COMMA) or size > 3:
            return np.nan, first
        last, has_decimals = last + 1, size < 3
        value = (
            value + _digits(text, words, last) / 10**size if has_decimals else value * 1000 + _digits(text, words, last)
        )
    stop = words[last, STOP]
    if _joint(text, words, count, last + 1) in (_POINT, _SLASH):
        return np.nan, first
    if text[stop] == _DOLLAR or (text[stop] == _SPACE and text[stop + 1] == _DOLLAR and text[stop + 2] <= _SPACE):
        return np.nan, first
    if is_glued(words, count, last + 1) and words[last + 1, STOP] == stop + 1 and text[stop] == ord("k"):
        return value * 1000, last + 1
    return value, last

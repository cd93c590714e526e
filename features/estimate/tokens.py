"""Items as sparse rows of hashed tokens (feature hashing, with 63 bits, so that no two tokens share a weight).

A block is one part of a term of the estimate, and has a ridge penalty of its own. Within a group, the group's hash
salts the block's tokens, so each group gets its own weights.

| Block   | Tokens                                                                  |
|---------|-------------------------------------------------------------------------|
| LEVEL   | One, for the group itself                                               |
| CURVE   | The two knots around a number, shared linearly: a piecewise linear fit  |
| WORDS   | Each word and pair of neighbouring words of a text                      |
| LETTERS | Each run of four bytes in a word                                        |
| VECTOR  | One for each component                                                  |
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_inline
from features.groups import mix
from features.items import Array

LEVEL, CURVE, WORDS, LETTERS, VECTOR = range(5)
# `key` is a position in `Inputs.hashes`, and `source` one in its numbers or texts. `size` counts knots or components.
BLOCK = np.dtype([("kind", np.int64), ("key", np.int64), ("source", np.int64), ("size", np.int64), ("role", np.int64)])

# Bytes of a text that are read. What sets a price comes early, and an item's time stays bounded. Letter runs are
# several times as many as words, and matter in a title more than in a description.
WORDS_READ, LETTERS_READ = 600, 160
MOST_TEXT_TOKENS = WORDS_READ + 4


class Texts(NamedTuple):
    content: Array  # (bytes,) the texts, one after another, in lower case
    ends: Array  # (texts + 1,) where each stops, after a leading 0


class Inputs(NamedTuple):
    """What the blocks read."""

    hashes: Array  # (keys, items)
    numbers: Array  # (sources, items); a vector is a source for each component
    texts: Texts  # every item's value of the first text column, then of the next


class Design(NamedTuple):
    """The design matrix in compressed sparse rows, a row for each item and a column for each distinct token."""

    ends: Array  # (items + 1,) where each row's entries stop
    columns: Array  # (entries,)
    values: Array  # (entries,)
    tokens: Array  # (columns,)
    blocks: Array  # (columns,) the block that each belongs to


class TokenTable(NamedTuple):
    """A hash table with open addressing. Its size is a power of two, and 0 marks an empty slot."""

    tokens: Array  # (slots,)
    columns: Array  # (slots,) each token's position in the array that the table was made from


def encode_texts(texts: list[str | None]) -> Texts:
    folded = [unicodedata.normalize("NFKC", text or "").casefold().encode(errors="replace") for text in texts]
    return Texts(np.frombuffer(b"".join(folded), np.uint8), np.array([0, *map(len, folded)]).cumsum())


@compiled_inline
def _is_letter(byte: int) -> bool:
    return byte >= 128 or 97 <= byte <= 122 or 48 <= byte <= 57


@compiled_inline
def word_tokens(text: Array, salt: int, tokens: Array) -> int:
    """Write a token for each word and each pair of neighbours, and return how many."""
    count, word, previous = 0, 0, 0
    for at in range(len(text) + 1):
        if at < len(text) and _is_letter(text[at]):
            word = word * 1_000_003 + text[at]
        elif word:
            tokens[count] = mix(salt, word)
            tokens[count + 1] = mix(previous, word)
            count += 2 if previous else 1
            previous, word = mix(salt, word), 0
    return count


@compiled_inline
def _letter_tokens(text: Array, salt: int, tokens: Array) -> int:
    """The same for runs of four bytes, a word's edges included. They catch misspellings and parts of references."""
    space = 32
    count, run, length = 0, space, 1
    for at in range(len(text) + 1):
        inside = at < len(text) and _is_letter(text[at])
        if inside or length > 1:
            run, length = (run << 8 | (text[at] if inside else space)) & 0xFFFFFFFF, length + 1
            if length >= 4 or not inside:
                tokens[count] = mix(salt, run)
                count += 1
            if not inside:
                run, length = space, 1
    return count


@compiled_inline
def _without_repeats(tokens: Array, count: int) -> int:
    """Moves the distinct ones of the first `count` to the front, and returns how many they are."""
    kept = 0
    for at in range(count):
        token, is_repeat = tokens[at], False
        for earlier in range(np.uint64(kept)):
            is_repeat |= tokens[earlier] == token
        tokens[kept] = token
        kept += not is_repeat
    return kept


@compiled_inline
def between_knots(knots: Array, size: int, number: float) -> tuple[int, float]:
    """The knot to the left of a number, and its share of the way to the next. A curve is flat beyond its ends."""
    left = 0
    while left + 2 < size and knots[left + 1] <= number:
        left += 1
    return left, min(max((number - knots[left]) / (knots[left + 1] - knots[left]), 0.0), 1.0)


@compiled_inline
def block_tokens(
    blocks: Array, knots: Array, block: int, inputs: Inputs, item: int, tokens: Array, values: Array
) -> int:
    """Write one block's tokens and their values for one item, and return how many. `knots` is (blocks, knots)."""
    kind, source, size = blocks[block]["kind"], blocks[block]["source"], blocks[block]["size"]
    salt = mix(block + 1, inputs.hashes[blocks[block]["key"], item])
    if kind == WORDS or kind == LETTERS:  # noqa: SIM109
        at = source * inputs.hashes.shape[1] + item
        text = inputs.texts.content[inputs.texts.ends[at] : inputs.texts.ends[at + 1]]
        if kind == WORDS:
            count = word_tokens(text[:WORDS_READ], salt, tokens)
        else:
            count = _letter_tokens(text[:LETTERS_READ], salt, tokens)
        # A word counts once, and the same in any text, so that it dilutes no other. Format 1 has no usual count.
        count = _without_repeats(tokens, count) if knots[block, 0] else count
        for at in range(count):
            values[at] = 1 / np.sqrt(knots[block, 0] or count)
        return count
    if kind == LEVEL or np.isnan(inputs.numbers[source, item]):  # a missing number has a level of its own
        tokens[0], values[0] = salt, 1.0
        return 1
    if kind == VECTOR:
        for part in range(size):
            tokens[part], values[part] = mix(salt, part), inputs.numbers[source + part, item] / knots[block, 0]
        return size  # type: ignore[no-any-return]
    left, share = between_knots(knots[block], size, inputs.numbers[source, item])
    tokens[0], values[0] = mix(salt, left), 1 - share
    tokens[1], values[1] = mix(salt, left + 1), share
    return 2


@compiled
def token_buffers(blocks: Array) -> tuple[Array, Array]:
    """Room for the tokens and the values of any one block."""
    size = MOST_TEXT_TOKENS
    for block in blocks:
        size = max(size, block["size"])
    return np.empty(size, np.int64), np.empty(size)


@compiled
def token_counts(blocks: Array, knots: Array, block: int, inputs: Inputs) -> Array:
    """(items,) of one block."""
    (tokens, values), counts = token_buffers(blocks), np.empty(inputs.hashes.shape[1], np.int64)
    for item in range(len(counts)):
        counts[item] = block_tokens(blocks, knots, block, inputs, item, tokens, values)
    return counts


@compiled_inline
def slot_of(table: Array, token: int) -> int:
    """The slot of `TokenTable.tokens` that holds a token, or the empty one where it would go."""
    slot = (token >> 1) & (len(table) - 1)
    while table[slot] and table[slot] != token:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def slots_of(table: Array, tokens: Array) -> Array:
    return np.array([slot_of(table, token) for token in tokens])


@compiled
def token_table(tokens: Array, slots: int) -> TokenTable:
    table = TokenTable(np.zeros(slots, np.int64), np.zeros(slots, np.int32))
    for column in range(len(tokens)):
        slot = slot_of(table.tokens, tokens[column])
        table.tokens[slot], table.columns[slot] = tokens[column], column
    return table


@compiled
def design_matrix(blocks: Array, knots: Array, inputs: Inputs) -> Design:
    """One pass counts the entries, and a second numbers each token as it is first met."""
    tokens, values = token_buffers(blocks)
    items, total = inputs.hashes.shape[1], 0
    for item in range(items):
        for block in range(len(blocks)):
            total += block_tokens(blocks, knots, block, inputs, item, tokens, values)
    ends, columns, entries = np.zeros(items + 1, np.int64), np.empty(total, np.uint32), np.empty(total, np.float32)
    met, block_of = np.empty(total, np.int64), np.empty(total, np.int16)  # pages past the last token stay untouched
    table = token_table(met[:0], 1 << 12)
    distinct = entry = 0
    for item in range(items):
        for block in range(len(blocks)):
            count = block_tokens(blocks, knots, block, inputs, item, tokens, values)
            while 2 * (distinct + count) > len(table.tokens):
                table = token_table(met[:distinct], 4 * len(table.tokens))
            for at in range(count):
                slot = slot_of(table.tokens, tokens[at])
                if not table.tokens[slot]:
                    table.tokens[slot], table.columns[slot] = tokens[at], distinct
                    met[distinct], block_of[distinct] = tokens[at], block
                    distinct += 1
                columns[entry], entries[entry] = table.columns[slot], values[at]
                entry += 1
        ends[item + 1] = entry
    return Design(ends, columns, entries, met[:distinct].copy(), block_of[:distinct].copy())

"""Items as sparse rows of hashed tokens: the input of the estimate's regression.

A block is one part of a term, with a penalty of its own: a group's level, a curve over a number, the words of a
text, their letter runs, or a vector. Every block but the first kind may be crossed with a group.
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_step
from features.groups import mix
from features.items import Array

LEVEL, CURVE, WORDS, LETTERS, VECTOR = range(5)
KNOTS = 33  # at most, on one curve
WORDS_READ = 600  # bytes of a text; what sets a price comes early, and time stays bounded
LETTERS_READ = 160


class Inputs(NamedTuple):
    """What the blocks read, a line for each source and a column for each item."""

    keys: Array
    numbers: Array
    text: Array  # the bytes of each text column's values in turn
    ends: Array  # where each value stops in `text`, after a leading 0


def text_bytes(texts: list[str | None]) -> tuple[Array, Array]:
    folded = [unicodedata.normalize("NFKC", text or "").casefold().encode(errors="replace") for text in texts]
    ends = np.array([0, *map(len, folded)]).cumsum()
    return np.frombuffer(b"".join(folded), np.uint8), ends


@compiled_step
def _is_letter(byte: int) -> bool:
    return byte >= 128 or 97 <= byte <= 122 or 48 <= byte <= 57


@compiled_step
def words(text: Array, salt: int, tokens: Array) -> int:
    """Each word, and each pair of neighbours."""
    count, word, previous = 0, 0, 0
    for place in range(len(text) + 1):
        if place < len(text) and _is_letter(text[place]):
            word = word * 1_000_003 + text[place]
        elif word:
            tokens[count] = mix(salt, word)
            tokens[count + 1] = mix(previous, word)
            count += 2 if previous else 1
            previous, word = mix(salt, word), 0
    return count


@compiled_step
def _letters(text: Array, salt: int, tokens: Array) -> int:
    """Each run of four bytes in a word, its edges included, which catches misspellings and parts of references."""
    count, run, length = 0, 32, 1
    for place in range(len(text) + 1):
        inside = place < len(text) and _is_letter(text[place])
        if inside or length > 1:
            run, length = (run << 8 | (text[place] if inside else 32)) & 0xFFFFFFFF, length + 1
            if length >= 4 or not inside:
                tokens[count] = mix(salt, run)
                count += 1
            if not inside:
                run, length = 32, 1
    return count


@compiled_step
def block_tokens(block: Array, knots: Array, salt: int, inputs: Inputs, row: int, tokens: Array, values: Array) -> int:
    """Write one block's tokens for one item, and return how many. `block` is its kind, group, source and size."""
    kind, source, size = block[0], block[2], block[3]
    salt = mix(salt, inputs.keys[block[1], row])
    if kind == WORDS or kind == LETTERS:  # noqa: SIM109
        at = source * inputs.keys.shape[1] + row
        text = inputs.text[inputs.ends[at] : inputs.ends[at + 1]]
        count = words(text[:WORDS_READ], salt, tokens) if kind == WORDS else _letters(text[:LETTERS_READ], salt, tokens)
        for at in range(count):
            values[at] = 1 / np.sqrt(count)
        return count
    if kind == LEVEL or np.isnan(inputs.numbers[source, row]):
        tokens[0], values[0] = salt, 1.0
        return 1
    if kind == VECTOR:
        for part in range(size):
            tokens[part], values[part] = mix(salt, part), inputs.numbers[source + part, row] / knots[0]
        return size  # type: ignore[no-any-return]
    number, left = inputs.numbers[source, row], 0
    while left + 2 < size and knots[left + 1] <= number:
        left += 1
    share = min(max((number - knots[left]) / (knots[left + 1] - knots[left]), 0.0), 1.0)
    tokens[0], values[0] = mix(salt, left), 1 - share
    tokens[1], values[1] = mix(salt, left + 1), share
    return 2


@compiled
def buffers(blocks: Array) -> tuple[Array, Array]:
    size = max(WORDS_READ + 4, blocks[:, 3].max())
    return np.empty(size, np.int64), np.empty(size)


@compiled_step
def slot_of(table: Array, token: int) -> int:
    """The slot of an open-addressed table that holds a token, or the empty one where it would go."""
    slot = (token >> 1) & (len(table) - 1)
    while table[slot] and table[slot] != token:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def table_of(tokens: Array, size: int) -> tuple[Array, Array]:
    """An open-addressed table of these tokens, and the place in `tokens` of what each slot holds."""
    table, places = np.zeros(size, np.int64), np.zeros(size, np.int32)
    for place in range(len(tokens)):
        slot = slot_of(table, tokens[place])
        table[slot], places[slot] = tokens[place], place
    return table, places


class Design(NamedTuple):
    """A sparse matrix by rows, with the token and the block of each of its columns."""

    ends: Array
    columns: Array
    values: Array
    tokens: Array
    blocks: Array


@compiled
def design(blocks: Array, knots: Array, inputs: Inputs) -> Design:
    tokens, values = buffers(blocks)
    size, total = inputs.keys.shape[1], 0
    for row in range(size):
        for block in range(len(blocks)):
            total += block_tokens(blocks[block], knots[block], block + 1, inputs, row, tokens, values)
    ends, columns, cells = np.zeros(size + 1, np.int64), np.empty(total, np.uint32), np.empty(total, np.float32)
    known, owners = np.empty(total, np.int64), np.empty(total, np.int16)  # pages past the last token stay untouched
    table, places = table_of(known[:0], 1 << 12)
    distinct = cell = 0
    for row in range(size):
        for block in range(len(blocks)):
            count = block_tokens(blocks[block], knots[block], block + 1, inputs, row, tokens, values)
            while 2 * (distinct + count) > len(table):
                table, places = table_of(known[:distinct], 4 * len(table))
            for at in range(count):
                slot = slot_of(table, tokens[at])
                if not table[slot]:
                    table[slot], places[slot] = tokens[at], distinct
                    known[distinct], owners[distinct] = tokens[at], block
                    distinct += 1
                columns[cell], cells[cell] = places[slot], values[at]
                cell += 1
        ends[row + 1] = cell
    return Design(ends, columns, cells, known[:distinct].copy(), owners[:distinct].copy())

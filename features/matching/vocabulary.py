"""A field's labels as text: which of them an unknown one was meant to be, or is most like."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from rapidfuzz import fuzz, process

from features.matching.labels import ABSENT
from features.matching.spellings import Slips, are_sizes, label_key
from features.matching.words import encode, phrase_hashes

REMEMBERED = 1 << 14  # unknown labels of a field
MOST_NEAREST, LEAST_LIKENESS = 3, 60  # the second out of 100
NEIGHBOURS = 24  # in alphabetical order, on each side; comparing with every label would take longer than pricing


class Unknown(NamedTuple):
    """What there is to say of a spelling that no sale has."""

    key: str
    label: int  # that it spells otherwise, or ABSENT
    slips: list[tuple[int, bool]]  # the labels that it is near, as from `Slips.near`
    phrase: int


class Vocabulary:
    def __init__(self, texts: Sequence[str], first: int, aliases: Mapping[str, int], parents: Sequence[int]) -> None:
        """`texts` are those of the labels from `first` on, commonest first; `parents` has each one's root."""
        self._key = partial(label_key, is_size=are_sizes(texts))
        keys = list(map(self._key, texts))
        self._texts, self._first, self._slips = texts, first, Slips(texts, keys)
        self._by_key = {key: first + at for at, key in reversed(list(enumerate(keys)))}
        self._by_key = {self._key(text): label for text, label in aliases.items()} | self._by_key
        self._in_order: defaultdict[int, tuple[list[str], list[int]]] = defaultdict(lambda: ([], []))
        for at in sorted(range(len(keys)), key=keys.__getitem__):
            for parent in {ABSENT, parents[at]}:
                self._in_order[parent][0].append(keys[at])
                self._in_order[parent][1].append(at)
        self.look_up, self.nearest = lru_cache(REMEMBERED)(self._look_up), lru_cache(REMEMBERED)(self._nearest)

    def _look_up(self, text: str) -> Unknown:
        key = self._key(text)
        label = self._by_key.get(key, ABSENT)
        slips = [(self._first + at, is_plain) for at, is_plain in self._slips.near(key)] if label == ABSENT else []
        return Unknown(key, label, slips, int(phrase_hashes(encode([text]), 1)[0]))

    def _nearest(self, text: str, parent: int) -> list[str]:
        """Likest first, under that parent if it has any."""
        key, (keys, positions) = self.look_up(text).key, self._in_order.get(parent) or self._in_order[ABSENT]
        start = max(bisect_left(keys, key) - NEIGHBOURS, 0)
        some = keys[start : start + 2 * NEIGHBOURS]
        found = process.extract(key, some, scorer=fuzz.ratio, limit=MOST_NEAREST, score_cutoff=LEAST_LIKENESS)
        slips = [label - self._first for label, _ in self.look_up(text).slips]
        nearest = dict.fromkeys([*(positions[start + at] for _, _, at in found), *slips])
        return [self._texts[at] for at in nearest][:MOST_NEAREST]

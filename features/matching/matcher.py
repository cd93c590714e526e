"""The matcher: respells labels, mends slips, reads text, and lets parents follow from their children.

It only ever fills a field or puts a known label in the place of an unknown one. No item's result depends on another.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.groups import Key, hashes_by_key
from features.items import Array, Items, read_only
from features.matching.labels import (
    ABSENT,
    FEWEST_TO_CONTRADICT,
    MENDED,
    RESPELLED,
    Labels,
    contradicted,
    identify,
    sales_together,
)  # fmt: skip
from features.matching.phrases import MOST_CHOICES, Fields, Phrases
from features.matching.reading import read
from features.matching.spellings import SHORTEST_WORD, Slips, folded, words_of
from features.matching.vocabulary import REMEMBERED, Vocabulary
from features.matching.words import encode, word_hashes
from features.spec import QUERY

CLEARLY_COMMONER = 5  # times the sales of any other label that a slip could be for
LONGEST_MENDED = 300  # characters of a title
_LONG_WORD = re.compile(rf"(?<!\w)[^\W\d_]{{{SHORTEST_WORD - 1},}}(?!\w)")


class Choice(NamedTuple):
    """One of several products that an item's text fits."""

    item: int
    labels: dict[str, str]
    sales: int


class Matches(NamedTuple):
    given: Items
    items: Items  # as the features see them: without a title that has nothing more to say
    names: list[str]  # the fields that are matched: labels, then numbers
    how: Array  # (names, items) as in `features.matching.labels`
    labels: Array  # (label fields, items)
    has_text: Array  # (items,) a title or a query
    unread: list[int]  # the items of which a query names no product
    contradictions: list[tuple[int, int, int]]  # an item, a field and its ancestor
    choices: list[Choice]

    @classmethod
    def unchanged(cls, items: Items) -> "Matches":
        return cls(
            items,
            items,
            [],
            np.zeros((0, len(items)), np.int8),
            np.zeros((0, len(items)), np.int64),
            np.zeros(len(items), bool),
            [],
            [],
            [],
        )

    def as_meant(self) -> Items:
        """The fields that were given, and no others, but spelt right."""
        is_spelt = (self.how == RESPELLED) | (self.how == MENDED)
        changed = (pair for pair in zip(self.names, is_spelt, strict=True) if pair[1].any())
        return self.given.replacing({name: np.where(own, self.items[name], self.given[name]) for name, own in changed})


@dataclass(frozen=True, eq=False)
class Matcher:
    fields: list[str]  # of labels: the product's, coarsest first, then the others, each after its parent
    numbers: list[str]
    title: str | None  # the text that may name the item
    takes_query: bool
    texts: list[str]  # the usual spelling of each label, in a run for each field
    aliases: list[dict[str, int]]  # for each field, the label of each further spelling
    known: Labels
    phrases: Phrases

    def match(self, items: Items) -> Matches:
        size, names, count = len(items), self._names, len(self.fields)
        hashes, how = hashes_by_key(items, self._keys), np.zeros((len(names), size), np.int8)
        labels, unknown, unnamed = identify(self.known, hashes, how, self.phrases.product)
        numbers = np.array([items[name] for name in self.numbers]).reshape(len(self.numbers), size)
        choices = np.zeros((size, MOST_CHOICES, self.phrases.product + 1), np.int32)
        fields = Fields(labels, np.zeros(labels.shape, np.int64), numbers, how, np.zeros(size, bool), choices)
        for item, field in unknown.tolist():
            self._resolve(fields, item, field, items[self.fields[field]][item])

        columns = self._read(fields, items, unnamed)
        hashes, changed, contradictions, ambiguous = _results(self.known, fields, hashes)
        for field in changed.tolist():
            name = names[field]
            columns[name] = (
                np.where(how[field], self._texts[labels[field]], items[name])
                if field < count
                else numbers[field - count]
            )
        matched = items.replacing(columns, zip(self.fields, read_only(hashes), strict=True)) if columns else items
        found = [choice for item in ambiguous.tolist() for choice in self._choices(fields, item)]
        asked = unnamed.tolist() if self.takes_query and QUERY in items.columns else ()
        unread = [item for item in asked if items[QUERY][item] and labels[: self.phrases.product, item].max() == ABSENT]
        at_odds = [each for each in contradictions.tolist() if not self._is_shorthand(labels[:, each[0]], *each[1:])]
        return Matches(items, matched, names, how, labels, fields.has_text, unread, at_odds, found)

    def nearest(self, matches: Matches, item: int, name: str) -> list[str]:
        """The labels most like an item's unknown one, within its root if that is known."""
        field = self.fields.index(name)
        root = int(matches.labels[self._ancestors[field][-1], item]) if self._ancestors[field] else ABSENT
        return self.vocabularies[field].nearest(matches.given[name][item], root)

    @cached_property
    def vocabularies(self) -> list[Vocabulary]:
        starts, found = np.searchsorted(self.known.field, np.arange(len(self.fields) + 1)).tolist(), []
        for field, aliases in enumerate(self.aliases):
            own = slice(starts[field], starts[field + 1])
            roots = self.known.implied[own, len(self._ancestors[field]) - 1].tolist()
            found.append(Vocabulary(self.texts[own], own.start, aliases, roots))
        return found

    @cached_property
    def _phrases(self) -> Array:
        return self.phrases.entries[:, 0].copy()

    @cached_property
    def _names(self) -> list[str]:
        return self.fields + self.numbers

    @cached_property
    def _keys(self) -> tuple[Key, ...]:
        return tuple((name,) for name in self.fields)

    @cached_property
    def _texts(self) -> Array:
        return np.array([*self.texts, None, None], object)  # so that ABSENT and UNKNOWN are positions too

    @cached_property
    def _ancestors(self) -> list[list[int]]:
        return [[field for field in line if field >= 0] for line in self.known.ancestors.tolist()]

    def _read(self, fields: Fields, items: Items, unnamed: Array) -> dict[str, Array]:
        """The query, then the title. Gives what the titles have to add: a query stands in for a missing one."""
        titles = items[self.title].tolist() if self.title else [None] * len(items)
        queries = items[QUERY].tolist() if self.takes_query and QUERY in items.columns else []
        queries = self._rest(fields, list(map(self._mended, queries)), True) if any(queries) else []
        for item in unnamed.tolist() if self.title else ():  # a title is mended only where it has to name the item
            titles[item] = self._mended(titles[item])
        titles = self._rest(fields, titles, False)
        if queries:
            titles = [title or query for title, query in zip(titles, queries, strict=True)]
        return {self.title: np.array(titles, object)} if self.title else {}

    def _rest(self, fields: Fields, texts: list[str | None], is_query: bool) -> list[str | None]:
        """Where titles are all that names a product, they stay whole."""
        rest, spent = read(self.known, self.phrases, fields, encode(texts), is_query)
        if self.phrases.product and self.title:
            texts = [text or None for text in rest.tobytes().decode().split("\0")[: len(texts)]]
        for item in spent.tolist():
            texts[item] = None
        return texts

    def _resolve(self, fields: Fields, item: int, field: int, text: str) -> None:
        _, label, slips, phrase = self.vocabularies[field].look_up(text)
        how, fields.phrases[field, item] = RESPELLED, phrase
        if field == 0 and label == ABSENT and not slips:  # a brand may be called by a part of its name
            entries = self.phrases.entries[slice(*self._phrases.searchsorted([phrase, phrase + 1]))]
            slips = [(each, True) for each in entries[:, 1].tolist() if self.known.field[each] == 0]
        if slips:
            label, how = self._meant(slips, field, fields.labels[:, item].tolist()), MENDED
        if label != ABSENT:
            fields.labels[field, item], fields.how[field, item] = label, how

    def _meant(self, slips: list[tuple[int, bool]], field: int, labels: list[int]) -> int:
        """One that has sold with all the item's related labels; failing that, a plain slip that fits its root."""
        known, line, product = self.known, self._ancestors[field], self.phrases.product
        related = [
            label
            for other, label in enumerate(labels)
            if label >= 0 and (other in line or field in self._ancestors[other] or max(field, other) < product)
        ]
        root = [labels[each] for each in line[-1:] if labels[each] >= 0]

        def has_sold_with(label: int, others: list[int]) -> bool:
            return all(sales_together(known.sets, known.set_sales, label, other) for other in others)

        fitting = [label for label, _ in slips if related and has_sold_with(label, related)]
        fitting = fitting or [label for label, is_plain in slips if is_plain and has_sold_with(label, root)]
        return _clearly_commonest(fitting, known.sales)

    def _is_shorthand(self, labels: Array, field: int, ancestor: int) -> bool:
        """A reference of the Luminor Marina does not contradict the model Luminor."""
        usual = self.known.implied[labels[field], self._ancestors[field].index(ancestor)]
        ours, theirs = (set(words_of(self.texts[label])) for label in (labels[ancestor], usual))
        return ours <= theirs or theirs <= ours

    def _mended(self, text: str | None) -> str | None:
        """As it is, unless it has a slip."""
        plain = folded(text or "")
        for word in _LONG_WORD.findall(plain, 0, LONGEST_MENDED):
            if (meant := self._word_meant(word)) != word:
                text = plain = (
                    re.sub(rf"\b{word}\b", meant, plain) if plain.count(word) > 1 else plain.replace(word, meant)
                )
        return text

    @cached_property
    def _word_meant(self) -> Callable[[str], str]:
        """A word that no title or label has is taken for the word of a label that it is plainly a slip for."""
        sales = Counter[str]()
        for text, count in zip(self.texts, self.known.sales.tolist(), strict=True):
            sales.update(dict.fromkeys(filter(str.isalpha, words_of(text)), count))
        words, counts = list(sales), np.array(list(sales.values()))
        slips, known = Slips(words, words), self.phrases.words

        @lru_cache(REMEMBERED)
        def word_meant(word: str) -> str:
            hashes = word_hashes(encode([word]))
            if len(hashes) != 1 or hashes[0] in known[known.searchsorted(hashes[0]) :][:1]:
                return word
            meant = _clearly_commonest([at for at, is_plain in slips.near(word) if is_plain], counts)
            return word if meant == ABSENT else words[meant]

        return word_meant

    def _choices(self, fields: Fields, item: int) -> Iterator[Choice]:
        known = self.known
        for *labels, sales in sorted(fields.choices[item].tolist(), key=lambda row: -row[-1]):
            own = [label for label in labels if label >= 0]
            implied = [each for label in own for each in known.implied[label].tolist() if each >= 0]
            given = [label for label in fields.labels[: len(labels), item].tolist() if label >= 0]
            by_field = {int(known.field[label]): self.texts[label] for label in (*implied, *given, *own)}
            if sales:
                yield Choice(item, {self.fields[field]: by_field[field] for field in sorted(by_field)}, sales)


def _clearly_commonest(labels: list[int], sales: Array) -> int:
    first, second = [*sorted(labels, key=lambda label: -sales[label]), ABSENT, ABSENT][:2]
    return first if second == ABSENT or sales[first] >= CLEARLY_COMMONER * sales[second] else ABSENT


@compiled
def _results(known: Labels, fields: Fields, given: Array) -> tuple[Array, Array, Array, Array]:
    """The labels' hashes, the fields that have changed, the `contradictions`, and the items with several choices."""
    hashes, is_changed = given.copy(), np.zeros(len(fields.how), np.bool_)
    contradictions, count = np.empty((given.shape[1], 3), np.int64), 0
    for item in range(given.shape[1]):
        for field in range(len(fields.how)):
            is_changed[field] |= fields.how[field, item] > 0
            if field < len(given) and fields.how[field, item]:
                hashes[field, item] = known.hashes[fields.labels[field, item]]
        for field in range(len(given)):
            ancestor = contradicted(known, fields.labels, item, field, FEWEST_TO_CONTRADICT)
            if ancestor >= 0:
                contradictions[count, 0], contradictions[count, 1], contradictions[count, 2] = item, field, ancestor
                count += 1
                break
    return hashes, np.flatnonzero(is_changed), contradictions[:count], np.flatnonzero(fields.choices[:, 1, -1])

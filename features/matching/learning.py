"""Learns the matcher from the sales: which spellings are one label, which labels go together, and what titles say."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from features.columns import Column
from features.estimate.tokens import token_table
from features.groups import groups_of, look_up, starts_of
from features.items import Array, Items, Sales, label_hash
from features.matching.labels import ABSENT, FROM_TEXT, Labels, identify, set_hashes
from features.matching.matcher import Matcher
from features.matching.phrases import PART, WHOLE, Phrases
from features.matching.spellings import Slips, are_sizes, label_key, words_of
from features.matching.words import encode, phrase_hashes, word_hashes
from features.spec import QUERY, Spec

# Two spellings stay two labels if their log prices differ by this much, and by this many standard errors.
APART, STANDARD_ERRORS, FEWEST_TO_TELL = 0.3, 4.0, 3
MOST_OF_A_SLIP, COMMONER = 2, 20  # sales of a mistyped label, and how many times more the right one has
IMPLIES = 0.9  # of a child's sales have one parent; the rest are mislabelled
DEPTH = 3  # ancestors that are followed
SHORTEST_PART, MOST_MEANINGS = 4, 8  # letters of a word that can stand for its label, and labels that it may stand for
MOST_USES = 3  # of such a word in the titles, for each sale of those labels
TITLES_TRIED, RELIABLE = 20_000, 0.7  # the share of its readings that have to be right
QUANTILES = np.r_[0.002, np.arange(1, 20) / 20, 0.998]
DISTANCES = ("mi", "mile", "miles", "km", "kms")
MOST_UNITS = 8


class _Spellings(NamedTuple):
    """Of one field."""

    texts: list[str]  # of its labels, commonest first
    others: dict[str, int]  # the position of each further spelling's label


def fit_matcher(spec: Spec, sales: Sales, product: Sequence[str], before: Matcher | None = None) -> Matcher:
    """`product` are the columns that name it, coarsest first. No price is read but to keep two spellings apart.

    A label of the matcher `before` keeps its spelling, and so its hash.
    """
    items, columns = sales.items, spec.columns
    product = [name for name in product if columns[name].type == "category"]
    others = [n for n in spec.inputs if columns[n].type in ("category", "grade") and not columns[n].flag]
    fields = list(dict.fromkeys([*product, *sorted(others, key=lambda name: len(spec.lineage(name)))]))
    kept = before.known.hashes if before else np.zeros(0, np.int64)
    spellings = [_spellings(name, columns[name], sales, kept) for name in fields]
    firsts = starts_of([each.texts for each in spellings]).tolist()
    texts = [text for each in spellings for text in each.texts]
    further = [
        {text: first + at for text, at in each.others.items()} for each, first in zip(spellings, firsts, strict=False)
    ]
    known = _labels(spec, items, fields, len(product), texts, firsts, further)

    titles = [name for name in spec.inputs if columns[name].type == "text"]
    title = min(titles, key=lambda name: sum(map(len, filter(None, items[name][:1000]))), default=None)
    numbers = [n for n in spec.inputs if columns[n].type == "number" and not items.missing(n).all()]
    written = [*texts, *(dict.fromkeys(items[title].tolist()) if title else ())]
    words, uses = np.unique(word_hashes(encode(written)), return_counts=True)
    found = _entries(texts, further, known, len(product), lambda phrases: look_up(words, uses, phrases, 0.0))
    entries = np.array(sorted(set(found)), np.int64).reshape(-1, 3)
    distinct, starts = np.unique(entries[:, 0], return_index=True)
    table = token_table(distinct, 1 << (3 * len(distinct) + 1).bit_length())
    phrases = Phrases(
        slots=table.tokens,
        firsts=np.r_[starts, 0][table.columns],
        entries=entries,
        is_reliable=np.ones(len(texts), bool),
        words=words,
        product=len(product),
        quantiles=np.array([_quantiles(items[name]) for name in numbers]).reshape(len(numbers), len(QUANTILES)),
        units=np.array([_units(name, columns[name]) for name in numbers], np.int64).reshape(len(numbers), MOST_UNITS),
        are_ordered=np.array([name in spec.orders for name in (*fields, *numbers)], bool),
        are_reliable=np.ones(len(numbers), bool),
    )
    matcher = Matcher(fields, numbers, title, spec.takes_query, texts, further, known, phrases)
    matcher = _with_reliability(matcher, items) if title else matcher
    if before and before.numbers == numbers:  # or one sale could decide whether every title's year is read
        return replace(matcher, phrases=matcher.phrases._replace(are_reliable=before.phrases.are_reliable))
    return matcher


def _spellings(name: str, column: Column, sales: Sales, kept: Array) -> _Spellings:
    hashes, group_of = groups_of(sales.items, (name,))
    values, sizes, log_prices = sales.items[name], np.bincount(group_of), np.log(sales.prices)
    usual = {label_hash(text): text for text, _ in Counter(filter(None, values.tolist())).most_common()[::-1]}
    means = np.bincount(group_of, log_prices) / sizes
    squares = np.bincount(group_of, (log_prices - means[group_of]) ** 2)

    def differ(one: int, other: int) -> bool:
        variance = (squares[one] + squares[other]) / max(sizes[one] + sizes[other] - 2, 1)
        error = np.sqrt(variance * (1 / sizes[one] + 1 / sizes[other]))
        is_far = abs(means[one] - means[other]) > max(APART, STANDARD_ERRORS * error)
        return bool(is_far and min(sizes[one], sizes[other]) >= FEWEST_TO_TELL)

    texts, key_of = list(column.levels), partial(label_key, is_size=are_sizes(list(usual.values())))
    by_key: dict[str, tuple[int, int | None]] = {key_of(text): (at, None) for at, text in enumerate(texts)}
    others = {short: at for at, text in enumerate(texts) if (short := text.removesuffix(" condition")) != text}
    aliases = {key_of(alias): label for alias, label in column.aliases.items()}
    groups = [group for group in np.lexsort((-sizes, ~np.isin(hashes, kept))).tolist() if hashes[group]]
    common = [usual[hashes[group]] for group in groups if sizes[group] >= COMMONER and not column.levels]
    slips = Slips(common, list(map(key_of, common)))

    def mended(group: int, text: str) -> str:
        """A rare label that is a slip from a common one, and sold for a price like that one's."""
        near = slips.near(key_of(text)) if sizes[group] <= MOST_OF_A_SLIP and key_of(text) not in by_key else []
        if len(near) != 1 or not near[0][1] or sizes[right := groups[near[0][0]]] < COMMONER * sizes[group]:
            return text
        return (
            common[near[0][0]]
            if abs(means[group] - means[right]) < 3 * np.sqrt(squares[right] / sizes[right])
            else text
        )

    for group in groups:
        text = usual[hashes[group]]
        meant = aliases.get(key_of(text)) or mended(group, text)
        at, leader = by_key.get(key := key_of(meant), (None, None))
        if at is not None and (meant != text or leader is None or not differ(leader, group)):
            others[text] = at
        elif not column.levels:
            by_key.setdefault(key, (len(texts), group if meant == text else None))
            others[text] = len(texts)
            texts.append(meant)
    others |= {alias: by_key[key][0] for alias, label in column.aliases.items() if (key := key_of(label)) in by_key}
    return _Spellings(texts, {text: at for text, at in others.items() if text != texts[at]})


def _labels(
    spec: Spec,
    items: Items,
    fields: list[str],
    product: int,
    texts: list[str],
    firsts: list[int],
    further: list[dict[str, int]],
) -> Labels:
    none, sections = np.zeros(0, np.int64), []
    for field, others in enumerate(further):
        own = {texts[label]: label for label in range(firsts[field], firsts[field + 1])}
        sections.append(sorted({label_hash(text): label for text, label in (others | own).items()}.items()))
    spellings, spelled = np.array([pair for section in sections for pair in section], np.int64).reshape(-1, 2).T.copy()
    ancestors = np.full((len(fields), DEPTH), -1)
    for field, name in enumerate(fields):
        line = [fields.index(each) for each in spec.lineage(name)[1:] if each in fields][-DEPTH:]
        ancestors[field, : len(line)] = line
    known = Labels(
        field=np.repeat(np.arange(len(fields)), np.diff(firsts)),
        sales=none,
        hashes=np.array(list(map(label_hash, texts)), np.int64),
        spellings=spellings,
        starts=starts_of(sections),
        spelled=spelled,
        ancestors=ancestors,
        implied=np.full((len(texts), DEPTH), ABSENT),
        sets=none,
        set_sales=none,
    )
    hashes = np.array([items.hashes(name) for name in fields], np.int64).reshape(len(fields), len(items))
    labels = identify(known, hashes, np.zeros(hashes.shape, np.int8), product)[0]
    groups = {some for size in range(1, product + 1) for some in combinations(range(product), size)}
    for (field, step), ancestor in np.ndenumerate(ancestors):
        if ancestor >= 0:
            groups.add((min(field, int(ancestor)), max(field, int(ancestor))))
            pairs = labels[[field, ancestor]]
            keys, counts = np.unique(np.array([len(texts), 1]) @ pairs[:, (pairs >= 0).all(axis=0)], return_counts=True)
            children, parents = np.divmod(keys, max(len(texts), 1))
            is_implied = counts >= IMPLIES * np.bincount(children, counts)[children]
            known.implied[children[is_implied], step] = parents[is_implied]
    together = (
        np.ascontiguousarray(labels[list(some)][:, (labels[list(some)] >= 0).all(axis=0)]) for some in sorted(groups)
    )
    sets, set_sales = np.unique(np.concatenate([none, *map(set_hashes, together)]), return_counts=True)
    return known._replace(
        sales=np.maximum(np.bincount(labels[labels >= 0], minlength=len(texts)), 1), sets=sets, set_sales=set_sales
    )


def _entries(
    texts: list[str], further: list[dict[str, int]], known: Labels, product: int, uses: Callable[[Array], Array]
) -> Iterator[tuple[int, int, int]]:
    """Each label whole. A product's may also be cut short, or be called by one word, as `Patek Philippe` is.

    But not by a word that the titles use far more often than its labels have sold, as they do `watch`.
    """
    whole = [*((text, label) for label, text in enumerate(texts)), *(pair for each in further for pair in each.items())]
    parts = defaultdict(set)
    for label in np.flatnonzero((known.field < product) & (known.sales > 1)).tolist():
        words = words_of(texts[label])
        if sum(map(str.isalpha, words)) >= len(words) / 2:
            for part in {*words, *("".join(words[:count]) for count in range(len(words)))} - {"".join(words)}:
                if len(part) >= SHORTEST_PART and not part.isdigit():
                    parts[part].add(label)
    cut = [
        (part, label)
        for (part, labels), used in zip(
            parts.items(), uses(phrase_hashes(encode(list(parts)), len(parts))), strict=True
        )
        if len(labels) <= MOST_MEANINGS and used <= MOST_USES * known.sales[list(labels)].sum()
        for label in labels
    ]
    for pairs, worth in ((whole, WHOLE), (cut, PART)):
        hashes = phrase_hashes(encode([text for text, _ in pairs]), len(pairs)).tolist()
        yield from ((phrase, label, worth) for phrase, (_, label) in zip(hashes, pairs, strict=True))


def _quantiles(values: Array) -> Array:
    """A flag's are NaN, so that no number in a text is taken for it."""
    given = values[~np.isnan(values)]
    return np.asarray(np.quantile(given, QUANTILES) if len(np.unique(given)) > 2 else QUANTILES * np.nan)


def _units(name: str, column: Column) -> list[int]:
    """Its own, or the last word of its name, as in `size_mm`. A distance that has none is in any."""
    words = words_of(name)
    units = words_of(column.unit or "")[:1] or [word for word in words[1:][-1:] if word.isalpha() and len(word) <= 4]
    is_distance = not {"mileage", "odometer", *DISTANCES}.isdisjoint((*words, *units))
    if is_distance:
        stated = [word[0] for word in (*units, *words) if word in DISTANCES]
        units = [unit for unit in DISTANCES if not stated or unit[0] == stated[0]]
    return [*phrase_hashes(encode(units), len(units)).tolist(), *[0] * MOST_UNITS][:MOST_UNITS]


def _with_reliability(matcher: Matcher, items: Items) -> Matcher:
    """Reads the newest titles with every field hidden, and sets what they gave against what the sales had."""
    items = items.take(slice(-TITLES_TRIED, None))
    every = np.ones(len(items), bool)
    actual = matcher.match(items.leaving_out([(matcher.title or "", every)]))
    hidden = [*matcher.fields, *matcher.numbers, *[QUERY] * (matcher.takes_query and QUERY in items.columns)]
    read = matcher.match(items.leaving_out((name, every) for name in hidden))
    count, was_read = len(matcher.fields), read.how == FROM_TEXT
    tried = was_read[:count] & (actual.labels >= 0)
    tries, hits = (
        np.bincount(read.labels[each], minlength=len(matcher.texts))
        for each in (tried, tried & (read.labels == actual.labels))
    )
    rates = [
        np.r_[np.abs(read.items[name] - items[name])[own & ~items.missing(name)] <= 0.5, 0].mean()
        for name, own in zip(matcher.numbers, was_read[count:], strict=True)
    ]
    phrases = matcher.phrases._replace(
        is_reliable=hits + 1 >= RELIABLE * (tries + 1), are_reliable=np.array(rates) >= RELIABLE
    )
    return replace(matcher, phrases=phrases)

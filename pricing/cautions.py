"""What was understood of an item, and what should make the reader of its range careful."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any, Literal, NamedTuple, NotRequired, get_args

import numpy as np
from typing_extensions import TypedDict

from features.compiled import compiled
from features.items import Array
from features.matching.labels import MENDED, REPLACED
from features.values.dates import iso_day
from features.values.numbers import plain_number
from features.values.parsers import quoted
from pricing.model import Model
from pricing.predictor import Priced
from pricing.seen import GIVEN, MISSING, UNSEEN

FAR = 0.25  # of a number's usual span, beyond either end of it; nearer than that, a new record is no surprise
STALE_DAYS = 90  # a season without a sale
OUTSIDE, NOTHING_NEW = UNSEEN + 1, UNSEEN + 2  # the second of a title that was given, but of which nothing is left

Code = Literal[
    "not_recognised", "contradiction", "unknown_label", "ambiguous", "out_of_range", "mended", "missing_fields", "stale"
]
_RANKS = {code: rank for rank, code in enumerate(get_args(Code))}  # gravest first


class Caution(TypedDict):
    code: Code
    field: NotRequired[str]
    fields: NotRequired[list[str]]  # that are missing, or that contradict each other
    nearest: NotRequired[list[str]]  # known labels
    items: NotRequired[list[dict[str, str]]]  # that the text fits


class Told(NamedTuple):
    """For each item. Items may share their lists."""

    matched: list[dict[str, Any]]
    cautions: list[list[Caution]]
    warnings: list[list[str]]  # a sentence for each caution


_Note = tuple[Caution, str]


def told(model: Model, priced: Priced) -> Told:
    """No label of a column that is not shown is given away."""
    matches, names, columns = priced.matches, tuple(model.seen.columns), model.spec.columns
    result, notes = Told([{} for _ in range(len(priced.days))], [], []), defaultdict[int, list[_Note]](list)
    for field, item, how in _changes(matches.how).tolist():
        name = matches.names[field]
        if field >= len(matches.labels):
            result.matched[item][name] = plain_number(matches.items[name].item(item))
        elif columns[name].show:
            result.matched[item][name] = label = matches.items[name][item]
            if how in (MENDED, REPLACED):
                sentence = f"{name} {quoted(matches.given[name][item])} was taken for {quoted(label)}."
                notes[item].append(({"code": "mended", "field": name, "nearest": [label]}, sentence))
    for item, note in _of_several_fields(model, priced) if matches.contradictions or matches.choices else ():
        notes[item].append(note)

    newest, unread = priced.market.last_day, set(matches.unread)
    for item, (kinds, day) in enumerate(zip(_doubts(model, priced).T.tolist(), priced.days.tolist(), strict=True)):
        cautions, warnings, unseen, is_unknown = _usual(names, tuple(kinds), newest, day * (day - newest > STALE_DAYS))
        if unseen or is_unknown or item in notes or item in unread:
            own = [*notes.get(item, ()), *(_unknown(model, priced, item, name) for name in unseen)]
            if (is_unknown or item in unread) and not any(caution["code"] == "ambiguous" for caution, _ in own):
                what = "Nothing about this item" if is_unknown else "No product in the query"
                own.append(
                    ({"code": "not_recognised"}, f"{what} was recognised, so the range is that of an unknown one.")
                )
            own = sorted([*own, *zip(cautions, warnings, strict=True)], key=lambda note: _RANKS[note[0]["code"]])
            cautions, warnings = [caution for caution, _ in own], [sentence for _, sentence in own]
        result.cautions.append(cautions)
        result.warnings.append(warnings)
    return result


def _doubts(model: Model, priced: Priced) -> Array:
    """(columns, items) as in `SeenGroups.columns`: GIVEN, MISSING, UNSEEN, OUTSIDE or NOTHING_NEW."""
    seen, lookup, matches = model.seen, priced.lookup, priced.matches
    kinds: Array = _with_outside(lookup.missing_or_unseen, lookup.numbers, seen.spans, len(seen.categories))
    for column, name in enumerate(seen.others, len(seen.categories) + len(seen.numbers)):
        if model.spec.columns[name].levels:  # a wording that is no level counts as none
            _mark(kinds, column, matches.items.hashes(name), UNSEEN)
        elif model.matcher and name == model.matcher.title:
            _mark(kinds, column, matches.has_text, NOTHING_NEW)
    return kinds


@lru_cache(maxsize=4096)
def _usual(
    names: tuple[str, ...], kinds: tuple[int, ...], newest: float, stale_day: float
) -> tuple[list[Caution], list[str], list[str], bool]:
    """For all items with these doubts: cautions, their sentences, the unseen fields, and whether nothing is known."""
    outside, missing, unseen = (
        [name for name, own in zip(names, kinds, strict=True) if own == kind] for kind in (OUTSIDE, MISSING, UNSEEN)
    )
    cautions: list[Caution] = [{"code": "out_of_range", "field": name} for name in outside]
    warnings = [f"{name} is far outside the values of past sales, so the range may not hold." for name in outside]
    if missing:
        subject = f"{', '.join(missing[:-1])} and {missing[-1]} are" if missing[1:] else f"{missing[0]} is"
        cautions.append({"code": "missing_fields", "fields": missing})
        warnings.append(f"{subject} missing, so the range allows for any.")
    if stale_day:
        cautions.append({"code": "stale"})
        days = stale_day - newest
        warnings.append(f"The newest sale is from {iso_day(newest)}, {days:.0f} days earlier. Add newer sales.")
    return cautions, warnings, unseen, bool(names) and GIVEN not in kinds and OUTSIDE not in kinds


def _unknown(model: Model, priced: Priced, item: int, name: str) -> _Note:
    matcher, matches, nearest = model.matcher, priced.matches, []
    if matcher and name in matcher.fields and model.spec.columns[name].show:
        nearest = matcher.nearest(matches, item, name)
    sentence = f'{name} "{matches.given[name][item] or ""}" was never seen in training, so the range is wider.'
    hint = f' The nearest is "{nearest[0]}".' if nearest else ""
    return {"code": "unknown_label", "field": name, "nearest": nearest}, sentence + hint


def _of_several_fields(model: Model, priced: Priced) -> Iterator[tuple[int, _Note]]:
    matches, columns = priced.matches, model.spec.columns
    for item, *fields in matches.contradictions:
        child, parent = (matches.names[field] for field in fields)
        both = (f"{n} {quoted(matches.items[n][item])}" if columns[n].show else f"this {n}" for n in (parent, child))
        sentence = f"No sale had {' with '.join(both)}, so one of them may be wrong."
        yield item, ({"code": "contradiction", "field": child, "fields": [parent, child]}, sentence)
    for item, choices in groupby(matches.choices, lambda choice: choice.item):
        items = [{name: label for name, label in choice.labels.items() if columns[name].show} for choice in choices]
        listed = "; ".join(" ".join(each.values()) for each in items if each)
        sentence = f"The text fits several items, and the range covers them all{': ' * bool(listed)}{listed}."
        yield item, ({"code": "ambiguous", "items": items}, sentence)


@compiled
def _changes(how: Array) -> Array:
    """(changes, 3): the field, the item and how."""
    found, count = np.empty((how.size, 3), np.int64), 0
    for field in range(how.shape[0]):
        for item in range(how.shape[1]):
            found[count, 0], found[count, 1], found[count, 2] = field, item, how[field, item]
            count += how[field, item] > 0
    return found[:count]


@compiled
def _mark(kinds: Array, column: int, is_given: Array, kind: int) -> None:
    for item in range(len(is_given)):
        if kinds[column, item] == MISSING and is_given[item]:
            kinds[column, item] = kind


@compiled
def _with_outside(missing_or_unseen: Array, numbers: Array, spans: Array, first_number: int) -> Array:
    """A number below zero is outside however wide its span, if no past sale's was."""
    kinds = missing_or_unseen.copy()
    for number in range(len(numbers)):
        least, most = spans[number, 0], spans[number, 1]
        for item in range(numbers.shape[1]):
            value = numbers[number, item]
            if value < least - FAR * (most - least) or value > most + FAR * (most - least) or value < 0 <= least:
                kinds[first_number + number, item] = OUTSIDE
    return kinds

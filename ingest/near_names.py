"""A field that a file of items lacks may be there under another name. Its values have to fit as well."""

from difflib import SequenceMatcher

import numpy as np

from features.names import Words, plain_name, words_of
from ingest.files.table import Table, distinct, is_words
from ingest.inference import keywords
from ingest.inference.types import numbers_of
from ingest.item_rows import parse_items
from pricing.model import Model
from pricing.seen import GIVEN

ROWS = 300  # that are tried
ALIKE = 0.8  # of two names' letters
# The share of the values that have to be known labels or usual numbers, with a like name and without.
SOME, MOST = 0.3, 0.7
FEWEST_LABELS = 3  # for values alone to tell: any two columns of yes and no agree
SYNONYMS = ("mileage odometer odo", "year yr yom", "area surface", "title description name item", "engine displacement")
UNITS = Words("mi mile miles km kms mm cm m in inch ft sqm sqft kg g lb lbs oz l cc hp bhp kw ct")


def near_columns(model: Model, table: Table, lacking: list[str], unused: list[str]) -> dict[str, str]:
    """For some of the `lacking` fields, the one of the `unused` columns that clearly holds it."""
    sample = table.take(np.delete(np.arange(len(table)), list(table.faults))[:ROWS])
    scores = {(name, theirs): _score(model, sample, name, theirs) for name in lacking for theirs in unused[:100]}
    found: dict[str, str] = {}
    for (name, theirs), score in sorted(scores.items(), key=lambda pair: -pair[1]):
        free = [pair for pair in scores if pair[0] not in found and pair[1] not in found.values()]
        rivals = [pair for pair in free if (pair[0] == name) != (pair[1] == theirs) and scores[pair] >= score]
        if score and (name, theirs) in free and not rivals:
            found[name] = theirs
    return found


def _score(model: Model, sample: Table, name: str, theirs: str) -> float:
    """0 if the column cannot be the field; more for a likelier name."""
    seen, column, likeness = (
        model.seen,
        model.spec.columns[name],
        _likeness(name, theirs, model.spec.columns[name].unit),
    )
    if column.type in ("category", "grade"):
        items = model.match(parse_items(sample, model.spec.fields, {name: theirs}).items).items
        is_known = seen.look_up(model.spec, items).missing_or_unseen[seen.columns.index(name)] == GIVEN
        known = is_known.sum() / max(np.sum(~items.missing(name)), 1)
        is_telling = known >= MOST and sum(map(is_words, set(items[name][is_known]))) >= FEWEST_LABELS
        return likeness + is_telling if known >= SOME else 0
    if column.type == "number" and likeness:
        numbers, (least, most) = numbers_of(sample[theirs]), seen.spans[seen.numbers.index(name)]
        return likeness * bool(np.sum((numbers >= least) & (numbers <= most)) > MOST * np.sum(~np.isnan(numbers)))
    return likeness * (column.type != "text" or any(map(is_words, distinct(sample[theirs]))))


def _likeness(name: str, theirs: str, unit: str | None) -> float:
    """A unit has to be the same, and no further word may make it another thing, as in `purchase year`."""
    ours, words = set(words_of(name)), set(words_of(theirs))
    further = " ".join(words - ours - {plain_name(unit or "")})
    if any(
        kind(further) for kind in (UNITS, keywords.OTHER_DATE, keywords.NOT_THE_SALE, keywords.SALE, keywords.CUSTOMER)
    ):
        return 0
    ours, words = ours - UNITS.whole or ours, words - UNITS.whole or words
    if ours and words and (ours <= words or words <= ours):
        return 1 + len(ours & words) / len(ours | words)
    if any(ours & {*group.split()} and words <= {*group.split()} for group in SYNONYMS) and words:
        return 1
    ratio = SequenceMatcher(None, plain_name(name), plain_name(theirs)).ratio()
    return ratio if ratio >= ALIKE else 0

"""What should make the reader of a range careful."""

from features.compiled import compiled
from features.items import Array, Items
from features.values.dates import iso_day
from pricing.model import Model
from pricing.predictor import Priced
from pricing.seen import MISSING, UNSEEN

FAR = 0.25  # of a number's usual span, beyond either end of it; nearer than that, a new record is no surprise
STALE_DAYS = 90  # a season without a sale
OUTSIDE = UNSEEN + 1


def doubts(model: Model, items: Items, priced: Priced) -> Array:
    """(columns, items) as in `SeenGroups.columns`: GIVEN, MISSING, UNSEEN or OUTSIDE."""
    seen, lookup = model.seen, priced.lookup
    kinds: Array = _with_outside(lookup.missing_or_unseen, lookup.numbers, seen.spans, len(seen.categories))
    for column, name in enumerate(seen.others, len(seen.categories) + len(seen.numbers)):
        if model.spec.columns[name].levels and kinds[column].any():  # a wording that is no level counts as none
            kinds[column, (kinds[column] == MISSING) & (items.hashes(name) != 0)] = UNSEEN
    return kinds


def warnings(model: Model, items: Items, priced: Priced) -> list[list[str]]:
    """Gravest first."""
    kinds, names = doubts(model, items, priced), model.seen.columns
    notes: list[list[str]] = [[] for _ in range(len(items))]
    for item, own in enumerate(kinds.T.tolist() if kinds.any() else ()):
        for kind in (UNSEEN, OUTSIDE):
            for name in [name for name, found in zip(names, own, strict=True) if found == kind] if kind in own else ():
                notes[item].append(
                    f"{name} is far outside the values of past sales, so the range may not hold."
                    if kind == OUTSIDE
                    else f'{name} "{items[name][item]}" was never seen in training, so the range is wider.'
                )
        if MISSING in own:
            *others, last = [name for name, found in zip(names, own, strict=True) if found == MISSING]
            subject = f"{', '.join(others)} and {last} are" if others else f"{last} is"
            notes[item].append(f"{subject} missing, so the range allows for any.")
    newest = priced.market.last_day
    for item, day in enumerate(priced.days.tolist()):
        if day - newest > STALE_DAYS:
            notes[item].append(
                f"The newest sale is from {iso_day(newest)}, {day - newest:.0f} days earlier. Add newer sales."
            )
    return notes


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

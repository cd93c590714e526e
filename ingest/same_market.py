"""Keeps one market's spec and sales out of another's database, and the spec true to the stored sales."""

from collections import Counter
from collections.abc import Collection

from features.errors import BadInput
from features.items import normalise_label
from features.names import Names, plain_name
from features.spec import Spec
from features.values.parsers import quoted
from ingest.sale_rows import SaleRows
from store.database import Database
from store.sales import load_sales, origins_in_use
from store.specs import last_spec

SAMPLE = 5_000  # the newest stored sales, which show the labels in use
FEWEST_TO_JUDGE = 20  # sales; a few may all be of new kinds
RECURRING = 0.9  # of a column's stored labels occur again; otherwise new ones are no surprise
FOREIGN = 0.95  # of a file's rows have a label that no stored sale has
FEWEST_LABELS = 3  # a file of one new brand is no other market
REMEDY = "Give each market a folder and a database of its own."


def stored_market(database: Database) -> Spec | None:
    """The spec of the stored sales, if there are any."""
    spec = last_spec(database)
    return spec if spec and len(load_sales(database, spec, newest=1)) else None


def unlike_columns(stored: Spec, names: Collection[str], new: Collection[str]) -> str | None:
    """Why a source is of another market: it has few of the item's columns, and more that are `new`."""
    found = Names(stored.item_fields).match(names)
    if len(found) >= len(stored.item_fields) / 2 or len(new) <= len(found):
        return None
    lacking = [name for name in stored.item_fields if name not in found]
    return f"it has {_listed(new)}, where the stored sales have {_listed(lacking)}"


def unlike_labels(database: Database, stored: Spec, rows: SaleRows) -> str | None:
    """Why a file is of another market: most columns whose labels recur hold none that is stored."""
    categories = [name for name in stored.item_fields if stored.columns[name].type == "category"]
    sales, judged, foreign = load_sales(database, stored, newest=SAMPLE), [], []
    for name in [name for name in categories if plain_name(name) in rows.values]:
        known, theirs = (
            Counter(normalise_label(str(label)) for label in labels.tolist()[:SAMPLE] if label is not None)
            for labels in (sales.items[name], rows.values[plain_name(name)])
        )
        recurring = sum(count for count in known.values() if count > 1)
        if theirs and recurring >= max(RECURRING * known.total(), FEWEST_TO_JUDGE):
            judged.append(name)
            unseen = sum(count for label, count in theirs.items() if label not in known)
            foreign += [name] * (len(theirs) >= FEWEST_LABELS and unseen >= FOREIGN * theirs.total())
    familiar = {*judged} - {*foreign}
    while nested := [name for name in foreign if stored.columns[name].within in familiar]:  # a new brand's models
        foreign, familiar = [name for name in foreign if name not in nested], familiar | {*nested}
    is_other = len(foreign) > len(judged) / 2
    return f"its values of {_listed(foreign)} are not those of the stored sales" if is_other else None


def other_market(source: str, reason: str) -> BadInput:
    return BadInput(
        f"{source} looks to be of another market: {reason}. Nothing was stored. {REMEDY} "
        "If it does belong here, import it again with --same-market."
    )


def require_own_database(spec: Spec, database: Database) -> None:
    if stored := stored_market(database):
        new = [name for name in spec.item_fields if Names(stored.columns).find(name) is None]
        if reason := unlike_columns(stored, spec.columns, new):
            raise BadInput(
                f"This folder's spec is not for the market in {database.name}: {reason}. {REMEDY} "
                "If its columns have only been renamed, import its files with --same-market."
            )


def require_recorded_columns(spec: Spec, database: Database) -> None:
    """The stored prices and dates are those of the columns that the spec named at the time."""
    stored = last_spec(database)
    others = {number: origin.other_columns(spec, stored) for number, origin in origins_in_use(database).items()}
    if outdated := sorted(number for number, columns in others.items() if columns):
        role, then = next(iter(others[outdated[0]].items()))
        stored_with = f"took their {role} from {quoted(then)}" if then else f"were stored without a {role}"
        raise BadInput(
            f"The spec has {role} = {quoted(getattr(spec, role))}, but some sales {stored_with}. Import their files "
            f"again, change the spec back, or remove them with: goingrate imports undo {' '.join(map(str, outdated))}"
        )


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(quoted, list(names)[:5])) + ", …" * (len(names) > 5)

"""The lines of a spec that the user has not edited follow the history: they are inferred again as it grows.

A spec holds a checksum of each line as inference wrote it. A line that no longer matches is the user's, and so is the
absence of one.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from xxhash import xxh32_hexdigest

from features.columns import Column
from features.disclosure import is_unfit_to_show
from features.errors import BadInput
from features.feature import Feature
from features.items import Items, Sales
from features.spec import Inferred, Spec
from features.values.parsers import to_json
from features.values.sales import stored_columns
from ingest.conventions import CONVENTIONS
from ingest.files.table import Table, build_table, distinct, is_empty, plain_cell
from ingest.inference.default_features import default_features
from ingest.inference.first_spec import SAMPLE, infer_spec, provisional
from ingest.inference.people import SAYS_NOTHING
from ingest.inference.types import CONSTANT, FEW, SELDOM_TWICE, UNFILLED, UNIQUE, has_labels_like_numbers
from ingest.item_rows import match_columns, parse_items
from store.database import Database
from store.sales import sample_sales

GROWTH = 1.25  # of the history, before it is read again; a spec that changed every night would move the prices
_KEY = 6  # digits of a checksum that stand for the line's name; the rest stand for its settings


def marked(spec: Spec, sales: int) -> Spec:
    """A spec that inference has written whole, from so many sales."""
    return _with_record(spec, sales, dict(_checksums(spec)))


def following_file(spec: Spec, table: Table, price: str) -> Spec:
    """With the columns that are not stored yet, or not rightly, and that this table of `sale_lines` shows more of."""
    if not _record(spec) or len(sales := table.without(table.faults)) < FEW:
        return spec
    matched, record = match_columns(table, spec) | {spec.price: price}, _record(spec)
    ours = {theirs: name for name, theirs in matched.items()}
    wanted = [
        theirs
        for theirs, name in ours.items()
        if _is_inferred(spec, name) and _may_change(spec.columns[name], sales, theirs)
    ]
    if {*spec.fields} <= matched.keys():  # or a new name may be an old column's
        wanted += [name for name in table.names if name not in ours and _key("columns", name) not in record]
    if not (wanted := [name for name in wanted if not all(map(is_empty, distinct(sales[name])))]):
        return spec
    try:
        fresh = infer_spec(table, price, matched.get(spec.date or ""), is_dated=False)
    except BadInput:  # the import will say what is wrong
        return spec
    columns = {}
    for theirs in [name for name in wanted if name in fresh.columns and name != fresh.sale_id]:
        name, column = ours.get(theirs, theirs), fresh.columns[theirs]
        if name not in spec.columns or column.type != "ignore" or column.store:
            columns[name] = column.model_copy(update={"within": ours.get(column.within or "", column.within)})
    merged = _with_columns(spec, columns)
    if merged.columns == spec.columns:
        return spec
    names = {name: matched.get(name, name) for name in merged.fields if name in matched or name in table.names}
    items = parse_items(sales.take(np.arange(0, len(sales), len(sales) // SAMPLE + 1)), merged.fields, names).items
    return _with_features(spec, merged, items, sales=0)


def following_history(
    spec: Spec, database: Database, distinct_sales: Callable[[Sales], Sales] = lambda sales: sales
) -> Spec:
    """`distinct_sales` leaves out copies, by which a history does not grow."""
    if spec.inferred is None:
        return _without_people_shown(spec, sample_sales(database, spec, SAMPLE)[1])
    if not spec.inferred.lines:
        return spec
    unread = {name: Column(type="text") for name, column in stored_columns(spec).items() if column.type == "ignore"}
    reading = Spec.from_dict(spec.to_dict() | {"columns": spec.columns | unread})
    stored, rows = sample_sales(database, reading, SAMPLE)
    sales = distinct_sales(rows) if stored else rows
    count = stored * len(sales) // max(len(rows), 1)
    if count < FEW or spec.inferred.sales / GROWTH < count < spec.inferred.sales * GROWTH:
        return spec
    table = _as_table(reading, sales)
    fresh = infer_spec(table, spec.price, spec.date, is_dated=False)
    with suppress(BadInput):  # a column that becomes numbers or dates has to be read from the text that is stored
        fresh = provisional(table, fresh)
    columns = {name: fresh.columns[name] for name in reading.item_fields if name in fresh.columns}
    merged = _with_columns(spec, {name: column for name, column in columns.items() if _is_inferred(spec, name)})
    return _with_features(spec, merged, distinct_sales(sample_sales(database, merged, SAMPLE)[1]).items, count)


def keeping_lines(spec: Spec, followed: Spec) -> Spec:
    """`spec` until the history has grown again, but showing no more than the one that followed it."""
    hidden = [name for name, column in spec.columns.items() if column.show and not followed.columns[name].show]
    kept = spec.hiding(hidden)
    rewritten = {_key("columns", name): _checksum(kept.columns[name]) for name in hidden}
    return _with_record(kept, followed.inferred.sales, _record(spec) | rewritten) if followed.inferred else kept


def changes(before: Spec, after: Spec) -> list[str]:
    """What a person would want to be told."""
    found = []
    for name, now in after.columns.items():
        then = before.columns.get(name, Column(type="ignore"))
        if now.type != then.type:
            found.append(
                f"{name} is left out: {now.note or 'as the spec says'}"
                if now.type == "ignore"
                else f"{name} is now read, as a {now.type}"
            )
        elif now.levels != then.levels:
            found.append(f"{name} has the levels {', '.join(now.levels)}")
        elif now.within != then.within and now.within:
            found.append(f"{name} nests in {now.within}")
        elif now.show != then.show:
            found.append(f"{name} is {'now' if now.show else 'no longer'} shown in comparables")
    ours, theirs = after.features, before.features
    features = {
        "added": [name for name in ours if name not in theirs],
        "removed": [name for name in theirs if name not in ours],
        "changed": [name for name in ours if theirs.get(name, ours[name]) != ours[name]],
    }
    return found + [f"features {how}: {', '.join(names)}" for how, names in features.items() if names]


def _may_change(column: Column, sales: Table, theirs: str) -> bool:
    if column.type == "number":
        return has_labels_like_numbers(sales[theirs])
    return (
        column.type == "ignore"
        and not column.store
        and column.note in (UNFILLED, CONSTANT, UNIQUE, SELDOM_TWICE, SAYS_NOTHING)
    )


def _without_people_shown(spec: Spec, sales: Sales) -> Spec:
    """A spec with no checksums is the user's throughout, but nothing says that they chose to show a customer."""
    days = sales.days if spec.date else None
    shown = [name for name in spec.item_fields if spec.columns[name].show]
    hidden = [name for name in shown if is_unfit_to_show(spec.columns[name], sales.items[name], sales.prices, days)]
    return _with_record(spec.hiding(hidden), len(sales), {}) if hidden else spec


def _with_columns(spec: Spec, fresh: Mapping[str, Column]) -> Spec:
    """Without features. A column keeps its type if one of the user's own features reads it."""
    own = [name for name in spec.features if not _is_inferred(spec, name, "features")]
    is_read = {column for name in own for column in spec.columns_of(name)}
    columns = dict(spec.columns)
    for name, column in fresh.items():
        if column.within not in (*columns, *fresh):
            column = column.model_copy(update={"within": None})
        if name not in columns or (columns[name].type != column.type and name not in is_read):
            columns[name] = column
        elif columns[name].type == column.type:
            kept = {setting: getattr(columns[name], setting) for setting in CONVENTIONS}
            columns[name] = column.model_copy(update=kept)
        else:
            columns[name] = columns[name].model_copy(update={"show": columns[name].show and column.show})
    return Spec.from_dict(spec.to_dict() | {"columns": columns, "features": {}})


def _with_features(spec: Spec, merged: Spec, items: Items, sales: int) -> Spec:
    """`merged` has the new columns. It gets the user's features and the default ones, as far as they go together."""
    record, defaults = _record(spec), default_features(merged, items)
    deleted = [name for name in defaults if name not in spec.features and _key("features", name) in record]
    unread = {*spec.item_fields} - {*spec.inputs}
    dropped = unread & {source for name in deleted for source in defaults[name].sources}
    own = {name: each for name, each in spec.features.items() if not _is_inferred(spec, name, "features")}
    read_by_own = {name: each for name, each in spec.features.items() if any(name in o.sources for o in own.values())}
    fresh = {name: each for name, each in defaults.items() if name not in deleted and not dropped & {*each.sources}}
    for name, feature in (fresh | read_by_own | own).items():
        with suppress(BadInput):  # as a statistic of a column whose effect the user has declared is
            merged = merged.with_features(merged.features | {name: feature})
    if not own.keys() <= merged.features.keys() or (spec.estimate and not merged.estimate):
        return _with_record(spec, sales, record)
    written = dict(_checksums(spec))
    theirs = {key for key in written.keys() | record.keys() if written.get(key) != record.get(key)}
    now = {key: checksum for key, checksum in _checksums(merged) if key not in theirs}
    return _with_record(merged, sales, now | {key: record[key] for key in record if key in theirs})


def _as_table(spec: Spec, sales: Sales) -> Table:
    columns = [
        [plain_cell(to_json(column, value)) for value in sales.items[name]] for name, column in spec.fields.items()
    ]
    rows = zip(*columns, sales.prices.tolist(), strict=True)
    return build_table("The stored sales", [*spec.fields, spec.price], enumerate(rows))


def _is_inferred(spec: Spec, name: str, section: str = "columns") -> bool:
    lines = getattr(spec, section)
    return name in lines and _record(spec).get(_key(section, name)) == _checksum(lines[name])


def _record(spec: Spec) -> dict[str, str]:
    return {line[:_KEY]: line[_KEY:] for line in spec.inferred.lines.split()} if spec.inferred else {}


def _with_record(spec: Spec, sales: int, record: Mapping[str, str]) -> Spec:
    inferred = Inferred(sales=sales, lines=" ".join(key + checksum for key, checksum in record.items()))
    return Spec.from_dict(spec.to_dict() | {"inferred": inferred})


def _checksums(spec: Spec) -> Iterator[tuple[str, str]]:
    for section in ("columns", "features"):
        yield from ((_key(section, name), _checksum(line)) for name, line in getattr(spec, section).items())


def _key(section: str, name: str) -> str:
    return xxh32_hexdigest(f"{section} {name}".encode(errors="replace"))[:_KEY]


def _checksum(line: Column | Feature) -> str:
    """Without the conventions, which imports write too."""
    settings: dict[str, Any] = line.model_dump(mode="json", exclude_defaults=True, exclude={*CONVENTIONS})
    return xxh32_hexdigest(orjson.dumps([getattr(line, "kind", None), settings], option=orjson.OPT_SORT_KEYS))[:4]

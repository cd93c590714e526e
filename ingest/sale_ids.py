"""Which column of a file identifies its sales."""

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.names import Names
from features.spec import Spec
from features.values.parsers import quoted
from features.values.sales import INFERRED_ID, LABEL, SaleRules, has_inferred_id
from ingest.files.table import Table, counted, is_empty
from ingest.inference import keywords
from ingest.inference.roles import named
from ingest.inference.types import numbers_of
from ingest.item_rows import parse_cells


def with_sale_id(spec: Spec, table: Table, given: str | None) -> tuple[Spec, str | None]:
    """The spec with an id, if it or the table has one, and the table's name for the column that holds it."""
    if len(table.faults) < len(table):  # or else it only lists refunds
        table = table.without(table.faults)
    names = Names(table.names)
    if given:
        theirs = named(table, given, "--id")
        if repeats := [cell for cell, rows in counted(table[theirs]) if rows > 1 and not is_empty(cell)]:
            raise BadInput(f"{table.name}: --id names {quoted(theirs)}, which repeats {quoted(repeats[0])}.")
        return _naming(spec, theirs, LABEL), theirs
    own, declared = spec.sale_id and names.find(spec.sale_id), names.find("sale_id")
    if own and not (has_inferred_id(spec) and (declared or _numbers_the_rows(table, own))):
        return spec, own
    if declared:
        return spec, declared
    columns = Names(spec.columns)
    unused = [name for name in table.names if spec.columns.get(columns.find(name) or "", INFERRED_ID).type == "ignore"]
    keys = [name for name in unused if keywords.is_sale_id(name) and _is_key(table, name, spec)]
    if not keys:
        return spec, None
    theirs = max(keys, key=keywords.SALE_RECORD)  # an order's number says more than a bare id
    return (spec if spec.sale_id else _naming(spec, theirs, INFERRED_ID)), theirs


def _naming(spec: Spec, theirs: str, column: Column) -> Spec:
    name = Names(spec.columns).find(theirs) or theirs
    if name in (spec.price, spec.date, *spec.inputs):
        raise BadInput(f"--id names {quoted(name)}, which the model reads. Name another column, or edit the spec.")
    former = {spec.sale_id: Column(type="ignore", note="a row id")} if spec.sale_id in spec.columns else {}
    return Spec.from_dict(spec.to_dict() | {"sale_id": name, "columns": spec.columns | former | {name: column}})


def _is_key(table: Table, name: str, spec: Spec) -> bool:
    parsed = parse_cells(table[name], SaleRules(spec).sale_id)
    ids = list(filter(None, parsed.by_row().tolist()))
    is_unique = len(set(ids)) == len(ids) > len(table) / 2
    return is_unique and not parsed.errors and not _numbers_the_rows(table, name)


def _numbers_the_rows(table: Table, name: str) -> bool:
    """Counting from the top, as a spreadsheet or a data frame does, with or without a header row."""
    numbers = numbers_of(table[name])
    return bool(numbers[0] <= 2 and np.mean(np.diff(numbers, prepend=numbers[0] - 1) == 1) > 0.9)

"""The columns that a file of items gains, and the counts of what is in them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ingest.files.table import EMPTY, Table, are_empty, as_cells, is_words
from ingest.item_rows import ItemRows
from pricing.cautions import Caution, told
from pricing.market import Market
from pricing.predictor import Priced, predict
from pricing.seen import GIVEN

QUANTILES, NOT_PRICED, CAUTIONS, MATCHED = ["q10", "q50", "q90"], "not_priced", "cautions", "matched"
ADDED = [*QUANTILES, NOT_PRICED, CAUTIONS, MATCHED]
HEADING = "a heading, not an item"
_IN_SHORT = {
    "not_recognised": "nothing recognised",
    "contradiction": "{} contradicts another field",
    "unknown_label": "{} never seen",
    "ambiguous": "fits several items",
    "out_of_range": "{} far outside past sales",
    "mended": "{} mended",
    "missing_fields": "{} missing",
    "stale": "no recent sales",
}


@dataclass
class FileSummary:
    rows: int = 0
    priced: int = 0
    not_priced: int = 0
    first_problem: str | None = None
    with_cautions: int = 0
    cautions: dict[str, int] = field(default_factory=dict)  # rows, by what is the matter


def priced_rows(market: Market, rows: ItemRows, summary: FileSummary, names_sheet: bool) -> pd.DataFrame:
    """The ADDED columns by line, but for empty rows. They are counted in `summary`."""
    table, priced = rows.table, predict(market.model, rows.items, market)
    rows = rows._replace(problems=rows.problems | dict.fromkeys(_headings(table, priced, rows.errors), HEADING))
    is_item = np.isin(np.arange(len(table)), rows.usable)
    matched, cautions, warnings = told(market.model, priced)
    texts = {CAUTIONS: list(map(" ".join, warnings)), MATCHED: [_listed(each) if each else "" for each in matched]}

    counts = Counter[str]()
    for name, errors in rows.unreadable.items():
        for row in [row for row in errors if is_item[row]]:
            texts[CAUTIONS][row] = f"{errors[row]} It was left out. {texts[CAUTIONS][row]}".strip()
            counts[f"{name} cannot be read"] += 1
    some = [cautions[row] for row in rows.usable.tolist() if cautions[row]]
    shared = {id(each): each for each in some}  # most rows share a few lists
    for key, count in Counter(map(id, some)).items():
        for caution in shared[key]:
            for kind in _in_short(caution):
                counts[kind] += count

    frame = pd.DataFrame(np.where(is_item[:, None], priced.ranges, np.nan), table.frame.index, QUANTILES)
    frame[NOT_PRICED] = as_cells(map(rows.problems.get, range(len(table))))
    for name, own in texts.items():
        frame[name] = as_cells(
            [(text or None) if wanted else None for text, wanted in zip(own, is_item.tolist(), strict=True)]
        )
    summary.rows, summary.priced = summary.rows + len(table), summary.priced + int(is_item.sum())
    summary.not_priced += len(rows.problems)
    summary.with_cautions += int(frame[CAUTIONS].notna().sum())
    summary.cautions = dict(Counter(summary.cautions) + counts)
    if rows.problems and not summary.first_problem:
        summary.first_problem = f"sheet {table.layout.sheet}, " * names_sheet + rows.describe(min(rows.problems))
    return frame.drop(table.frame.index[[row for row, why in rows.problems.items() if why == EMPTY]])


def _listed(matched: dict[str, object]) -> str:
    return "; ".join([f"{name}: {value}" for name, value in matched.items()])


def _in_short(caution: Caution) -> list[str]:
    names = [caution["field"]] if "field" in caution else caution.get("fields", [""])
    return [_IN_SHORT[caution["code"]].format(name) for name in names]


def _headings(table: Table, priced: Priced, errors: dict[int, str]) -> list[int]:
    """Rows that repeat the header, or that have one cell where most have more, with nothing known in it."""
    model, filled = priced.market.model, np.array([~are_empty(table[name]) for name in table.names])
    is_name = [(table[name] == top) | ~own for name, top, own in zip(table.names, table.header, filled, strict=True)]
    found, counts = np.flatnonzero(np.logical_and.reduce(is_name)).tolist(), filled.sum(axis=0)
    is_text = np.array([model.spec.columns[name].type == "text" for name in model.seen.columns], bool)
    for row in np.flatnonzero(counts == 1).tolist() if np.sum(counts > 1) >= np.sum(counts == 1) else ():
        name, is_known = table.names[np.argmax(filled[:, row])], priced.lookup.missing_or_unseen[:, row] == GIVEN
        is_unreadable = row in errors and name != table.names[0]
        if is_words(table[name][row]) and not is_unreadable and not is_known[~is_text].any():
            found += [row] * (not is_known.any() or _is_shouted(table, name, row))
    return [row for row in found if row not in table.faults]


def _is_shouted(table: Table, name: str, row: int) -> bool:
    """In capitals, with no digit, where the column's other cells are not."""
    text, others = str(table[name][row]), [str(cell) for cell in table[name].categories[:200]]
    return text.isupper() and not any(map(str.isdigit, text)) and sum(map(str.isupper, others)) < len(others) / 2

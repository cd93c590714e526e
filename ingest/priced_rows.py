"""The columns that a file of items gains, and the counts of what is in them."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from features.items import Array
from ingest.files.table import EMPTY, Table, are_empty, as_cells, counted, is_words
from ingest.item_rows import ItemRows
from pricing.cautions import OUTSIDE, STALE_DAYS, doubts, warnings
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict
from pricing.seen import GIVEN, MISSING, UNSEEN

QUANTILES, NOT_PRICED, CAUTIONS = ["q10", "q50", "q90"], "not_priced", "cautions"
ADDED = [*QUANTILES, NOT_PRICED, CAUTIONS]
HEADING = "a heading, not an item"
_KINDS = {UNSEEN: "never seen", OUTSIDE: "far outside past sales", MISSING: "missing"}
_MIXER = np.uint64(0x9E3779B97F4A7C15)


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
    model, table, items = market.model, rows.table, rows.items
    priced = predict(model, items, market)
    kinds = doubts(model, items, priced)
    rows = rows._replace(problems=rows.problems | dict.fromkeys(_headings(model, table, kinds), HEADING))
    is_item = np.isin(np.arange(len(table)), rows.usable)

    # Rows with the same cautions are many, so the sentences are made once for each kind.
    is_stale = priced.days - market.last_day > STALE_DAYS
    keys = (priced.days * is_stale).astype(np.int64).view(np.uint64)
    for name, own in zip(model.seen.columns, kinds, strict=True):
        keys = keys * _MIXER + (np.where(own == UNSEEN, items.hashes(name), own) if UNSEEN in own else own).astype(
            np.uint64
        )
    _, firsts, kind_of = np.unique(keys, return_index=True, return_inverse=True)
    examples = items.take(firsts)
    sentences = np.array(
        [" ".join(each) for each in warnings(model, examples, predict(model, examples, market))], object
    )
    cautions = sentences[kind_of]
    counts = Counter[str]()
    for name, errors in rows.unreadable.items():
        for row, error in errors.items():
            cautions[row] = f"{error} It was left out. {cautions[row]}".strip()
        counts[f"{name} cannot be read"] += int(is_item[list(errors)].sum())
    for kind, text in _KINDS.items():
        for name, own in zip(model.seen.columns, kinds, strict=True):
            counts[f"{name} {text}"] += int(np.sum((own == kind) & is_item)) - counts[f"{name} cannot be read"] * (
                kind == MISSING
            )
    counts["no recent sales"] += int(np.sum(is_stale & is_item))
    cautions[~is_item | (cautions == "")] = None

    summary.rows, summary.priced = summary.rows + len(table), summary.priced + int(is_item.sum())
    summary.not_priced += len(rows.problems)
    summary.with_cautions += int(pd.notna(cautions).sum())
    summary.cautions = dict(Counter(summary.cautions) + counts)
    if rows.problems and not summary.first_problem:
        summary.first_problem = f"sheet {table.layout.sheet}, " * names_sheet + rows.describe(min(rows.problems))
    frame = pd.DataFrame(np.where(is_item[:, None], priced.ranges, np.nan), table.frame.index, QUANTILES)
    frame[NOT_PRICED], frame[CAUTIONS] = as_cells(map(rows.problems.get, range(len(table)))), as_cells(cautions)
    return frame.drop(table.frame.index[[row for row, why in rows.problems.items() if why == EMPTY]])


def _headings(model: Model, table: Table, kinds: Array) -> list[int]:
    """Rows that repeat the header, or that have one cell where others have more, with nothing known in it."""
    filled = np.array([~are_empty(table[name]) for name in table.names])
    repeats = np.logical_and.reduce(
        [(table[name] == top) | ~own for name, top, own in zip(table.names, table.header, filled, strict=True)]
    )
    found = np.flatnonzero(repeats & filled.any(axis=0)).tolist()
    counts = filled.sum(axis=0)
    for row in np.flatnonzero(counts == 1).tolist() if np.sum(counts > 1) >= np.sum(counts == 1) else ():
        name = table.names[np.argmax(filled[:, row])]
        given = [each for each, own in zip(model.seen.columns, kinds, strict=True) if own[row] == GIVEN]
        is_title = any(model.spec.columns[each].type == "text" for each in given)
        if is_words(table[name][row]) and (_is_unlike_a_title(table, name, row) if is_title else not given):
            found.append(row)
    return [row for row in found if row not in table.faults]


def _is_unlike_a_title(table: Table, name: str, row: int) -> bool:
    text = str(table[name][row])
    others = [str(cell) for cell, _ in counted(table[name])[:2_000] if cell and cell != text]
    is_shouted = text.isupper() and not any(map(str.isdigit, text)) and sum(map(str.isupper, others)) < len(others) / 2
    return is_shouted or not set(re.findall(r"\w+", text.casefold())) & set(
        re.findall(r"\w+", " ".join(others).casefold())
    )

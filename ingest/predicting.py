"""A file of items in, the same file with their ranges out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from features.errors import BadInput
from features.spec import Spec
from ingest.files.source import Source
from ingest.files.table import Cells, Table, unique_names
from ingest.files.writing import check_target, write_tables
from ingest.item_rows import ItemFile
from pricing.predictor import predict
from service.live import Live

ADDED = {"q10": float, "q50": float, "q90": float, "not_priced": str}


@dataclass
class Priced:
    rows: int = 0
    priced: int = 0
    not_priced: int = 0
    first_problem: str | None = None


def predict_file(
    live: Live,
    source: Path,
    target: Path,
    warn: Callable[[str], None] = lambda text: None,
    sheet: str | None = None,
    encoding: str | None = None,
    edited: Callable[[], Spec | None] = lambda: None,
) -> Priced:
    """Every row and column is kept. A row that the service would refuse has its reason in place of a range."""
    check_target(target)
    if source.exists() and target.exists() and target.samefile(source):
        raise BadInput(f"The output would replace the input, {source.name}. Give it another name.")
    file, count = ItemFile(Source(source, sheet, encoding, warn), live.model.spec, live.known_columns, edited), Priced()
    # Ranges from an earlier run are kept, under other names.
    names = unique_names([*ADDED, *file.types])[len(ADDED) :]

    def parts() -> Iterator[Table]:
        for table, items, problems in file:
            rows = np.delete(np.arange(len(table)), list(problems))
            ranges = predict(live.model, items.take(rows), live.market).prices if len(rows) else np.empty((0, 3))
            codes = np.zeros(len(table), np.int32)
            codes[rows] = np.arange(1, len(rows) + 1)
            added = [Cells([None, *quantile], codes) for quantile in ranges.T.tolist()]
            reasons = np.zeros(len(table), np.int32)
            reasons[list(problems)] = np.arange(1, len(problems) + 1)
            added.append(Cells([None, *problems.values()], reasons))
            count.rows, count.priced = count.rows + len(table), count.priced + len(rows)
            count.not_priced += len(problems)
            if problems and not count.first_problem:
                count.first_problem = f"line {table.lines[min(problems)]}: {problems[min(problems)]}"
            header = [
                old if name == new else new for old, name, new in zip(table.header, table.columns, names, strict=True)
            ]
            columns = dict(zip([*names, *ADDED], [*table.columns.values(), *added], strict=True))
            yield replace(table, header=[*header, *ADDED], columns=columns)

    types = dict(zip(names, file.types.values(), strict=True)) | {name: {kind} for name, kind in ADDED.items()}
    write_tables(target, parts(), types)
    return count

"""A file of items in, the same file with their ranges out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from features.errors import BadInput
from features.spec import Spec
from ingest.files.source import Source
from ingest.files.table import as_cells, unique_names
from ingest.files.writing import check_target, write_frames
from ingest.item_rows import ItemFile
from pricing.market import Market
from pricing.predictor import predict

QUANTILES, NOT_PRICED = ["q10", "q50", "q90"], "not_priced"


@dataclass
class FileSummary:
    rows: int = 0
    priced: int = 0
    not_priced: int = 0
    first_problem: str | None = None


def predict_file(
    market: Market,
    source: Source,
    target: Path,
    also_accepted: Iterable[str] = (),
    edited: Callable[[], Spec | None] = lambda: None,
) -> FileSummary:
    """Every row and column is kept. A row that the service would refuse has its reason in place of a range."""
    check_target(target)
    if source.path.exists() and target.exists() and target.samefile(source.path):
        raise BadInput(f"The output would replace the input, {source.name}. Give it another name.")
    file, count, added = (
        ItemFile(source, market.model.spec, also_accepted, edited),
        FileSummary(),
        [*QUANTILES, NOT_PRICED],
    )
    names = unique_names([*added, *file.types])[len(added) :]  # ranges from an earlier run are kept, under other names

    def frames() -> Iterator[pd.DataFrame]:
        for rows in file:
            ranges, usable = np.full((len(rows.table), 3), np.nan), rows.usable
            if len(usable):
                ranges[usable] = predict(market.model, rows.items.take(usable), market).ranges
            count.rows, count.priced = count.rows + len(ranges), count.priced + len(usable)
            count.not_priced += len(rows.problems)
            if rows.problems and not count.first_problem:
                count.first_problem = rows.describe(min(rows.problems))
            frame = rows.table.frame.set_axis(names, axis=1)
            frame[QUANTILES], frame[NOT_PRICED] = ranges, as_cells(map(rows.problems.get, range(len(ranges))))
            yield frame

    header = [old if name == new else new for old, name, new in zip(file.header, file.types, names, strict=True)]
    types = dict(zip(names, file.types.values(), strict=True))
    types[NOT_PRICED] = {str}
    write_frames(target, [*header, *added], frames(), types)
    return count

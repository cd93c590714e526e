"""A file of items in, the same file with their ranges out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from features.errors import BadInput
from features.spec import Spec
from ingest.files.extending import Extension, extend_delimited
from ingest.files.extending_workbooks import extend_workbook
from ingest.files.source import Source
from ingest.files.table import as_cells, unique_names
from ingest.files.writing import check_target, write_frames
from ingest.item_file import ItemFile
from ingest.near_names import near_columns
from ingest.priced_rows import ADDED, CAUTIONS, MATCHED, NOT_PRICED, FileSummary, priced_rows
from pricing.market import Market

SHEET = "sheet"  # the column that tells them apart, where several go into one table


def predict_file(
    market: Market,
    source: Source,
    target: Path,
    edited: Callable[[], Spec | None] = lambda: None,
) -> FileSummary:
    """Every row and column is kept. A row that is no item has the reason in place of a range."""
    suffix = check_target(target)
    if source.path.exists() and target.exists() and target.samefile(source.path):
        raise BadInput(f"The output would replace the input, {source.name}. Give it another name.")
    later: list[str] = []
    source, warn = replace(source, every_sheet=True, warn=later.append), source.warn
    read = partial(ItemFile, spec=market.model.spec, edited=edited, near=partial(near_columns, market.model))
    first = read(source)
    sheets = first.layout.like_sheets
    files = [first if sheet == first.layout.sheet else read(replace(source, sheet=sheet)) for sheet in sheets] or [
        first
    ]
    for note in (*(note for file in files for note in file.notes(ADDED, len(files) > 1)), *later):
        warn(note)

    summary = FileSummary()

    def extension(file: ItemFile) -> Extension:
        parts = (priced_rows(market, rows, summary, len(files) > 1) for rows in file)
        return Extension(file.layout, len(file.header), _renamed(file), ADDED, parts)

    if sheets and suffix == ".xlsx":
        extend_workbook(source, list(map(extension, files)), target)
    elif first.layout.separator and _is_same_text(source, suffix):
        extend_delimited(source, extension(first), target, first.decimal_mark, first.has_long_rows)
    else:
        _convert(market, files, target, summary)
    return summary


def _is_same_text(source: Source, suffix: str) -> bool:
    """Asking for CSV from TSV, or the reverse, is asking for the other separator."""
    theirs = {part.lower() for part in source.path.suffixes[-2:]}
    return any(
        suffix.startswith(wanted) and other not in theirs for wanted, other in ((".csv", ".tsv"), (".tsv", ".csv"))
    )


def _renamed(file: ItemFile) -> dict[int, str]:
    """Ranges from an earlier run are kept, under other names."""
    names = unique_names([*ADDED, *file.types])[len(ADDED) :]
    return {at: new for at, (old, new) in enumerate(zip(file.types, names, strict=True)) if new != old}


def _convert(market: Market, files: Sequence[ItemFile], target: Path, summary: FileSummary) -> None:
    """Into another format, which gets the table alone."""

    def frames(file: ItemFile) -> Iterator[pd.DataFrame]:
        names = [_renamed(file).get(at, name) for at, name in enumerate(file.types)]
        for rows in file:
            yield rows.table.frame.set_axis(names, axis=1).join(priced_rows(market, rows, summary, len(files) > 1))

    if len(files) == 1:
        [file], renamed = files, _renamed(files[0])
        header = [renamed.get(at, written) for at, written in enumerate(file.header)]
        types = {renamed.get(at, name): kinds for at, (name, kinds) in enumerate(file.types.items())}
        return write_frames(
            target, [*header, *ADDED], frames(file), types | {NOT_PRICED: {str}, CAUTIONS: {str}, MATCHED: {str}}
        )
    sheets = [(file.layout.sheet, frame) for file in files for frame in frames(file)]
    whole = pd.concat([frame.astype(object) for _, frame in sheets], ignore_index=True)
    own = [name for name in whole.columns if name not in ADDED]
    columns = {name: as_cells(whole[name].where(whole[name].notna(), None)) for name in (*own, *ADDED)}
    columns[unique_names([*columns, SHEET])[-1]] = as_cells(name for name, frame in sheets for _ in range(len(frame)))
    return write_frames(target, list(columns), [pd.DataFrame(columns)])

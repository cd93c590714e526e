"""Items that take a row for each of their photos."""

import re

import numpy as np

from features.items import Array
from ingest.files.table import Cells, Table
from ingest.inference import keywords
from ingest.inference.types import numbers_of, text_share

PHOTO_ROW = "another photo of the item above"
WHOLESALE = 0.2  # of the rows; where no id says so, fewer equal rows may be true twins
_IMAGE = re.compile(r"\S*\.(jpe?g|png|webp|gif|avif|heic)(\?\S*)?|https?://\S*(image|img|photo)\S*", re.I)


def photo_rows(table: Table) -> Array:
    """The positions of the rows that repeat an earlier one in all but the photo and its number."""
    photos = [name for name in table.names if text_share(table[name], _IMAGE.fullmatch) > 0.8]
    if not photos:
        return np.zeros(0, np.int64)
    kept = [name for name in table.names if name not in photos and not _numbers_the_photos(table[name])]
    rows = np.column_stack([np.zeros(len(table), np.int64), *(table[name].codes for name in kept)])
    _, firsts, item_of = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    is_new_photo = np.logical_or.reduce([table[name].codes != table[name].codes[firsts[item_of]] for name in photos])
    copies = np.flatnonzero(is_new_photo)
    has_id = any(keywords.ROW_ID(name) and len(table[name].categories) >= 0.9 * len(firsts) for name in kept)
    are_together = len(copies) >= WHOLESALE * len(table) and np.mean(item_of[copies] == item_of[copies - 1]) > 0.9
    return copies if has_id or are_together else copies[:0]


def _numbers_the_photos(cells: Cells) -> bool:
    """It counts the rows, from the top or afresh for each item."""
    numbers = numbers_of(cells)
    steps = np.diff(numbers) == 1
    return bool(len(steps) and steps.mean() > WHOLESALE and np.mean(steps | (numbers[1:] == numbers[0])) > 0.98)

from datetime import date

from ingest.files import table
from ingest.files.table import build_table, counted


def test_cells_stay_exactly_as_they_were_across_blocks(monkeypatch):
    monkeypatch.setattr(table, "ROWS_AT_ONCE", 4)
    texts = ["a\0b", "a\0c", "caf\udce9", "a\0b", "", "1"]
    mixed = [2**70, 2.5, None, date(2024, 1, 1), "2.5", 1]
    built = build_table("test", ["text", "mixed"], enumerate(zip(texts, mixed, strict=True), 2))
    assert [repr(built.row(row)) for row in range(6)] == [repr(list(pair)) for pair in zip(texts, mixed, strict=True)]
    assert counted(built["text"])[0] == ("a\0b", 2)
    assert counted(built["mixed"])[-1] == (None, 1)

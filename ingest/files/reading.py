"""From a path to tables, whatever the format."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import IO, cast

from features.errors import BadInput
from features.names import Names
from features.values.parsers import quoted
from ingest.files.delimited import read_delimited, unguarded
from ingest.files.source import Source
from ingest.files.table import Records, Table, build_table, with_non_items
from ingest.files.typed import read_json, read_parquet
from ingest.files.workbooks import read_workbook

READS = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson")
MOST_ROWS = 5_000_000  # of a file that is read whole
ENCODINGS = ["ascii", "utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp932", "gb18030", "cp949"]
ENCODINGS += ["cp950", "cp874", *(f"cp{page}" for page in range(1250, 1258))]  # what spreadsheets save
CLOSE = 0.9  # of the best guess's confidence: a code page that scores this much may as well be the right one


def read_table(source: Source, expected: Names) -> Table:
    """The whole file, which is held in memory."""
    with closing(read_tables(source, expected, MOST_ROWS + 1)) as tables:
        table = next(tables)
    if len(table) > MOST_ROWS:
        raise BadInput(f"{source.name} has more than the limit of {MOST_ROWS:,} rows. Split it.")
    return table


def read_tables(source: Source, expected: Names, rows: int) -> Generator[Table, None, None]:
    """The file in parts of so many rows. Its header is likely to have the `expected` names."""
    if not source.path.is_file():
        raise BadInput(f"{source.path} is not a file." if source.path.exists() else f"{source.path} does not exist.")
    source.check_size(source.path.stat().st_size)
    try:
        with ExitStack() as stack:
            header, records, layout = _records(source, opened(source, stack), expected, stack)
            clean = unguarded if layout.separator else None
            tables = iter(lambda: build_table(source.name, header, islice(records, rows), clean) or None, None)
            if (first := next(tables, None)) is None:
                raise BadInput(f"{source.name} has a header but no rows.")
            for table in chain([first], tables):
                yield with_non_items(replace(table, layout=layout))
    except (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile) as error:
        raise BadInput(f"{source.name} is damaged or incomplete ({error}). Export it again.") from error
    except UnicodeError as error:
        raise BadInput(f"{source.name} is not text in one encoding ({error}). Save it as UTF-8.") from error


def opened(source: Source, stack: ExitStack) -> IO[bytes]:
    stream: IO[bytes] = stack.enter_context(source.path.open("rb"))
    is_packed = _start(stream).startswith(b"\x1f\x8b")
    return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream))) if is_packed else stream


def _start(stream: IO[bytes]) -> bytes:
    start = stream.read(4)
    stream.seek(0)
    return start


def _records(source: Source, stream: IO[bytes], expected: Names, stack: ExitStack) -> Records:
    start, sample = _start(stream), _sample(source, stream)
    if start == b"PAR1":
        return read_parquet(source, stream)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return read_workbook(source, stream, expected)
    try:
        text = stack.enter_context(
            io.TextIOWrapper(stream, source.encoding or _encoding(source, sample), "surrogateescape", "")
        )
    except LookupError as error:
        raise BadInput(f"There is no encoding called {quoted(source.encoding)}. Try utf-8 or cp1252.") from error

    def lines() -> Iterator[str]:
        text.seek(0)
        return chain(filter(None, [text.readline().removeprefix("\ufeff")]), text)

    opening = next((line.lstrip() for line in lines() if line.strip()), "")
    if (
        opening[:1] == "{"
        or opening[:2].strip() in ("[", "[{", "[]")
        or "json" in "".join(source.path.suffixes[-2:]).lower()
    ):
        return read_json(source.name, lines)
    return read_delimited(source.name, lines(), text.encoding, expected)


def _sample(source: Source, stream: IO[bytes]) -> bytes:
    """The part of the file that says most about its encoding. The whole is measured on the way."""
    sample = b""
    for block in iter(partial(stream.read, 1 << 20), b""):
        source.check_size(stream.tell())
        if stream.tell() == len(block) and block.count(0) > len(block) / 20:  # UTF-16 cannot be split by byte
            sample = block[: 1 << 16]
        elif len(sample) < 1 << 14 and not block.isascii():
            lines = block.splitlines(keepends=True)[stream.tell() > len(block) :]
            sample += b"".join(islice((line for line in lines if not line.isascii() and line[-1] < 128), 200))
    stream.seek(0)
    return sample


def _encoding(source: Source, sample: bytes) -> str:
    if not sample:
        return "utf_8"
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=ENCODINGS)
    if (best := guesses[0]["encoding"]) is None:
        raise BadInput(f"{source.name} is not a table in a format that can be read: {', '.join(READS)}.")
    if (name := codecs.lookup(best).name).startswith(("utf", "ascii")):
        return name.replace("ascii", "utf-8").removesuffix("-sig")
    close = [guess["encoding"] or name for guess in guesses if guess["confidence"] >= CLOSE * guesses[0]["confidence"]]
    rivals = [other for other in close if sample.decode(other, "replace") != sample.decode(name, "replace")]
    as_utf_8 = sample.decode(errors="replace")
    if sum(letter > "\x7f" for letter in as_utf_8) > 2 * as_utf_8.count("\ufffd"):  # with a few bytes from elsewhere
        rivals.insert(0, "utf-8")
    remedy = "" if source.uploaded_as else ", or name its encoding with --encoding"
    if rivals:
        raise BadInput(
            f"{source.name} could be in {codecs.lookup(rivals[0]).name} or in {name}. Save it as UTF-8{remedy}."
        )
    source.warn(f"{source.name} was read as {name}. If its letters look wrong, save it as UTF-8{remedy}.")
    return name

"""The same sales, saved in each ordinary way, are stored the same."""

import gzip
import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from features.errors import BadInput
from features.names import Names
from ingest.files import reading, source
from ingest.files.reading import read_table
from ingest.files.source import Source
from ingest.files.writing import write_frames
from tests.markets import watch_frame
from tests.shops import Shop

FRAME = watch_frame(60).replace({"brand": {"Aster": "Hermès"}}).assign(price=lambda frame: frame.price + 0.5)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
DAYS = pd.to_datetime(FRAME.sold_at)


def csv_with(**columns):
    return FRAME.assign(**columns).to_csv(index=False)


def workbook(*names):
    saved = io.BytesIO()
    with pd.ExcelWriter(saved, engine="xlsxwriter") as book:
        pd.DataFrame({"Notes": ["Exported by hand"]}).to_excel(book, sheet_name="Notes")
        for name in names:
            FRAME.assign(sold_at=DAYS).to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    return saved.getvalue()


SAVED = {
    "semicolons.csv": lambda: FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs.txt": lambda: FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "pipes.csv": lambda: FRAME.to_csv(index=False, sep="|", quoting=1).encode("utf-8-sig"),
    "windows.csv": lambda: CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": lambda: CLEAN.replace("\n", "\r").rstrip(),
    "spaced.csv": lambda: CLEAN.replace(",", ", "),
    "packed.csv.gz": lambda: gzip.compress(CLEAN.encode()),
    "title.csv": lambda: f"Sales report\nBrand:,all\n\n{CLEAN}",
    "gaps.csv": lambda: "".join([HEADER, *LINES[:9], "\n,,,,,,,\n \n", *LINES[9:]]).replace("\n", ",\n"),
    "total.csv": lambda: f"{CLEAN}Total,,,,,,{FRAME.price.sum()},\n",
    "bare-total.csv": lambda: f"{CLEAN},,,,,,{FRAME.price.sum()},2024-12-31\n",
    "cut.csv": lambda: CLEAN + LINES[0][:-14],
    "cut-in-quotes.csv": lambda: CLEAN + 'Hale,"Ha Di',
    "cut-in-last-cell.csv": lambda: CLEAN + LINES[0][:-2],
    "headers.csv": lambda: (
        FRAME.iloc[:, ::-1].rename(columns=lambda name: name.upper().replace("_", " ")).to_csv(index=False)
    ),
    "euros.csv": lambda: csv_with(price=[f"{p:_.2f} €".replace(".", ",").replace("_", ".") for p in FRAME.price]),
    "units.csv": lambda: csv_with(size_mm=FRAME.size_mm.astype(str) + " mm"),
    "day-first.csv": lambda: csv_with(sold_at=DAYS.dt.strftime("%d/%m/%y")),
    "month-first.csv": lambda: csv_with(sold_at=DAYS.dt.strftime("%m/%d/%Y")),
    "year-first.csv": lambda: csv_with(sold_at=DAYS.dt.strftime("%y-%m-%d")),
    "compact.csv": lambda: csv_with(sold_at=DAYS.dt.strftime("%Y%m%d")),
    "serial.csv": lambda: csv_with(sold_at=(DAYS - pd.Timestamp("1899-12-30")).dt.days),
    "book.xlsx": lambda: workbook("Sales"),
    "table.parquet": lambda: FRAME.assign(sold_at=DAYS, size_mm=FRAME.size_mm.astype("float32")).to_parquet(),
    "records.json": lambda: FRAME.to_json(orient="records", indent=2),
    "wrapped.json": lambda: json.dumps({"count": 60, "sales": FRAME.to_dict("records")}),
    "columns.json": lambda: FRAME.to_json(),
    "cut.jsonl": lambda: FRAME.to_json(orient="records", lines=True) + '{"brand": "Ha',
}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("clean"))
    shop.take(CLEAN)
    assert shop.prices == FRAME.price.tolist()
    return shop.sales


@pytest.mark.parametrize("name", SAVED)
def test_a_file_saved_another_way_gives_the_same_sales(shop, clean, name):
    shop.take(SAVED[name](), name)
    assert shop.sales == clean
    assert shop.take(CLEAN).added == 0


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (HEADER, "a.csv", "no rows"),
        (gzip.compress(CLEAN.encode())[:-40], "a.csv.gz", "damaged"),
        (workbook("Sales")[:-40], "a.xlsx", "workbook"),
        (workbook("May", "June"), "a.xlsx", "May, June.*--sheet"),
        (b"PAR1 and no more", "a.parquet", "Parquet"),
        ('[{"price": 1},\n{"price": }]', "a.json", "line 2"),
        ("[" * 100_000, "a.json", "not valid JSON"),
        ("[1, 2]", "a.json", "expected an object"),
        ("".join([HEADER, LINES[0], '"', *LINES[1:]]), "a.csv", "line 3: a quotation mark is opened"),
        (",".join(f"c{n}" for n in range(1001)) + "\n" + "1," * 1000 + "1\n", "a.csv", "limit is 1,000"),
        (f"price,title\n5,{'x' * 1_000_001}\n", "a.csv", "field larger"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(shop, content, name, message):
    with pytest.raises(BadInput, match=message):
        shop.take(content, name)
    assert not shop.spec_path.exists()


def test_the_size_limit_holds_after_decompression(shop, monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 100_000)
    with pytest.raises(BadInput, match="limit"):
        shop.take(gzip.compress((HEADER + LINES[0] * 5000).encode()), "a.csv.gz")


def test_a_file_with_too_many_rows_is_refused(shop, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 59)
    with pytest.raises(BadInput, match="limit of 59 rows"):
        shop.take(CLEAN)


def test_the_user_can_name_the_sheet_and_the_encoding(shop, clean):
    shop.take(workbook("May", "June"), "a.xlsx", sheet="June")
    assert shop.sales == clean
    shop.take((HEADER + LINES[0].replace(FRAME.brand[0], "Přemysl")).encode("cp1250"), encoding="cp1250")
    assert shop.sales[-1].values["brand"] == "Přemysl"


def test_lines_are_counted_through_cells_of_several_lines(shop):
    report = shop.take('Report\ntitle,,title,price\n"a\nb",x,y,10\nc,x,y,0\nd,x,y,20,extra\ne,x,30\nf,x,z,40\n')
    assert shop.sales[0].values == {"title": "a\nb", "column2": "x", "title2": "y"}
    saved = pd.read_csv(report.files[0].set_aside_file)
    assert saved.line.tolist() == [5, 6, 7]
    assert saved.reason.tolist() == [
        "the price is zero or less",
        "more cells than the header",
        "fewer cells than the header",
    ]


def test_a_label_that_sounds_like_a_total_is_still_a_sale(shop):
    shop.take("condition,year,price\nAverage,2001,10\n" + "Good,2002,20\n" * 5 + "Average,,30\n")
    assert len(shop.sales) == 7


@pytest.mark.parametrize("encoding", ["cp1250", "cp1254", "cp1253", "cp932"])
def test_a_code_page_is_told_from_its_words(shop, encoding):
    words = {"cp1250": "Stříbrná použité", "cp1254": "Kırmızı gümüş", "cp1253": "Μαύρο ρολόι", "cp932": "中古の時計"}
    shop.take(("item,price\n" + f"{words[encoding]},5\n" * 5).encode(encoding))
    assert shop.sales[0].values == {"item": words[encoding]}


def test_text_in_two_encodings_is_refused_with_the_option(shop):
    with pytest.raises(BadInput, match="--encoding"):
        shop.take(b"item,price\n" + "Célune Garçonne,5\n".encode() * 20 + b"new \x80250,7\n")


def test_a_file_without_a_header_is_refused_as_such(shop):
    with pytest.raises(BadInput, match="no header row"):
        shop.take("".join(LINES))


def test_parquet_values_that_python_or_int64_cannot_hold_are_read_and_written(shop):
    days = pa.array([20_000, 3_000_000], pa.date32())
    columns = {"item": ["a", "b"], "price": [5, 6], "sold_at": days, "sale_id": pa.array([2**64 - 1, 3], pa.uint64())}
    pyarrow.parquet.write_table(pa.table(columns), shop.folder / "a.parquet")
    assert shop.take_files(shop.folder / "a.parquet").files[0].set_aside == {"the date cannot be read": 1}
    assert shop.sales[0].sale_id == str(2**64 - 1)
    table = read_table(Source(shop.folder / "a.parquet"), Names([]))
    write_frames(shop.folder / "b.parquet", table.names, [table.frame])
    assert pyarrow.parquet.read_table(shop.folder / "b.parquet")["sale_id"][0].as_py() == str(2**64 - 1)

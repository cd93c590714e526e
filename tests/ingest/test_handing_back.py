"""A priced file comes back as it went, with a range and any cautions on each row."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from features.errors import BadInput
from ingest.files.source import Source
from ingest.predicting import predict_file
from pricing.market import follow
from tests.markets import watch_frame
from tests.shops import Shop

ADDED = ["q10", "q50", "q90", "not_priced", "cautions", "matched"]
FRAME = watch_frame(12, seed=3).drop(columns="price")


@pytest.fixture
def price(model, tmp_path):
    class Pricing:
        def __call__(self, content, name="stock.csv", to=None, **options):
            self.warnings, self.path = [], tmp_path / (to or f"priced-{name}")
            source = Source(Shop(tmp_path).save(content, name), warn=self.warnings.append, **options)
            self.summary = predict_file(follow(model), source, self.path)
            return self.path

    return Pricing()


def test_a_csv_keeps_its_title_quoting_decimals_encoding_and_line_ends(price):
    lines = ["Lager März", "", 'Nr;"brand";size_mm', '00001;"Hale";40,5', ";;", '="002";Galt;38', "3;Hale;41;a;b"]
    priced = price("\r\n".join(lines).encode("cp1252")).read_bytes().decode("cp1252").split("\r\n")
    assert (priced[:2], priced[4]) == (lines[:2], lines[4])
    assert priced[2] == "Nr;brand;size_mm;;;" + ";".join(ADDED)
    assert priced[6] == lines[6] + ";;;;more cells than the header;;"
    again = price("\r\n".join(lines[:-1]).encode("cp1252")).read_bytes().decode("cp1252").split("\r\n")
    assert all(now.startswith(before) for now, before in zip(again, lines, strict=False))
    assert float(again[3].split(";")[4]) > 100


def test_each_row_has_its_cautions_and_the_summary_counts_them_all(price):
    frame = FRAME.astype(object)
    frame.loc[0, "brand"], frame.loc[1, "size_mm"], frame.loc[2, "size_mm"] = "Qu", -4, "null mm"
    frame.loc[3, "condition"], frame.loc[4, ["title"]] = "Shiny", None
    cautions = pd.read_csv(price(frame)).cautions.fillna("")
    wanted = ['"Qu" was taken for', "size_mm is far outside", '"null mm" is not a', '"Shiny" was', "title is missing"]
    assert all(text in caution for text, caution in zip(wanted, cautions, strict=False))
    assert (price.summary.priced, price.summary.with_cautions, cautions[5:].any()) == (12, 5, False)
    assert price.summary.cautions == dict.fromkeys(
        [
            "size_mm cannot be read",
            "brand mended",
            "condition never seen",
            "size_mm far outside past sales",
            "title missing",
        ],
        1,
    )


@pytest.mark.parametrize("first", ["brand", "title", "size_mm"])
def test_a_heading_between_the_rows_is_no_item(price, first):
    frame = FRAME[[first, *FRAME.columns.drop(first)]]
    header, *lines = frame.to_csv(index=False).splitlines()
    alone = f"{frame[first][0]}" + "," * 6
    priced = pd.read_csv(price("\n".join([header, *lines[:6], "SOLD ITEMS BELOW,,,,,,", header, alone, *lines[6:]])))
    assert priced.q50.isna().tolist() == [False] * 6 + [True, True] + [False] * 7


def test_near_names_are_mapped_and_unused_columns_come_first(price):
    plain = pd.read_csv(price(FRAME)).q50
    theirs = {"brand": "Maker", "reference": "Referense", "size_mm": "Case size", "title": "Description"}
    assert pd.read_csv(price(FRAME.rename(columns=theirs).assign(Shelf="A"))).q50.equals(plain)
    assert price.warnings[0] == 'stock.csv: these columns were not used: "Shelf".'
    assert '"Maker" was read as brand' in price.warnings[1]


@pytest.mark.parametrize("name", ["size_cm", "Original size", "Asking"])
def test_another_unit_or_another_thing_is_not_mapped(price, name):
    price(FRAME.rename(columns={"size_mm": name}))
    assert (f'not used: "{name}"' in price.warnings[0], 'no column "size_mm"' in price.warnings[1]) == (True, True)


def workbook():
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        bold, money = book.add_format({"bold": True}), book.add_format({"num_format": "#,##0.00"})
        book.add_worksheet("Notes").write("A1", "Ring back on Monday")
        for name, rows in (("Shop", 2), ("Safe", 3)):
            sheet = book.add_worksheet(name)
            sheet.merge_range("B1:D1", "Stock list")
            sheet.write_row("B3", ["Nr", "brand", "size_mm", "q50", "cost"], bold)
            for line in range(4, 4 + rows):
                sheet.write_row(f"B{line}", ["00001", "<Quill&>" if line == 5 else "Hale", 40, 1])
                sheet.write_formula(f"F{line}", f"=D{line}*2", money, 80)
                sheet.write_blank(f"H{line}", None, money)
                sheet.write_blank(f"P{line}", None, money)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Safe!$D$4:$D$6"})
        sheet.insert_chart("R2", chart)
    return content.getvalue()


def test_a_workbook_keeps_all_that_it_had_and_each_likely_sheet_is_priced(price):
    path = price(workbook(), "stock.xlsx")
    book, values = openpyxl.load_workbook(path), openpyxl.load_workbook(path, data_only=True)
    assert (book.sheetnames, price.summary.priced) == (["Notes", "Shop", "Safe"], 5)
    for sheet in (book["Shop"], book["Safe"]):
        assert [cell.value for cell in sheet[3][1:12]] == ["Nr", "brand", "size_mm", "q50 2", "cost", *ADDED]
        assert (sheet["B1"].value, sheet["B4"].value, sheet["F4"].value) == ("Stock list", "00001", "=D4*2")
        assert (sheet["G3"].font.bold, sheet["F4"].number_format, sheet["P4"].number_format) == (
            True,
            *["#,##0.00"] * 2,
        )
        assert sheet["G4"].value < sheet["H4"].value < sheet["I4"].value
        assert '"<Quill&>" was never seen' in sheet["K5"].value
    assert values["Shop"]["F4"].value == 80
    with zipfile.ZipFile(path) as ours, zipfile.ZipFile(io.BytesIO(workbook())) as theirs:
        assert ours.read("xl/charts/chart1.xml") == theirs.read("xl/charts/chart1.xml")


def test_several_sheets_go_into_one_table_with_their_names(price):
    priced = pd.read_csv(price(workbook(), "stock.xlsx", to="priced.csv"))
    assert (priced.sheet.tolist(), priced.q50.notna().all()) == (["Shop"] * 2 + ["Safe"] * 3, True)
    price(workbook(), "stock.xlsx", sheet="Safe")
    assert price.summary.priced == 3


def test_an_ods_comes_back_as_xlsx_with_its_merged_cells_read(price):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    rows = [cell("brand") + cell("condition"), cell("Hale", 'table:number-rows-spanned="2"') + cell("New")]
    rows.append("<table:covered-table-cell/>" + cell("New"))
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f'<office:spreadsheet><table:table table:name="a/b">{table}</table:table></office:spreadsheet>'
        body = f"<office:body>{body}</office:body>"
        archive.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    first, second = pd.read_excel(price(content.getvalue(), "stock.ods", to="priced.xlsx"), engine="openpyxl").q50
    assert first == second > 0


def test_an_upload_is_told_its_own_name_and_nothing_about_options(price):
    with pytest.raises(BadInput, match=r"^Lager\.csv could be in utf-8 or in \w+\. Save it as UTF-8\.$"):
        price(b"brand,title\n" + "Hale,Größe café\n".encode() * 9 + b"Hale,\x80 5\n", uploaded_as="Lager.csv")


def test_a_query_column_is_read_and_what_was_understood_comes_back(price):
    priced = pd.read_csv(price("query\nr6000 new 41mm\nbanana\n"))
    assert priced.matched[0] == "brand: Galt; model: Ga Diver; reference: R6000; condition: New; size_mm: 41"
    assert priced.cautions[1].startswith("Nothing about this item was recognised")


def test_no_space_comes_before_a_new_cell_even_if_the_file_has_one_after_each_comma(price):
    assert pd.read_csv(price('title\n"Ga Diver, boxed"\nHa Pilot\n')).q50.notna().tolist() == [True, True]

"""Sales in from files, and ranges and sales out to them."""

import gc
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from features.errors import BadInput
from goingrate.output import AsJson, emit, say, show_spec_changes, table, warn

if TYPE_CHECKING:
    from ingest.importing import Imported
    from store.sales import Import

Price = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of sale prices.")]
Date = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column with the date of sale.")]
SaleId = Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column that identifies a sale.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook to read.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1250, if the letters come out wrong.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="A .csv, .tsv, .xlsx, .parquet, .json or .jsonl file.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="List the imports, or undo some.")
    group.callback(invoke_without_command=True)(imports)
    group.command()(undo)
    for name, command in (("init", init), ("import", import_), ("export", export), ("predict", predict)):
        app.command(name, rich_help_panel="Files")(command)
    app.add_typer(group, name="imports", rich_help_panel="Files")


def init(
    file: Annotated[Path, typer.Argument(help="Past sales.")],
    price: Price = None,
    date: Date = None,
    sale_id: SaleId = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Write the spec for review, and store nothing."""
    from goingrate.settings import Settings
    from ingest.importing import Choices, column_notes, init_spec

    path = Settings().spec
    spec = init_spec(path, file, Choices(price, date, sale_id, sheet=sheet, encoding=encoding), warn)
    report = {"new_spec": str(path), "price_column": spec.price, "date_column": spec.date, "currency": spec.currency}
    types, notes = {name: column.type for name, column in spec.columns.items()}, column_notes(spec)
    emit(
        report | {"id_column": spec.sale_id, "columns": types, "notes": notes},
        as_json,
        lambda _: _show_spec(path, spec.price, spec.date, spec.sale_id, spec.currency, notes),
    )


def import_(
    sources: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="CSV, Excel, Parquet or JSON; or a database's URL.")
    ],
    query: Annotated[str | None, typer.Option(metavar="SQL", help="The SELECT to run in that database.")] = None,
    price: Price = None,
    date: Date = None,
    sale_id: SaleId = None,
    no_id: Annotated[bool, typer.Option("--no-id", help="Know these sales by their values, not their ids.")] = False,
    are_same: Annotated[
        bool | None,
        typer.Option("--same-sales/--new-sales", help="Whether near matches correct the stored sales or are added."),
    ] = None,
    same_market: Annotated[
        bool, typer.Option("--same-market", help="Take it, however unlike the stored sales.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Store past sales. Those that are already stored are not added again."""
    _collect_seldom()
    from goingrate.settings import Settings
    from ingest.importing import Choices, import_sales
    from ingest.query import Query

    if query is None and any("://" in source for source in sources):
        raise BadInput('A database needs a query, as in: goingrate import URL --query "SELECT * FROM sales"')
    if sale_id and no_id:
        raise BadInput("Give --id or --no-id, not both.")
    read = [Path(source) if query is None else Query(source, query) for source in sources]
    settings, choices = Settings(), Choices(price, date, sale_id, no_id, sheet, encoding, are_same, same_market)
    with settings.database() as database:
        imported = import_sales(database, settings.spec, read, choices)
    for warning in imported.warnings:
        warn(warning)
    emit(imported, as_json, _show_import)


def imports(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand:
        return
    from goingrate.settings import Settings
    from store.sales import list_imports

    with Settings().database() as database:
        emit({"imports": list_imports(database)}, as_json, _show_imports)


def undo(
    import_ids: Annotated[list[int], typer.Argument(metavar="ID...", help="From `goingrate imports`.")],
    as_json: AsJson = False,
) -> None:
    """Withdraw imports. Sales that another import also supplied stay."""
    from goingrate.settings import Settings
    from store.sales import undo_imports

    with Settings().database() as database:
        report = {"import_id": import_ids[0], "import_ids": import_ids, **asdict(undo_imports(database, *import_ids))}
    undid = f"Undid import{'s' * (len(import_ids) > 1)} {', '.join(map(str, import_ids))}"
    text = undid + ": {removed:,} removed, {restored:,} restored, {kept:,} kept for other imports."
    emit(report, as_json, lambda report: say(text.format(**report)))


def export(output: Output, as_json: AsJson = False) -> None:
    """Write out every stored sale."""
    _collect_seldom()
    from goingrate.settings import Settings
    from ingest.exporting import export_sales
    from ingest.spec_file import current_spec

    settings = Settings()
    with settings.database() as database:
        sales = export_sales(database, current_spec(settings.spec, database), output)
    emit({"sales": sales, "file": str(output)}, as_json, lambda _: say(f"Wrote {sales:,} sales to {output}."))


def predict(
    file: Annotated[Path, typer.Argument(help="Items to price.")],
    output: Output,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Price a file: it comes back as it is, with q10, q50, q90 and any cautions."""
    _collect_seldom()
    from goingrate.settings import Settings
    from ingest.files.source import Source
    from ingest.predicting import predict_file
    from ingest.spec_file import find_spec
    from service.live import current

    settings = Settings()
    with settings.database() as database:
        live = current(database)
        if live is None:
            raise BadInput("There is no live model yet. Run: goingrate train")
        source, edited = Source(file, sheet, encoding, warn), partial(find_spec, settings.spec, database)
        count = predict_file(live.market, source, output, edited)
    if count.not_priced:
        warn(f"{count.not_priced:,} not priced; the column not_priced says why. The first is {count.first_problem}")
    if count.cautions:
        kinds = "; ".join(f"{kind} ({rows:,})" for kind, rows in count.cautions.items())
        warn(f"{count.with_cautions:,} priced with a caution, which the column cautions gives: {kinds}.")
    text = f"Priced {count.priced:,} of {count.rows:,} rows with version {live.version}, into {output}."
    emit(asdict(count) | {"model_version": live.version, "file": str(output)}, as_json, lambda _: say(text))
    if not count.priced:
        raise BadInput(f"No row of {file.name} could be priced.")


def _collect_seldom() -> None:
    """Rows hold no cycles, yet at its usual pace the garbage collector searches them again and again."""
    gc.set_threshold(500_000, 100)


def _show_spec(
    path: object, price: str, date: str | None, sale_id: str | None, currency: str | None, notes: dict[str, str]
) -> None:
    dated = f'the date of sale is "{date}"' if date else "there is no date of sale"
    say(f'Wrote {path}. The price is "{price}"{f" in {currency}" if currency else ""}, and {dated}.')
    say(
        f'A sale is known by its "{sale_id}".'
        if sale_id
        else "With no id, a sale is known by its date, price and item."
    )
    for name, text in notes.items():
        say(f"  {name}: {text}")


def _show_import(report: "Imported") -> None:
    if report.new_spec:
        _show_spec(
            report.new_spec, report.price_column, report.date_column, report.id_column, report.currency, report.notes
        )
    show_spec_changes(report.spec_changes)
    if not report.files:
        say("The query gave no rows.")
    for file in report.files:
        counts = {
            "already stored": file.unchanged,
            "corrected": file.corrected,
            "withdrawn or erased earlier": file.withdrawn,
            "stored ones withdrawn as refunded or not sold": file.refunded,
        }
        others = "".join(f", {count:,} {text}" for text, count in counts.items() if count)
        say(f"{file.file} (import {file.import_id}): {file.added:,} sales added{others}.")
        for reason, rows in file.set_aside.items():
            say(f"  {rows:,} set aside: {reason}")
        if file.set_aside_file:
            say(f"  They are in {file.set_aside_file}, with their line numbers.")


def _show_imports(report: dict[str, list["Import"]]) -> None:
    rows = (
        [each.id, each.recorded_at, each.source, each.added, each.unchanged, each.corrected, "undone" * each.undone]
        for each in report["imports"]
    )
    table(("ID", "Recorded", "Source", "Added", "Unchanged", "Corrected", ""), rows, right=(0, 3, 4, 5))

"""The `goingrate` command: what it offers, and how errors become exit codes."""

import os
import sys

import typer

from features.errors import BadInput, GoingrateError
from goingrate import output
from goingrate.commands import audit, backtest, database, demo, erase, files, models, serve, skew

app = typer.Typer(
    help="Price ranges from a table of past sales. Start with: import FILE, train, serve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.command()(demo.demo)
files.register(app)
for command in (models.train, models.models, models.promote, models.rollback):
    app.command(rich_help_panel="Models")(command)
app.command(rich_help_panel="Models")(serve.serve)
app.command(rich_help_panel="Models")(skew.skew)
app.command(rich_help_panel="Models")(backtest.backtest)
app.command(rich_help_panel="Models")(audit.audit)
app.command(rich_help_panel="Models")(audit.ablate)
app.command(rich_help_panel="Database")(database.migrate)
app.command(rich_help_panel="Database")(database.backup)
app.command(rich_help_panel="Database")(erase.erase)


def main() -> None:
    # A spawned worker starts as `python -c`, which would otherwise import the user's files from the working folder.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Fits run side by side, where BLAS's own threads only spin; and its sums would depend on the number of cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except (GoingrateError, OSError) as error:
        output.note(f"Error: {error}")
        mistaken = isinstance(error, BadInput | FileNotFoundError | IsADirectoryError | NotADirectoryError)
        sys.exit(output.BAD_INPUT if mistaken else output.FAILED)

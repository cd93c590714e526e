"""Looking after the database."""

from pathlib import Path
from typing import Annotated

import typer

from goingrate.output import AsJson, emit, say


def migrate(as_json: AsJson = False) -> None:
    """Bring the database to the current schema."""
    from goingrate.settings import Settings
    from store.database import open_database
    from store.schema import NEWEST

    open_database(Settings().database_url, migrate=True).close()
    emit({"schema": NEWEST}, as_json, lambda _: say(f"The database is at schema {NEWEST}, the current one."))


def backup(file: Annotated[Path, typer.Argument(help="A new file to write.")]) -> None:
    """Copy the SQLite database to one file, safely even while it is in use."""
    from goingrate.settings import Settings
    from store.database import back_up

    with Settings().database() as database:
        back_up(database, file)
    say(f"Wrote {file}.")

"""A consistent copy of a SQLite database."""

from pathlib import Path
from tempfile import TemporaryDirectory

from features.errors import BadInput
from store.database import Database


def back_up(database: Database, path: Path) -> None:
    if not database.is_sqlite:
        raise BadInput("Back up PostgreSQL with its own tool: pg_dump --format=custom --file=FILE DATABASE")
    if path.exists():
        raise BadInput(f"{path} already exists. Give the backup a new name.")
    with TemporaryDirectory(dir=path.parent) as folder, database.read() as connection:
        partial = Path(folder, "backup")  # so that an interrupted copy never passes for a backup
        connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        partial.rename(path)

"""The rows that a query gives in the user's own SQLite or PostgreSQL database, which is only ever read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from features.errors import BadInput, Unavailable
from ingest.files.reading import MOST_ROWS
from ingest.files.table import Table, build_table, plain_cell, with_non_items
from store.database import parse_url

ROWS_A_FETCH = 10_000
# A file opened read-only can still ATTACH or VACUUM INTO another.
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


@dataclass(frozen=True)
class Query:
    url: str = field(repr=False)
    sql: str


def read_query(query: Query) -> Table:
    """The table is named after the database, without the user, the password or any option."""
    address = parse_url(query.url, "Name it as")
    is_sqlite = address.drivername == "sqlite"
    place = URL.create("postgresql", host=address.host, port=address.port, database=address.database)
    name = Path(address.database or "").name if is_sqlite else place.render_as_string()
    with (_sqlite if is_sqlite else _postgresql)(address, name) as cursor:
        cursor.execute(query.sql)
        if cursor.description is None:
            raise BadInput(f"{name}: the query gives no table. Write one SELECT.")
        rows = chain.from_iterable(iter(lambda: cursor.fetchmany(ROWS_A_FETCH), []))
        records = enumerate(([plain_cell(cell) for cell in row] for row in islice(rows, MOST_ROWS + 1)), 1)
        table = build_table(name, [column[0] for column in cursor.description], records)
    if len(table) > MOST_ROWS:
        raise BadInput(f"{name}: the query gives more than the limit of {MOST_ROWS:,} rows. Narrow it.")
    return with_non_items(table)


@contextmanager
def _sqlite(address: URL, name: str) -> Iterator[Any]:
    path = Path(address.database or "")
    if not path.is_file():
        raise BadInput(f"{path} does not exist. An absolute path takes four slashes, as in sqlite:////srv/shop.db")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            yield connection.cursor()
    except sqlite3.Error as error:
        raise _failed(name, error) from None


@contextmanager
def _postgresql(address: URL, name: str) -> Iterator[Any]:
    import psycopg

    settings: dict[str, Any] = address.translate_connect_args(username="user", database="dbname") | dict(address.query)
    try:
        connection = psycopg.connect(**settings, prepare_threshold=None)
    except psycopg.Error as error:
        raise Unavailable(f"{name} cannot be reached: {_first_line(error)}") from None
    try:
        with closing(connection):  # without a commit
            connection.read_only = True
            with connection.cursor("goingrate") as cursor:  # a named cursor is on the server, and takes one SELECT
                yield cursor
    except psycopg.Error as error:
        raise _failed(name, error) from None


def _failed(name: str, error: Exception) -> BadInput:
    return BadInput(f"{name}: the query failed ({_first_line(error)}). It must be one SELECT, and may only read.")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]

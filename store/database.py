"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from sqlalchemy import (
    ARRAY,
    URL,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Table,
    cast,
    create_engine,
    event,
    exc,
    func,
    literal,
    make_url,
    select,
)

from features.errors import BadInput, GoingrateError, Unavailable
from store import schema

WAIT_SECONDS = 30  # for another writer: longer than any training's write, and than most imports
_WRITERS_LOCK = 0x676F696E67  # any number will do, if every process uses the same
# Without these, a server that vanishes from the network holds a caller for minutes.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
_POSTGRESQL_DEFAULTS |= {"client_encoding": "utf8"}
# For each write. The server's own keepalive starts after two hours, and until then a lost writer would hold the lock.
# Behind a pooler only the last of these sees the loss; a large import thinks for about a minute between statements.
_WRITE_SETTINGS = {"lock_timeout": f"{WAIT_SECONDS}s", "tcp_keepalives_idle": "10", "tcp_keepalives_interval": "5"}
_WRITE_SETTINGS |= {
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "30s",
    "idle_in_transaction_session_timeout": "5min",
}
_SET_FOR_A_WRITE = "SELECT " + ", ".join(f"set_config('{n}', '{value}', true)" for n, value in _WRITE_SETTINGS.items())

# Without an adapter, sqlite3 searches for one at every NULL, which doubles the time that a large insert takes.
sqlite3.register_adapter(type(None), lambda nothing: nothing)


class Database:
    def __init__(self, url: str) -> None:
        address = parse_url(url)
        self.is_sqlite = address.drivername == "sqlite"
        self.name = address.database if self.is_sqlite else "PostgreSQL"
        if self.is_sqlite:
            with suppress(OSError):  # it exists, or connecting will say why it cannot
                Path(self.name or "").touch(0o600, exist_ok=False)  # SQLite gives its other files the same mode
            # With no isolation level, sqlite3 leaves it to `write` to begin transactions.
            arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
            self.engine = create_engine(address, connect_args=arguments, hide_parameters=True)
            event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            self.engine = create_engine(
                address,
                connect_args={"prepare_threshold": None},  # a pooler may hand each transaction another connection
                isolation_level="READ COMMITTED",  # a writer has to see what was committed while it waited its turn
                pool_pre_ping=True,
                hide_parameters=True,
            )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees what was committed when it began."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, self.engine.dialect.loaded_dbapi.Error) as error:
            original, driver = getattr(error, "orig", error), self.engine.dialect.loaded_dbapi
            cause = str(original).partition("\n")[0]
            if getattr(original, "sqlstate", None) == "22P05":  # untranslatable_character
                raise BadInput(f"The database's encoding cannot hold some of this text. {schema.USE_UTF8}") from error
            if isinstance(original, driver.IntegrityError | driver.DataError):  # trying again would not help
                raise GoingrateError(f"The database ({self.name}) refused a value: {cause}") from error
            raise Unavailable(f"The database ({self.name}) cannot be used: {cause}") from error

    @contextmanager
    def write(self, in_turn: bool = True) -> Iterator[Connection]:
        """One durable transaction. Writers take turns, so the ids that they hand out are in the order of commits.

        A writer that needs no such order may pass `in_turn=False`, and on PostgreSQL it then waits for nobody.
        """
        with self.read() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # a read that turns into a write would not wait
            elif in_turn:
                connection.exec_driver_sql(_SET_FOR_A_WRITE)
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_database(url: str, migrate: bool = False) -> Database:
    """SQLite and an empty database are migrated unasked; a PostgreSQL that replicas may be using is not."""
    database = Database(url)
    try:
        with database.read() as connection:
            found = schema.version(connection)
        if found != schema.NEWEST:
            if found and not (migrate or database.is_sqlite):
                raise Unavailable(f"The database has schema {found}, not {schema.NEWEST}. Run: goingrate migrate")
            with database.write() as connection:
                schema.require_fit(connection)
                schema.upgrade(connection)  # which does nothing if another process came first
    except BaseException:
        database.close()
        raise
    return database


def back_up(database: Database, path: Path) -> None:
    """A consistent copy of a SQLite database, even one in use."""
    if not database.is_sqlite:
        raise BadInput("Back up PostgreSQL with its own tool: pg_dump --format=custom --file=FILE DATABASE")
    if path.exists():
        raise BadInput(f"{path} already exists. Give the backup a new name.")
    with TemporaryDirectory(dir=path.parent) as folder, database.read() as connection:
        partial = Path(folder, "backup")  # so that an interrupted copy never passes for a backup
        partial.touch(0o600)
        connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        partial.rename(path)


def compact(database: Database) -> None:
    """Rewrite the files, in which deleted values would otherwise linger."""
    with database.read() as connection:
        if not database.is_sqlite:  # ANALYZE, since the planner's statistics hold values too
            tables = "sales, models, predictions"
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(
                f"VACUUM (FULL, ANALYZE) {tables}"
            )
            return
        connection.exec_driver_sql("VACUUM")
        deadline = time.monotonic() + WAIT_SECONDS
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():  # busy
            if time.monotonic() > deadline:
                raise Unavailable("Another program keeps old pages of the database open. Stop it, and erase again.")
            time.sleep(0.05)


def next_id(connection: Connection, column: Column[int]) -> int:
    return (connection.scalar(select(func.max(column))) or 0) + 1


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and neither database a lone surrogate."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def insert_rows(connection: Connection, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
    """Insert by the driver's fastest route. Each row has a plain value for each of the table's columns, in order."""
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(quote(column.name) for column in table.columns)})"
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(table.columns))})", rows)
    else:
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    cursor.close()


def among(connection: Connection, column: ColumnElement[int], values: Iterable[int]) -> ColumnElement[bool]:
    """`column IN values`, sent as one parameter: statements take a limited number, and each one costs."""
    listed = ",".join(map(str, values))
    if connection.dialect.name == "sqlite":
        return column.in_(select(func.json_each(f"[{listed}]").table_valued("value")))
    return column.in_(select(func.unnest(cast(literal(f"{{{listed}}}"), ARRAY(BigInteger)))))


def parse_url(url: str, how: str = "Set GOINGRATE_DATABASE_URL to") -> URL:
    remedy = f"{how} sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        address = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise BadInput(f"The database URL cannot be read. {remedy}.") from None  # the cause quotes the password
    if "@" in f"{address.host}{address.database}" and address.password:
        raise BadInput("The database URL has a second @. Write the one in the password as %40.")
    if address.get_backend_name() in ("postgres", "postgresql"):
        return address.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **address.query})
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        raise BadInput(f"The database URL names neither a SQLite file nor PostgreSQL. {remedy}.")
    return address.set(drivername="sqlite")


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:  # two processes that both switch a new file do not wait
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA cache_size = -65536")  # KiB: holds the index of a few million sales
    connection.execute("PRAGMA journal_size_limit = 67108864")  # or the log stays as large as the largest import

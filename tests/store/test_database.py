import shutil
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, inspect, text

from features.errors import BadInput, GoingrateError, Unavailable
from features.values.sales import NewSale
from store import schema
from store.database import Database, open_database
from store.sales import add_sales, load_sales, revision, stored_rows, undo_imports
from store.specs import replace_spec
from store.tables import metadata
from tests.store.test_sales import DATED, add, sale

WRITER = """
import sys
from features.values.sales import NewSale
from store.database import open_database
from store.sales import add_sales
from tests.store.test_sales import DATED
print(flush=True), input()
with open_database(sys.argv[1]) as database:
    for n in range(15):
        names = f"shared-{n}", f"{sys.argv[2]}-{n}"
        add_sales(database, [NewSale(1.0, 0.0, name, None, {"a": 1}) for name in names], "test", DATED)
"""


def test_the_migrations_match_the_tables(database_url):
    with open_database(database_url) as database, database.read() as connection:
        context = MigrationContext.configure(connection)
        assert (compare_metadata(context, metadata), context.get_current_revision()) == ([], schema.NEWEST)
        assert connection.execute(text("SELECT * FROM market")).all() == [(0, False, "[]", 0)]


def test_a_database_from_a_newer_release_is_refused_untouched(database, database_url):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        connection.execute(text("DROP TABLE repeated"))
    with pytest.raises(GoingrateError, match="newer release"):
        open_database(database_url, migrate=True)
    with database.read() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "9999"
        assert not inspect(connection).has_table("repeated")


def test_an_older_schema_keeps_its_sales_and_postgresql_waits_to_be_told(database_url):
    with Database(database_url) as old, old.write() as connection:
        schema.upgrade(connection, "0001")
        row = """1, 7, 1, 1, NULL, 0, 100, 19000.25, NULL, NULL, '{"brand":"Aster"}'"""
        connection.execute(text(f"INSERT INTO sales VALUES ({row})"))
        for number in (1, 2):
            connection.execute(text(f"INSERT INTO imports VALUES ({number}, 'a.csv', 0, 1, 0, 0, 0, false)"))
        replace_spec(connection, DATED)
        connection.execute(text("INSERT INTO repeats VALUES (1, 2)"))
    if not old.is_sqlite:
        with pytest.raises(Unavailable, match="goingrate migrate"):
            open_database(database_url)
    with open_database(database_url, migrate=not old.is_sqlite) as new, new.read() as connection:
        assert (schema.version(connection), list(stored_rows(new))) == (schema.NEWEST, [sale()])
        assert (undo_imports(new, 1).kept, add(new, sale())) == (1, (0, 1, 0, 0))


def test_several_processes_migrate_an_empty_database_once_and_write_without_a_clash(database_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, database_url, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    with ThreadPoolExecutor(3) as pool:
        assert [errors for _, errors in pool.map(lambda writer: writer.communicate("\n"), writers)] == [""] * 3
    with open_database(database_url) as database:
        assert load_sales(database, DATED).ids.tolist() == list(range(1, 61))


def test_ids_become_visible_in_order(database):
    def write(name):
        for n in range(15):
            add_sales(database, [sale(sale_id=f"{name}{n}")], "test", DATED)

    with ThreadPoolExecutor(3) as pool:
        writers, seen = [pool.submit(write, name) for name in "abc"], []
        while len(seen) < 45 and not any(writer.done() and writer.exception() for writer in writers):
            seen += load_sales(database, DATED, after_id=max(seen, default=0)).ids.tolist()
            assert seen == list(range(1, len(seen) + 1))
            time.sleep(0.001)  # or this loop keeps the interpreter lock from the writers
    assert revision(database) == 45


def test_a_full_disk_loses_nothing_and_the_next_write_works(tmp_path):
    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {pages}")

    with open_database(f"sqlite:///{tmp_path}/full.db") as database:
        add_sales(database, [sale(1)], "first", DATED)
        pages, many = 1, [NewSale(2.0, 0.0, None, None, {"title": "x" * 1000})] * 200
        event.listen(database.engine, "checkout", limit)
        with pytest.raises(Unavailable, match="full"):
            add_sales(database, many, "too large", DATED)
        assert (list(stored_rows(database)), revision(database)) == ([sale(1)], 1)
        pages = 10_000
        assert add_sales(database, many, "again", DATED).added == 200


def test_a_dropped_connection_is_replaced(postgres_url):
    with open_database(postgres_url) as database, Database(postgres_url) as admin:
        with admin.read() as connection:
            others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            assert connection.scalar(text(f"SELECT bool_and(pg_terminate_backend(pid, 5000)) {others}"))
        assert add_sales(database, [sale()], "test", DATED).added == 1


def test_a_file_that_is_not_a_database_is_named_and_left_alone(tmp_path):
    path = shutil.copy(__file__, tmp_path / "notes.db")
    before = path.read_bytes()
    with pytest.raises(Unavailable, match=r"notes\.db.*not a database"):
        open_database(f"sqlite:///{path}")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "url",
    ["postgresql://u:{}@127.0.0.1:port/d", "mysql://u:{}@127.0.0.1/d", "u:{}", "postgresql://u:x@{}@127.0.0.1/d"],
)
def test_a_bad_url_is_refused_without_its_password(url):
    url = url.format("hunter2")
    with pytest.raises(BadInput) as refusal:
        open_database(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


def test_a_refused_connection_does_not_show_the_password(postgres_url):
    url = f"postgresql://nobody:hunter2@{postgres_url.rpartition('@')[2]}"
    with pytest.raises(Unavailable) as refusal:
        open_database(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))

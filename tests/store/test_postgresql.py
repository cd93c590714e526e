"""PostgreSQL as people really set it up."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import inspect, make_url, text

from features.errors import BadInput, GoingrateError, Unavailable
from store import schema
from store.database import Database, open_database
from tests.databases import new_postgres_database
from tests.servers import free_port, until
from tests.store.test_sales import add, prices, report, sale


def write_at_once(url):
    def write(name):
        with open_database(url) as database:
            for n in range(15):
                report(database, sale(sale_id=f"{name}{n}"))
            return prices(database)

    with ThreadPoolExecutor(3) as pool:
        return max(map(len, pool.map(write, "abc")))


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writers_take_turns_whatever_the_default_isolation(postgres_url, level):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_isolation = '{level}'")
    assert write_at_once(postgres_url) == 45


def test_writers_work_behind_pgbouncer_in_transaction_mode(postgres_url):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("install pgbouncer")
    server, port = make_url(postgres_url), free_port()
    target = f"host={server.host} port={server.port or 5432} user={server.username}"
    target += f" password={server.password}" * bool(server.password)
    settings = f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
    settings += "pool_mode = transaction\ndefault_pool_size = 2\n"

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (config := Path(folder, "pgbouncer.ini")).write_text(f"[databases]\n* = {target}\n[pgbouncer]\n{settings}")
        with subprocess.Popen([program, "-q", config], user="nobody" if os.getuid() == 0 else None) as pooler:
            try:
                until(listens, 10)
                assert write_at_once(server.set(host="127.0.0.1", port=port).render_as_string(False)) == 45
            finally:
                pooler.kill()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_new_database_in_another_encoding_is_refused_with_a_statement_that_works(encoding):
    with new_postgres_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0") as url:
        with pytest.raises(BadInput, match=f"encoding is {encoding}") as raised:
            open_database(url)
        with Database(url) as database:  # as an earlier release left it
            with database.write() as connection:
                schema.upgrade(connection)
            assert add(database, sale(brand="Zénith")) == (1, 0, 0, 0)
            if encoding == "LATIN1":
                with pytest.raises(BadInput, match="cannot hold"):
                    add(database, sale(brand="精工"))
    with new_postgres_database(str(raised.value).partition("DATABASE goingrate")[2]) as url, open_database(url) as fit:
        assert add(fit, sale(brand="精工")) == (1, 0, 0, 0)


def test_a_database_with_a_sales_table_of_its_own_is_left_alone(database_url):
    with Database(database_url) as theirs:
        with theirs.write() as connection:
            connection.execute(text("CREATE TABLE sales (total int)"))
        with pytest.raises(BadInput, match=r"table called sales.*goingrate import URL --query"):
            open_database(database_url)
        assert inspect(theirs.engine).get_table_names() == ["sales"]


def test_a_broken_constraint_is_no_outage(database):
    with pytest.raises(GoingrateError, match="refused a value") as raised, database.write() as connection:
        connection.execute(text("INSERT INTO specs VALUES (NULL)"))
    assert not isinstance(raised.value, Unavailable)


def test_the_server_gives_up_on_a_lost_writer_within_minutes(postgres_url):
    with open_database(postgres_url) as database, database.write() as connection:
        settings = dict(connection.execute(text("SELECT name, setting FROM pg_settings")).all())
    idle, interval, count = (int(settings[f"tcp_keepalives_{name}"]) for name in ("idle", "interval", "count"))
    assert 0 < idle + interval * count <= 30
    assert 0 < int(settings["idle_in_transaction_session_timeout"]) <= 300_000

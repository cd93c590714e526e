"""Importing from the user's own database."""

import pytest
from sqlalchemy import create_engine, make_url, text

from features.errors import BadInput, GoingrateError
from ingest.query import Query
from store.sales import list_imports
from tests.servers import free_port
from tests.shops import Shop

ORDERS = "SELECT * FROM orders WHERE brand LIKE '%e%'"


@pytest.fixture
def theirs(database_url):
    engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE orders (order_id bigint, brand text, price numeric(9, 2), sold_at date)"))
        connection.execute(text("INSERT INTO orders VALUES (123456789012345678, 'Aster', 12.5, '2024-01-31')"))
        connection.execute(text("INSERT INTO orders VALUES (123456789012345679, 'Borel', 20, '2024-02-01')"))
    yield engine
    engine.dispose()


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


def test_a_nightly_query_adds_and_corrects_and_keeps_no_password(shop, theirs, database_url):
    address = make_url(database_url)
    password = address.password or "hunter2"
    url = address.set(password=password).render_as_string(False) if address.host else database_url
    assert shop.take_files(Query(url, ORDERS)).added == 2
    with theirs.begin() as connection:
        connection.execute(text("UPDATE orders SET price = 25 WHERE price = 20"))
    again = shop.take_files(Query(url, ORDERS + ";"))
    assert (again.added, again.corrected, again.unchanged) == (0, 1, 1)
    assert {s.sale_id: s.price for s in shop.sales} == {"123456789012345678": 12.5, "123456789012345679": 25}
    assert shop.take_files(Query(url, ORDERS + " AND price < 0")).files == []
    with shop.database() as database:
        assert f":{password}" not in f"{again}{list_imports(database)}{shop.spec_path.read_text()}"


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders RETURNING *",
        "SELECT * FROM orders; DELETE FROM orders",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
        "VACUUM INTO '{folder}/copy.db'",
        "SELECT * FROM missing",
    ],
)
def test_a_query_may_only_read(shop, theirs, database_url, sql):
    with pytest.raises(BadInput, match="one SELECT"):
        shop.take_files(Query(database_url, sql.format(folder=shop.folder)))
    with theirs.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM orders")) == 2
    assert not (shop.folder / "copy.db").exists()


@pytest.mark.parametrize(
    "url", ["postgresql://u:hunter2@127.0.0.1:{}/d", "mysql://u:hunter2@127.0.0.1/d", "sqlite:///no.db"]
)
def test_a_database_that_cannot_be_opened_is_named_without_its_password(shop, url):
    with pytest.raises(GoingrateError) as raised:
        shop.take_files(Query(url.format(free_port()), ORDERS))
    assert "hunter2" not in str(raised.value)

from contextlib import contextmanager, nullcontext

import pytest

from store.database import open_database
from tests.databases import new_postgres_database
from tests.servers import ADMIN_KEY, KEYS, serving, stock, watch_records


@contextmanager
def stocked_server(kind, folder, model, **settings):
    place = nullcontext(f"sqlite:///{folder / 'goingrate.db'}") if kind == "sqlite" else new_postgres_database()
    with place as url, open_database(url) as database:
        stock(database, model)
        with serving(url, **settings) as server:
            yield server, database


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def _servers(request, tmp_path_factory, model):
    with (
        stocked_server(request.param, tmp_path_factory.mktemp("keyless"), model) as keyless,
        stocked_server(request.param, tmp_path_factory.mktemp("keyed"), model, **KEYS) as keyed,
    ):
        keyed[0].http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        yield keyless, keyed


@pytest.fixture
def server(_servers):
    """Shared and without keys. Its sales and its model never change."""
    return _servers[0][0]


@pytest.fixture
def shop(_servers):
    """Shared, with both keys set and the admin key on its client. Tests may record sales here."""
    return _servers[1][0]


@pytest.fixture
def shop_database(_servers):
    return _servers[1][1]


@pytest.fixture
def item():
    return watch_records(1, seed=1, without=["price", "sold_at"])[0]

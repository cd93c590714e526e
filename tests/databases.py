"""Fixtures that run a test on SQLite and on PostgreSQL, each time in a new database."""

import os
import uuid
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

from store.database import open_database


@contextmanager
def new_postgres_database(options=""):
    server = os.environ.get("GOINGRATE_TEST_POSTGRES_URL")
    if not server:
        pytest.skip("set GOINGRATE_TEST_POSTGRES_URL to test on PostgreSQL")
    name = f"goingrate_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url():
    with new_postgres_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'goingrate.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(database_url):
    with open_database(database_url) as opened:
        yield opened

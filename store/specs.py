"""The spec last used, kept so that a service or a scheduled job needs only the database."""

import json

from sqlalchemy import Connection, delete, insert, select

from features.spec import Spec
from store.database import Database
from store.tables import specs


def save_spec(database: Database, spec: Spec) -> None:
    with database.write() as connection:
        replace_spec(connection, spec)


def replace_spec(connection: Connection, spec: Spec) -> None:
    connection.execute(delete(specs))
    connection.execute(insert(specs).values(spec=json.dumps(spec.to_dict())))


def last_spec(database: Database) -> Spec | None:
    with database.read() as connection:
        saved = connection.scalar(select(specs.c.spec))
    return Spec.from_dict(json.loads(saved), "The stored spec") if saved else None

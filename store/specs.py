"""The spec last used, kept so that a service or a scheduled job needs only the database."""

import json
from functools import lru_cache

from sqlalchemy import Connection, delete, insert, select

from features.spec import Spec
from store.database import Database
from store.tables import specs


def replace_spec(connection: Connection, spec: Spec) -> None:
    connection.execute(delete(specs))
    connection.execute(insert(specs).values(spec=json.dumps(spec.to_dict())))


def last_spec(database: Database) -> Spec | None:
    with database.read() as connection:
        return stored_spec(connection)


def stored_spec(connection: Connection) -> Spec | None:
    saved = connection.scalar(select(specs.c.spec))
    return _parsed(saved) if saved else None


@lru_cache(maxsize=4)
def _parsed(saved: str) -> Spec:
    return Spec.from_dict(json.loads(saved), "The stored spec")

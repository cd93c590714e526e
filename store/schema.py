"""Which schema a database has, and bringing it up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

import migrations
from features.errors import BadInput, GoingrateError
from store.tables import metadata

_FOLDER = Path(migrations.__file__).parent
# A migration's file name starts with its revision, so the common case never pays for importing Alembic.
_KNOWN = sorted(path.name[:4] for path in _FOLDER.glob("versions/[0-9]*.py"))
NEWEST = _KNOWN[-1]
USE_UTF8 = "Give goingrate a database made with: CREATE DATABASE goingrate ENCODING 'UTF8' TEMPLATE template0"


def version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in _KNOWN:
        raise GoingrateError(
            f"The database has schema {found}, from a newer release or another program; this release knows "
            f"{NEWEST}. It was left untouched. Upgrade goingrate, or use another database."
        )
    return found


def require_fit(connection: Connection) -> None:
    """Refuses to start in a database that cannot hold every text, or whose own tables are in the way."""
    if version(connection):
        return
    if taken := sorted(metadata.tables.keys() & inspect(connection).get_table_names()):
        raise BadInput(
            f"The database already has a table called {taken[0]}, and was left untouched. Set GOINGRATE_DATABASE_URL "
            'to an empty one. To learn from sales in this one: goingrate import URL --query "SELECT * FROM sales"'
        )
    if connection.dialect.name != "sqlite" and (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise BadInput(f"The database's encoding is {encoding}, which cannot hold every text. {USE_UTF8}")


def upgrade(connection: Connection, target: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, target)

"""The model versions, and which of them is live."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, delete, exists, insert, select, update

from features.errors import BadInput, GoingrateError, NotFound
from features.spec import Spec
from pricing import saved
from pricing.version import Card, ModelVersion
from store.database import Database, next_id, storable
from store.specs import replace_spec
from store.tables import LARGEST_ID, iso_time, market, models, predictions, promotions

logger = logging.getLogger(__name__)

KEPT = 10  # the newest versions, and as many steps of rollback
LIVE_VERSION = select(promotions.c.version).order_by(promotions.c.id.desc()).limit(1)
_STATUS = select(LIVE_VERSION.scalar_subquery(), market.c.revision, market.c.known_columns, market.c.rewritten)


class Damaged(GoingrateError):
    """A stored version that does not load."""


@dataclass(frozen=True, slots=True)
class Standing:
    """What a training compares with, and has to find unchanged in order to promote."""

    promoted: tuple[int, ...]  # the live version first, then those that rollbacks would return to
    held: bool
    rewritten: int  # the revision of the last erasure


@dataclass(frozen=True, slots=True)
class Entry:
    version: int
    live: bool
    created_at: str
    verdict: str
    card: Card


class Loaded(NamedTuple):
    version: int
    model: ModelVersion


class Status(NamedTuple):
    """All that a worker polls for."""

    live_version: int | None
    revision: int
    known_columns: frozenset[str]
    rewritten: int


def status(database: Database) -> Status:
    with database.read() as connection:
        version, revision, columns, rewritten = connection.execute(_STATUS).one()
    return Status(version, revision, frozenset(json.loads(columns)), rewritten)


def standing(database: Database) -> Standing:
    with database.read() as connection:
        return _standing(connection)


def add_model(database: Database, model: ModelVersion, verdict: str = "", began_with: Standing | None = None) -> int:
    """Store a version without promoting it."""
    content = saved.save(model)
    with database.write() as connection:
        if began_with and _standing(connection).rewritten != began_with.rewritten:
            raise GoingrateError("Sales were erased while this model learned from them. Run again: goingrate train")
        return _insert(connection, model, content, verdict)


def add_and_promote(
    database: Database, model: ModelVersion, verdict: str, compared_with: Standing, with_spec: bool = False
) -> int | None:
    """Both or neither: None after a promotion, a rollback or an erasure since `compared_with`."""
    content = saved.save(model)
    with database.write() as connection:
        if _standing(connection) != compared_with:
            return None
        version = _insert(connection, model, content, verdict)
        _push(connection, version, held=False)
        if with_spec:
            replace_spec(connection, model.spec)
    return version


def replace_versions(connection: Connection, versions: Sequence[int], live: ModelVersion | None) -> int | None:
    """Delete versions that hold erased sales, and make `live` the live one. Returns the live version."""
    if live:
        version = _insert(connection, live, saved.save(live), "It replaces a version that held erased sales.")
        _push(connection, version, _standing(connection).held)
    for table in (promotions, models):
        connection.execute(delete(table).where(table.c.version.in_(versions)))
    return next(iter(_standing(connection).promoted), None)


def load_model(database: Database, version: int) -> ModelVersion:
    content = _fetch(database, models.c.saved, version)
    try:
        return saved.load(content)
    except GoingrateError as error:
        raise Damaged(f"Version {version} does not load. {error}") from error


def load_live(database: Database, promoted: tuple[int, ...]) -> Loaded:
    """The first of `Standing.promoted` that loads, so that a worker that starts now agrees with those running."""
    failures = []
    for version in promoted:
        try:
            return Loaded(version, load_model(database, version))
        except (Damaged, NotFound) as error:
            logger.error("%s", error)
            failures.append(error)
    raise Damaged(f"{failures[0]} Train again, or promote another version.")


def load_spec(database: Database, version: int) -> Spec:
    return Spec.from_dict(json.loads(_fetch(database, models.c.spec, version)), f"The spec of version {version}")


def load_card(database: Database, version: int) -> Card:
    """As it may be shown: without the sales that have been taken back since."""
    return saved.load_card(_fetch(database, models.c.card, version))


def list_models(database: Database) -> list[Entry]:
    query = select(models.c.version, models.c.created_at, models.c.verdict, models.c.card).order_by(models.c.version)
    with database.read() as connection:
        live, rows = connection.scalar(LIVE_VERSION), connection.execute(query).all()
    return [Entry(n, n == live, iso_time(at), verdict, saved.load_card(card)) for n, at, verdict, card in rows]


def promote(database: Database, version: int) -> None:
    """Going back to an older version is a rollback by another name, and holds as one. Any other lifts the hold."""
    spec = load_model(database, version).spec
    with database.write() as connection:
        if not connection.scalar(select(exists().where(models.c.version == version))):  # pruned this instant
            raise _no_such(version)
        live = connection.scalar(LIVE_VERSION) or 0
        _push(connection, version, held=version < live)
        if version > live:
            replace_spec(connection, spec)


def rollback(database: Database) -> int:
    """Return to the version that was live before this one, and hold it against the next training."""
    with database.write() as connection:
        promoted = _standing(connection).promoted
        if len(promoted) < 2:
            raise BadInput("No version was live before this one. Choose one from `goingrate models` and promote it.")
        load_model(database, promoted[1])
        connection.execute(delete(promotions).where(promotions.c.id == next_id(connection, promotions.c.id) - 1))
        connection.execute(update(market).values(held=True))
    return promoted[1]


def prune(database: Database) -> list[int]:
    """Delete the old versions that neither a rollback nor the replay of a logged request needs."""
    with database.write() as connection:
        connection.execute(delete(promotions).where(promotions.c.id < next_id(connection, promotions.c.id) - KEPT))
        unneeded = delete(models).where(
            models.c.version < next_id(connection, models.c.version) - KEPT,
            ~exists().where(promotions.c.version == models.c.version),
            ~exists().where(predictions.c.version == models.c.version),
        )
        return sorted(connection.scalars(unneeded.returning(models.c.version)))


def _fetch(database: Database, column: Column[Any], version: int) -> Any:
    with database.read() as connection:
        query = select(column).where(models.c.version == version)
        found = connection.scalar(query) if 0 < version <= LARGEST_ID else None
    if found is None:
        raise _no_such(version)
    return found


def _standing(connection: Connection) -> Standing:
    promoted = tuple(connection.scalars(LIVE_VERSION.limit(None)))
    return Standing(promoted, *connection.execute(select(market.c.held, market.c.rewritten)).one())


def _insert(connection: Connection, model: ModelVersion, content: bytes, verdict: str) -> int:
    version = max(next_id(connection, table.c.version) for table in (models, predictions))  # the log outlasts erasure
    entry = {"version": version, "created_at": time.time(), "verdict": storable(verdict), "saved": content}
    connection.execute(
        insert(models), entry | {"card": json.dumps(asdict(model.card)), "spec": json.dumps(model.spec.to_dict())}
    )
    known = {*json.loads(connection.execute(select(market.c.known_columns)).scalar_one()), *model.spec.columns}
    connection.execute(update(market).values(known_columns=json.dumps(sorted(known))))
    return version


def _push(connection: Connection, version: int, held: bool) -> None:
    if connection.scalar(LIVE_VERSION) != version:
        connection.execute(insert(promotions).values(id=next_id(connection, promotions.c.id), version=version))
    connection.execute(update(market).values(held=held))


def _no_such(version: int) -> NotFound:
    return NotFound(f"There is no version {version}. List them with: goingrate models", "version")

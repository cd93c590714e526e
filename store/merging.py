"""One batch of sales into the ledger: each is found among the stored ones and corrected, or else added."""

import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, exists, insert, select, true, update

from features.errors import BadInput
from features.items import today
from features.spec import Spec
from features.values.dates import iso_day
from features.values.parsers import quoted
from features.values.sales import NewSale
from features.values.statuses import REFUNDED
from store import ledger
from store.cards import remove_from_cards
from store.database import among, next_id, storable
from store.identities import (
    DAY,
    PRICE,
    TIME,
    Content,
    Stored,
    content_of,
    corrected,
    digest,
    id_hash,
    meaning,
    without_nulls,
)
from store.ledger import CONTENT, STANDS, NewRow
from store.matching import REPORTED_LATE, Linkage
from store.origins import Origin, read_origin
from store.specs import stored_spec
from store.tables import erasures, imports, repeated, sales, withdrawals

RECENT = 100  # imports, among which one that changed nothing looks for its like
_ROLE_FACTS = {"price": [PRICE], "date": [DAY, TIME]}


@dataclass(frozen=True, slots=True)
class Batch:
    sales: Iterable[NewSale]
    source: str
    spec: Spec
    origin: Origin
    are_same: bool | None = None  # the user's word on sales that nearly match stored ones
    not_sold: Mapping[str, Iterable[NewSale]] = field(default_factory=dict)  # rows that say so, by their status


@dataclass(frozen=True, slots=True)
class Added:
    import_id: int
    added: int
    unchanged: int
    corrected: int
    withdrawn: int  # or erased, earlier, and so not stored again
    refunded: int = 0  # stored sales that it has withdrawn


class Merge:
    """Made outside the write, so that reading the sales holds up no other writer."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._origin = batch, batch.origin
        self._counts = dict.fromkeys(("added", "unchanged", "corrected", "withdrawn"), 0)
        self._offered = self._one_for_each_id(list(map(content_of, batch.sales)))
        self._pairs: dict[int, Stored] = {}  # by position in `_offered`
        self._erased: set[int] = set()  # positions too
        self._not_sold: set[int] = set()  # identities
        self._outdated: dict[Origin, list[int]] = {}

    def run(self, connection: Connection) -> Added:
        self._connection, self._stored_spec = connection, stored_spec(connection)
        self._has_sales = next_id(connection, sales.c.id) > 1
        if self._has_sales:
            self._pair_by_id()
            if self._unpaired():
                self._pair_by_values()
            self._find_erased()
            for status, rows in self._batch.not_sold.items():
                self._find_not_sold(list(map(content_of, rows)), is_refund=status == REFUNDED)
        return self._write()

    def _one_for_each_id(self, offered: list[Content]) -> list[Content]:
        """A later sale with the same id corrects the earlier. An inferred id that repeats is an order's, and none."""
        uses = Counter(sale.sale_id for sale in offered if sale.sale_id)
        if max(uses.values(), default=1) == 1:
            return offered
        if self._origin.is_id_inferred:
            return [sale._replace(sale_id=None) if uses[sale.sale_id or ""] > 1 else sale for sale in offered]
        kept: dict[str | int, Content] = {}
        for position, sale in enumerate(offered):
            if earlier := kept.get(key := sale.sale_id or position):
                if self._clashes(earlier, sale) or _is_other_item(earlier, sale):
                    raise self._clash(earlier, sale)
                sale = corrected(earlier, sale, self._origin.columns)
                self._counts["unchanged" if sale == earlier else "corrected"] += 1
            kept[key] = sale
        return list(kept.values())

    def _unpaired(self) -> list[int]:
        return [position for position in range(len(self._offered)) if position not in self._pairs]

    def _pair_by_id(self) -> None:
        """Any id that a sale has had finds it."""
        connection = self._connection
        by_hash = {id_hash(sale.sale_id): position for position, sale in enumerate(self._offered) if sale.sale_id}
        named = select(sales.c.id_hash, sales.c.identity).where(among(connection, sales.c.id_hash, by_hash))
        newest = dict(connection.execute(named.order_by(sales.c.id)).all())
        position_of = {identity: by_hash[key] for key, identity in newest.items()}
        withdrawn = self._withdrawn(position_of)
        for row in self._last_rows(among(connection, sales.c.identity, position_of)):
            position = position_of[row.identity]
            sale = self._offered[position]
            # An erased sale has nothing to compare.
            if row.content.price and not (self._outdated[row.origin] or self._batch.are_same):
                if self._clashes(row.content, sale):
                    if row.stands or row.identity in withdrawn:
                        raise self._clash(row.content, sale)
                    continue  # its import was undone, so the id is free
                if self._origin.is_id_inferred and _is_other_item(row.content, sale):  # of the same order
                    self._offered[position] = sale._replace(sale_id=None)
                    continue
            self._pairs[position] = row
            if row.content.sale_id not in (None, sale.sale_id):
                self._offered[position] = sale._replace(sale_id=row.content.sale_id)

    def _clashes(self, stored: Content, sale: Content) -> bool:
        """Whether they are two sales, though they have one id."""
        if stored.day is None or sale.day is None:
            return _is_other_item(stored, sale)
        is_another_deal = stored.day // 1 != sale.day // 1 and _is_other_price(stored, sale)
        return is_another_deal and (self._origin.is_id_inferred or any(_differences(stored, sale)))

    def _clash(self, stored: Content, sale: Content) -> BadInput:
        then, now = (f"{s.price:,.10g}{'' if s.day is None else f' on {iso_day(s.day)}'}" for s in (stored, sale))
        remedy = (
            "Give it an id of its own. To change a sale this much, correct its price first."
            if self._origin.is_request
            else "Import again with --no-id if the ids are used twice, or with --same-sales to correct stored sales."
        )
        return BadInput(
            f"{self._origin.sale_id} {quoted(sale.sale_id)} is taken by a sale for {then}, and this looks like "
            f"another, for {now}. {remedy}",
            self._origin.sale_id,
        )

    def _pair_by_values(self) -> None:
        taken = {row.identity for row in self._pairs.values()}
        stored = [
            row
            for row in self._last_rows(self._candidates(self._offered))
            if row.identity not in taken and row.content.price
        ]
        equal = defaultdict(list)  # most sales come back to the letter, and need no linkage
        for row in sorted(stored, key=lambda row: (row.stands, -row.id)):
            equal[row.content.price, row.content.day, row.content.item].append(row)
        for position in self._unpaired():
            sale = self._dated(self._offered[position])
            rows = equal.get((sale.price, sale.day, sale.item))
            if rows and not (sale.sale_id or sale.prediction_id) and rows[-1].stands:
                self._pairs[position] = rows.pop()
        left, stored = self._unpaired(), [row for rows in equal.values() for row in reversed(rows)]
        if left and stored:
            offered = [self._dated(self._offered[position]) for position in left]
            linkage = Linkage(offered, self._origin, stored, list(self._pairs.values()), self._outdated)
            linkage.link_equal()
            if not self._origin.is_request and self._batch.are_same is not False:
                linkage.link_changed(bool(self._batch.are_same))
            self._pairs |= {left[position]: row for position, row in linkage.pairs.items()}

    def _find_not_sold(self, rows: list[Content], is_refund: bool) -> None:
        taken = {row.identity for row in self._pairs.values()} | self._not_sold
        named = among(self._connection, sales.c.id_hash, {id_hash(row.sale_id) for row in rows if row.sale_id})
        by_id = {stored.content.sale_id: stored for stored in self._last_rows(named) if stored.content.sale_id}
        found = [by_id[r.sale_id] for r in rows if r.sale_id in by_id and _ends(r, by_id[r.sale_id].content, is_refund)]
        if left := [row for row in rows if row.sale_id not in by_id and row.price > 0]:
            free = [row for row in self._last_rows(self._candidates(left)) if row.identity not in taken]
            withdrawn = self._withdrawn(row.identity for row in free if not row.stands)
            # One that is withdrawn already answers for its row first, or the same file again would end its twin.
            free = [row._replace(stands=True) for row in free if row.identity in withdrawn] + [
                r for r in free if r.stands
            ]
            linkage = Linkage(left, replace(self._origin, columns=()), free, [], {})
            linkage.link_equal()
            found += [row for row in linkage.pairs.values() if row.identity not in withdrawn]
        self._not_sold |= {row.identity for row in found if row.stands} - taken

    def _candidates(self, offered: Sequence[Content]) -> ColumnElement[bool]:
        """The stored rows that an offered sale could be."""
        offered = [self._dated(sale) for sale in offered]
        days = [sale.day // 1 for sale in offered if sale.day is not None]
        in_period: ColumnElement[bool] = true()
        if days:
            in_period = sales.c.day.is_(None) | sales.c.day.between(min(days), max(days) + 1 + REPORTED_LATE)
        if self._origin.is_request:
            return in_period & sales.c.price.in_({sale.price for sale in offered if not math.isnan(sale.price)})
        # The same file with its dates read otherwise lies in another period.
        is_as_long = imports.c.added + imports.c.unchanged + imports.c.corrected == len(offered)
        origins = {text: read_origin(text) for text in self._connection.scalars(select(imports.c.origin).distinct())}
        of_files = imports.c.origin.in_([text for text, origin in origins.items() if not origin.is_request])
        outdated = imports.c.origin.in_([text for text, origin in origins.items() if self._outdated_facts(origin)])
        others = self._connection.scalars(select(imports.c.id).where((of_files & is_as_long) | outdated)).all()
        return in_period | among(self._connection, sales.c.import_id, others) if others else in_period

    def _last_rows(self, wanted: ColumnElement[bool]) -> Iterator[Stored]:
        later = sales.alias()
        is_last = STANDS | ~exists().where(later.c.identity == sales.c.identity, later.c.id > sales.c.id)
        head = sales.c.id, sales.c.identity, sales.c.import_id, STANDS, sales.c.recorded_at
        rows = self._connection.execute(select(*head, *CONTENT).where(wanted, is_last)).all()
        of_rows = among(self._connection, imports.c.id, {row[2] for row in rows})
        found = self._connection.execute(select(imports.c.id, imports.c.origin).where(of_rows))
        origins = {import_id: read_origin(text) for import_id, text in found}
        for origin in origins.values():
            self._outdated_facts(origin)
        return (Stored._make((*row[:5], Content._make(row[5:]), origins[row[2]])) for row in map(tuple, rows))

    def _outdated_facts(self, origin: Origin) -> list[int]:
        if origin not in self._outdated:
            roles = origin.other_columns(self._batch.spec, self._stored_spec)
            self._outdated[origin] = [fact for role in roles for fact in _ROLE_FACTS[role]]
        return self._outdated[origin]

    def _withdrawn(self, identities: Iterable[int]) -> set[int]:
        named = among(self._connection, withdrawals.c.identity, identities)
        return set(self._connection.scalars(select(withdrawals.c.identity).where(named)))

    def _find_erased(self) -> None:
        taken = {row.identity for row in self._pairs.values()}
        digests: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        for identity, columns, erased in self._connection.execute(select(erasures)):
            digests[columns][erased] += identity not in taken
        for columns, left in digests.items():
            names = json.loads(columns)
            for position in set(self._unpaired()) - self._erased:
                if left.get(key := digest(self._dated(self._offered[position]), names)):
                    left[key] -= 1
                    self._erased.add(position)

    def _dated(self, sale: Content) -> Content:
        """A sale that is reported without a date is taken to be today's."""
        return sale._replace(day=today()) if sale.day is None and self._origin.date else sale

    def _write(self) -> Added:
        import_id, now, counts = next_id(self._connection, imports.c.id), time.time(), self._counts
        withdrawn = self._withdrawn(row.identity for row in self._pairs.values() if not row.stands)
        added: list[NewRow] = []
        ended, unchanged = [], []
        for position, sale in enumerate(self._offered):
            row = self._pairs.get(position)
            if position in self._erased or (row and row.identity in withdrawn):
                counts["withdrawn"] += 1
            elif row is None or not row.stands:
                added.append((row and row.identity, import_id, now, self._as_new(sale)))
            elif (new := corrected(row.content, sale, self._origin.columns)) != row.content or self._outdated[
                row.origin
            ]:
                ended.append(row.id)
                added.append((row.identity, import_id, row.recorded_at, new))
            else:
                unchanged.append(row.id)
        counts["added"] += len(added) - len(ended)
        counts["corrected"] += len(ended)
        counts["unchanged"] += len(unchanged)
        if added:
            ledger.replace_rows(self._connection, ended, added)
        if self._not_sold:
            remove_from_cards(self._connection, ledger.withdraw(self._connection, sorted(self._not_sold), import_id))
        return Added(self._record(import_id, ledger.runs_of(unchanged), now), **counts, refunded=len(self._not_sold))

    def _as_new(self, sale: Content) -> Content:
        if "null" in sale.item:
            sale = sale._replace(item=orjson.dumps(without_nulls(orjson.loads(sale.item))).decode())
        origin, needs = self._origin, None
        if math.isnan(sale.price):
            needs = "a price"
        elif sale.item == "{}" and (self._has_sales or origin.is_request):
            needs = "at least one field of the item"
        elif sale.day is None and origin.date and not origin.is_request:
            needs = f"its date, in a column {quoted(origin.date)}"
        if needs:
            message = f"No stored sale has the {origin.sale_id} {quoted(sale.sale_id)}, and a new one needs {needs}."
            raise BadInput(message, origin.price if math.isnan(sale.price) else origin.sale_id)
        return self._dated(sale)

    def _record(self, import_id: int, runs: Sequence[tuple[int, int]], now: float) -> int:
        """An import that changes nothing takes the entry of a recent one just like it, so that it takes no space."""
        connection = self._connection
        entry: dict[str, Any] = self._counts | {"source": storable(self._batch.source), "undone": False}
        if not (entry["added"] or entry["corrected"] or self._not_sold):
            alike = select(imports.c.id).filter_by(**entry).where(imports.c.id >= import_id - RECENT)
            for earlier in connection.scalars(alike).all():
                its_runs = select(repeated.c.first_id, repeated.c.last_id).filter_by(import_id=earlier)
                if sorted(map(tuple, connection.execute(its_runs))) == runs:
                    connection.execute(update(imports).filter_by(id=earlier).values(recorded_at=now))
                    return int(earlier)
        connection.execute(
            insert(imports), entry | {"id": import_id, "recorded_at": now, "origin": self._origin.to_json()}
        )
        ledger.record_repeats(connection, import_id, runs)
        return import_id


def _ends(row: Content, stored: Content, is_refund: bool) -> bool:
    """For a row with a stored sale's id. What did not sell on one day may on another; a refund may be of a part."""
    is_same_day = row.day is None or stored.day is None or row.day // 1 == stored.day // 1
    is_whole, differs = not row.price > 0 or row.price == stored.price, _differences(stored, row)
    return (is_same_day or is_refund) and is_whole and sum(differs) <= len(differs) / 2


def _is_other_price(stored: Content, sale: Content) -> bool:
    return not (math.isnan(sale.price) or math.isnan(stored.price) or sale.price == stored.price)


def _differences(stored: Content, sale: Content) -> list[bool]:
    """For each field that both give."""
    before, now = (without_nulls(orjson.loads(each.item)) for each in (stored, sale))
    return [meaning(before[name]) != meaning(now[name]) for name in before.keys() & now.keys()]


def _is_other_item(stored: Content, sale: Content) -> bool:
    """Another price, and more changes than a correction would make: several, in most of the fields."""
    if not _is_other_price(stored, sale):
        return False
    differs = _differences(stored, sale)
    return sum(differs) > max(len(differs) / 2, 1)

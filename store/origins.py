"""What an import read its sales from, kept so that later sales can be compared with them."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache

from features.names import Names, plain_name
from features.spec import Spec


@dataclass(frozen=True, slots=True)
class Origin:
    price: str  # the spec's name for the column, as are the next two
    date: str | None
    sale_id: str
    is_request: bool = False
    is_id_inferred: bool = False  # and so may stand for an item or an order, rather than a sale
    columns: tuple[str, ...] = ()  # a file's, under plain names: a blank in one of them is a value

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value not in (False, ())})

    def other_columns(self, spec: Spec, stored: Spec | None) -> dict[str, str | None]:
        """Under "price" and "date", the column that this import read, if `spec` now names another.

        A new name for the same column is no other. Nor did a request without a date lack one: it has its own.
        """
        other: dict[str, str | None] = {}
        for role in ("price", "date"):
            then, now = getattr(self, role), getattr(spec, role)
            if now is None or plain_name(then or "") == plain_name(now):
                continue
            was_another = stored and Names(stored.columns).find(now) not in (None, getattr(stored, role))
            if (was_another or Names(spec.columns).find(then)) if then else not self.is_request:
                other[role] = then
        return other


@lru_cache(maxsize=256)
def read_origin(text: str) -> Origin:
    fields = json.loads(text)
    return Origin(**fields | {"columns": tuple(fields.get("columns", ()))})

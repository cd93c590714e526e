"""What makes two rows the same sale: one `sale_id`, or else being the nth copy of one source row."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from features.errors import BadInput
from features.values.sales import NewSale
from store.database import storable

_MASK = (1 << 63) - 1  # an identity fits a signed 64-bit column
_STRIDE = 0x9E3779B97F4A7C15  # odd, so the copies of a row never meet


class Content(NamedTuple):
    """A sale, as its row in the `sales` table ends."""

    price: float
    day: float | None
    sale_id: str | None
    prediction_id: str | None
    item: str  # JSON


def identity_of(sale_id: str) -> int:
    return xxh3_64_intdigest(sale_id.encode(errors="surrogatepass")) & _MASK


def identify(sales: Iterable[NewSale]) -> tuple[dict[int, Content], list[bool]]:
    """Each sale under its identity. Of two with one `sale_id` the later stands; the list says which such differed."""
    contents: dict[int, Content] = {}
    copies: dict[int, int] = {}
    differed = []
    for sale in sales:
        try:
            item = orjson.dumps(sale.values).decode()
        except orjson.JSONEncodeError as error:
            raise BadInput(f"A sale holds a value that cannot be stored: {error}.") from error
        content = Content(sale.price, sale.day, sale.sale_id, sale.prediction_id, item)
        if sale.prediction_id is not None:
            _check("prediction_id", sale.prediction_id)
        if sale.sale_id is not None:
            _check("sale_id", sale.sale_id)
            identity = identity_of(sale.sale_id)
            if identity in contents:
                differed.append(not is_same(contents[identity], content))
        elif sale.fingerprint is None:
            identity = secrets.randbits(63)
        elif (identity := sale.fingerprint & _MASK) in contents:
            copies[identity] = copies.get(identity, 0) + 1
            identity = (identity + copies[identity] * _STRIDE) & _MASK
        contents[identity] = content
    return contents, differed


def is_same(stored: Content, offered: Content) -> bool:
    """Leaving out the prediction id, as a file does, changes nothing."""
    return (
        (stored.price, stored.day) == (offered.price, offered.day)
        and offered.prediction_id in (None, stored.prediction_id)
        and (stored.item == offered.item or orjson.loads(stored.item) == orjson.loads(offered.item))
    )


def _check(field: str, text: str) -> None:
    if not text.isprintable() and storable(text) != text:
        raise BadInput(f"{field} {text!a} holds a NUL or half a Unicode character. Use plain text.", field)

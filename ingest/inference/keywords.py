"""What a column's name says about it."""

import re
from functools import lru_cache

from features.names import plain_name, without_accents


class Words:
    """A word that starts with `*` also counts inside a longer one, as in `Verkaufspreis` or `saleprice`."""

    def __init__(self, words: str) -> None:
        listed = without_accents(words).split()
        self.whole = {word.lstrip("*") for word in listed}
        self._parts = [word[1:] for word in listed if word.startswith("*")]

    def __call__(self, name: str) -> bool:
        words = words_of(name)
        return not self.whole.isdisjoint((*words, "".join(words))) or any(
            part in word for part in self._parts for word in words
        )


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_accents(name))
    return tuple(re.findall(r"[^\W\d_]+|#", spaced.casefold()))


PRICE = Words("*price *preis precio prix prezzo preço *prijs pris cena fiyat harga цена ціна *价格 *售价 *価格 *가격")
AMOUNT = Words("amount total value sold hammer paid betrag importe montant valor стоимость сумма")
NOT_THE_SALE = Words(
    "*retail *list *ask *msrp *rrp *estimat est *original new *neupreis nuevo neuf *purchase cost *einkauf buy bought "
    "*ship *postage *start *open *reserve per min max low high avg average median mean old previous was guide market "
    "present *showroom *suggest *recommend catalog catalogue launch release log drop change difference predicted"
)
SALE = Words(
    "*sold *sale *sell *order *transaction *closed *closing *auction end ended paid invoice *verkauf venta "
    "vente vendita venda *продаж"
)
DATE = Words("date saledate solddate orderdate *datum fecha data time timestamp datetime when дата *日 *날짜")
OTHER_DATE = Words(
    "*release *launch *birth born dob *regist *zulassung *manufact *production built made *warranty *expir *service "
    "*inspection mot lease *acquir bought *deliver *ship *updated *modified *seen matriculacion"
)
CODE = Words(
    "id code *zip *postcode postal plz ref *reference referenz referencia sku *model ean upc gtin isbn *артикул"
)
ROW_ID = Words("id uuid guid index idx unnamed row key serial vin no nr num number # order invoice receipt lot")
TITLE = Words(
    "*title *description desc *titel titre titulo *beschreibung descripcion notes comment comments text "
    "*headline summary details название описание"
)
PLACE = Words(
    "*address addr street *strasse adresse direccion адрес lat latitude lon lng long longitude gps coordinates "
    "*zip *postcode postal plz block house"
)
PERSON = Words(
    "*seller *buyer *customer *client *owner *vendor *dealer *consign *bidder *winner *user *agent *contact *person "
    "*staff *employee *supplier *purchaser *recipient *member rep cashier by firstname lastname surname "
    "fullname *merchant *broker *trader shop store account "
    "*kaufer *kunde vendedor comprador vendeur acheteur продавец покупатель клиент"
)
CONTACT = Words("*email mail *phone tel mobile *telefon iban passport ssn ip телефон")
LATER = Words(
    "*buyer *customer *bidder *winner *purchaser bids views watchers likes *payment *refund returned feedback "
    "*deliver *shipped *tracking *discount"
)
WAIT = Words("listed market sell sale sold stock inventory")
FROM_THE_PRICE = Words("*profit margin *payout proceeds *commission earnings markup roi gewinn")
MONEY = Words("fee fees tax vat net gross total subtotal premium revenue amount paid discount")
CURRENCY = Words("*currency ccy curr *währung devise moneda moeda valuta валюта")
SALE_RECORD = Words(
    "sale sales order invoice transaction receipt deal *bestell *auftrag *rechnung commande pedido заказа"
)
_ID = Words("id uuid guid no nr num number # ref reference code key nummer numero номер")


def is_sale_id(name: str) -> bool:
    """As `id` or `Order Number` is, and `customer_id` or `vin` is not: those may come back with another sale."""
    words = words_of(name)
    if SALE_RECORD(name) or plain_name(name).removesuffix("id") in SALE_RECORD.whole:
        return all(
            SALE_RECORD(word.removesuffix("id")) or _ID(word) or word in ("de", "line", "item") for word in words
        )
    return words in (("id",), ("uuid",), ("guid",))

"""What a word such as `Refunded` or `Reserve not met` says about whether an item was sold."""

import re
from collections.abc import Collection
from functools import lru_cache

from features.items import normalise_label
from features.names import without_accents

# The last two are also the reasons for which a row is set aside.
SOLD, UNSOLD, REFUNDED = "sold", "not sold", "cancelled or refunded"
STATUS = "says whether it sold"  # the note on such a column
LONGEST = 40  # characters; more is a sentence, which may mention anything


def _starts(stems: str) -> re.Pattern[str]:
    """Finds a word that starts with one of these. Chinese and Japanese set no space before one."""
    patterns = (stem if stem[0] >= "\u3040" else rf"\b{stem}" for stem in without_accents(stems).split())
    return re.compile("|".join(patterns).replace("_", " "))


_SOLD = _starts(
    r"sold paid won\b complete deliver shipped fulfilled order$ sale$ verkauft bezahlt zuschlag abgeschlossen "
    r"versendet geliefert vendu adjugé payé livré terminé vendid pagad pago$ adjudicad entreg enviad vendut pagat "
    r"aggiudicat verkocht betaald såld solgt sprzedan prodán satıldı ödendi teslim продан оплачен доставлен "
    r"成交 已售 已付 成功 完成 完了 落札 売却 発送済 낙찰 완료"
)
_UNSOLD = _starts(
    r"unsold no_sale reserve_not (high|highest|current|top)_bid bid_to bought_in passed$ withdrawn expired failed$ "
    r"for_sale$ available$ active$ listed$ in_stock$ unverkauft höchstgebot geboten zurückgezogen invendu retiré "
    r"ravalé (réserve|reserva)_non? enchère retirad puja desiert invendut ritirat onverkocht osåld usolgt "
    r"niesprzedan neprodán satılmadı непродан 流拍 流标 未售 未成交 不落札 未落札 유찰"
)
_CANCELLED = _starts(
    r"cancell?ed refunded storniert (rück|zurück)?erstattet annulé remboursé cancelad anulad reembolsad estornad "
    r"annullat rimborsat geannuleerd terugbetaald återbetald annuller makuler anulowan zrušen iptal iade_edildi "
    r"отмен скасован 取消 退款 交易关闭 キャンセル 返金 취소 환불"
)
# These have other meanings too, as in a warranty that is void, so their column has to show that it is a status.
_TAKEN_BACK = _starts(
    r"refund void return(ed)?$ chargeback reversed storno retour (rück)?erstattung remboursement reembolso devuelt "
    r"devol reso$ rimborso zwrot zwrócon iade возврат 退货 返品 반품"
)
_NOT = _starts(r"not?\b non\b nicht kein pas\b sin\b não niet geen nie\b не\b без 未 不 无")
_STILL_SOLD = _starts(r"partial partly partiel teil parcial parzial częściow частичн request denied rejected 部分 一部")
_AMOUNT_IN_WORDS = re.compile(
    r"(?P<words>[^\d$€£¥₹₽]{2,30}?)[\s:：]*(?:[A-Z]{3} (?=[$€£¥]))?(?P<amount>(?:[A-Z]{0,3}[$€£¥₹₽]|[A-Z]{3})? ?\d.*?)"
    r"(?: (?:on|am|le|el) \d.*)?"
)


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", without_accents(text.casefold())))


@lru_cache(maxsize=4096)
def status_of(text: str) -> str | None:
    words = _plain(text) if len(text) <= LONGEST else ""
    if _UNSOLD.search(words):
        return UNSOLD
    if _CANCELLED.search(words) or _TAKEN_BACK.search(words):
        return SOLD if _NOT.search(words) or _STILL_SOLD.search(words) else REFUNDED
    if _SOLD.search(words):
        is_about_selling = re.search("sold|verk|vend|adjud|adjug|sprzedan|продан", words)  # `not shipped` is sold
        return UNSOLD if is_about_selling and _NOT.search(words) else SOLD
    return None


def is_among(not_sold: Collection[str], value: object) -> bool:
    """Whether a value is one of those that a spec lists as `not_sold`."""
    return normalise_label("" if value is None else str(value)) in map(normalise_label, not_sold)


def is_plainly_cancelled(text: str) -> bool:
    return status_of(text) == REFUNDED and bool(_CANCELLED.search(_plain(text)))


def amount_in_words(cell: object) -> tuple[str, str] | None:
    """The status and the amount of a cell such as `Sold for $2,800` or `Bid to $39,600`."""
    parts = _AMOUNT_IN_WORDS.fullmatch(cell.strip()) if isinstance(cell, str) and len(cell) <= 2 * LONGEST else None
    status = status_of(parts["words"]) if parts else None
    return (status, parts["amount"].strip()) if parts and status else None

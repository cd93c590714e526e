"""Which currency a sign, code or word stands for."""

from functools import cache

# Signs that several currencies share stay as they are written.
SHARED = {
    "$": {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "BRL"},
    "¥": {"JPY", "CNY"},
    "kr": {"SEK", "NOK", "DKK", "ISK"},
    "Rs": {"INR", "PKR", "LKR", "NPR"},
}
THREE_DECIMALS = {"BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"}
LOCAL = {
    "EUR": "euro euros",
    "RUB": "₽ руб р",
    "UAH": "₴ грн",
    "PLN": "zł",
    "CZK": "kč",
    "CHF": "fr sfr",
    "TRY": "₺ tl",
    "USD": "us$ $us u$s",
    "CAD": "c$",
    "AUD": "au$",
    "SGD": "s$",
    "JPY": "円",
    "CNY": "元 rmb",
    "KRW": "원",
    "IDR": "rp",
    "MYR": "rm",
    "THB": "฿",
    "NGN": "₦",
    "KES": "ksh",
    "PEN": "s/",
    "$": "dollar dollars",
}


@cache
def _signs() -> dict[str, str]:
    from babel import Locale

    english = Locale("en")
    signs = {str(code).casefold(): str(code) for code in english.currencies}
    signs |= {str(name).casefold().replace(" ", ""): str(code) for code, name in english.currencies.items()}
    signs |= {str(sign).casefold(): str(code) for code, sign in english.currency_symbols.items()}
    signs |= {sign: code for code, local in LOCAL.items() for sign in local.split()}
    return signs | {sign.casefold(): sign for sign in SHARED}


def currency_of(sign: str) -> str | None:
    key = sign.casefold().replace(" ", "").rstrip(".")
    return _signs().get(key) or _signs().get(key.rstrip("$€£"))


def counts_as(sign: str, currency: str) -> bool:
    """In a Canadian market `$` is CAD. In a market known only by `$`, prices marked as CAD are foreign."""
    is_spelt_out = sign == "USD" if currency == "$" else sign in SHARED.get(currency, ())
    return sign == currency or currency in SHARED.get(sign, ()) or is_spelt_out


def has_no_third_decimal(unit: str | None) -> bool:
    """Whether it is a currency in which `1.299` can only be over a thousand."""
    return bool(unit and currency_of(unit)) and unit not in THREE_DECIMALS


def decimals_of(currency: str | None) -> int:
    """Of its smallest coin: 2 for the euro, and 0 for the yen."""
    from babel.numbers import get_currency_precision

    return get_currency_precision(currency or "")

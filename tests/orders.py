"""Orders exports as shops write them, with seeded headers and shapes, and the sales that each really holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MAKERS = {"Varn": 20, "Ostrel": 45, "Pellin": 90, "Quarry": 160, "Rooke": 300, "Sable": 30}
GOODS = {"coat": 2.0, "scarf": 0.5, "satchel": 1.4, "belt": 0.6, "boots": 1.2}
GIVEN = ["Ana", "Ben", "Chloé", "Dmitri", "Efe", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kai", "Lena", "Moss", "Nia"]
FAMILY = ["Abara", "Brandt", "Costa", "Dahl", "Eze", "Fontaine", "Gill", "Horvat", "Ito", "Jansen", "Kaya", "Lund"]
ROLES = "order", "date", "status", "item", "pieces", "price", "subtotal", "tax", "total", "name", "street", "postcode"
HEADERS = [
    "Name|Paid at|Financial Status|Lineitem name|Lineitem quantity|Lineitem price|Subtotal|Taxes|Total|Billing Name|"
    "Billing Street|Billing Zip",
    "Order Number|Sale Date|Status|Item Title|Quantity|Sold For|Item Sum|Collected|Total Price|Sold To|Line 1|Post",
    "Bestellnummer|Datum|Zahlung|Artikel|Menge|Preis|Zwischensumme|MwSt|Gesamt|Empfänger|Anschrift|PLZ",
    "Commande|Date|État|Désignation|Qté|Prix|Sous-total|TVA|Total TTC|Contact|Voie|CP",
    "订单号|日期|订单状态|商品|数量|价格|小计|税|合计|联系|寄往|邮编",
    "Ko|Dava|Ulm|Ferra|Zu|Pim|Quen|Rel|Sovo|Tane|Urd|Vex",  # no language: only the values can tell
]
STATUSES = [("paid", "refunded"), ("Completed", "Cancelled"), ("bezahlt", "storniert"), ("Payée", "Remboursée")]
STATUSES += [("交易成功", "已退款"), ("paid", "voided")]
SHAPES = "first line only", "no number on further lines", "every line", "summary row"


@dataclass
class Export:
    frame: pd.DataFrame
    names: dict[str, str]  # by role
    sales: list[tuple[str, float, str]]  # the day, the unit price and the item of each
    customers: set[str]
    options: dict[str, str]


def orders_export(seed, orders=160, refunded=0.12):
    """The same seed with a larger share `refunded` is a later export of the same orders."""
    rng, fate = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    language, shape = seed % len(HEADERS), SHAPES[seed // len(HEADERS) % len(SHAPES)]
    names, are_totals = dict(zip(ROLES, HEADERS[language].split("|"), strict=True)), rng.random() < 0.4
    rows, sales, customers = [], [], set()
    for number in range(orders):
        day, is_sold = str(np.datetime64("2025-02-01") + number), fate.random() >= refunded
        name = f"{rng.choice(GIVEN)} {rng.choice(FAMILY)}"
        lines = []
        for _ in range(rng.choice([1, 2, 3], p=[0.6, 0.25, 0.15])):
            maker, good, pieces = rng.choice(list(MAKERS)), rng.choice(list(GOODS)), rng.choice([1] * 7 + [2, 3, 4])
            each = float(round(MAKERS[maker] * GOODS[good] * rng.lognormal(0, 0.2)))
            item = f"{maker} {rng.choice(['wool', 'suede', 'linen'])} {good} {rng.choice(['grey', 'plum', 'sand'])}"
            lines.append(
                {"item": item, "pieces": pieces, "price": each * pieces if are_totals else each, "sum": each * pieces}
            )
            sales += [(day, each, item)] * is_sold
        subtotal = sum(line.pop("sum") for line in lines)
        tax = round(subtotal * rng.choice([0, 0.07, 0.19]), 2)
        shared = {"order": f"#{2040 + number}", "date": day, "status": STATUSES[language][not is_sold], "name": name}
        shared |= {"subtotal": subtotal, "tax": tax, "total": round(subtotal + tax, 2)}
        shared |= {"street": f"Mill Lane {rng.integers(1, 200)}", "postcode": rng.integers(10_000, 99_999)}
        further = {"every line": shared, "no number on further lines": {}}.get(shape, {"order": shared["order"]})
        if shape == "summary row" and len(lines) > 1:
            lines.insert(0, {"pieces": sum(line["pieces"] for line in lines), "price": subtotal})
        rows += [shared | lines[0], *(further | line for line in lines[1:])]
        customers.add(name)
    columns = [role for part in rng.permutation(3) for role in (ROLES[:3], ROLES[3:9], ROLES[9:])[part]]
    frame = pd.DataFrame(rows, columns=columns, dtype=object).rename(columns=names)
    return Export(frame, names, sales, customers, {"price": "Pim"} if names["price"] == "Pim" else {})

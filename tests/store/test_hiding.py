import numpy as np

from features.values.readers import ItemReader
from service.live import current
from service.quotes import EVERY_DETAIL, quote
from store import registry
from store.hiding import hide_people
from tests.markets import watch_frame
from tests.orders import FAMILY, GIVEN
from tests.shops import Shop
from training.job import train


def test_a_stored_version_stops_showing_customers_and_prices_as_before(tmp_path):
    shop, rng = Shop(tmp_path), np.random.default_rng(5)
    frame = watch_frame(300).assign(qb=[f"{rng.choice(GIVEN[:3])} {rng.choice(FAMILY[:4])}" for _ in range(300)])
    shop.take(frame)
    lines = [line for line in shop.spec_path.read_text().splitlines() if not line.startswith("qb =")]
    lines.insert(lines.index("[columns]") + 1, 'qb = { type = "category", show = true }')
    shop.spec_path.write_text("\n".join([*lines, 'qb = { kind = "category", column = "qb" }']))
    shop.take(frame)

    def told(database):
        live = current(database)
        [answer] = quote(live, [ItemReader(live.model.spec).read({"brand": "Hale"})], EVERY_DETAIL).answers
        return answer, f"{answer} {registry.list_models(database)} {live.model.card} {live.model.snapshot.profiles}"

    with shop.database() as database:
        train(database, shop.spec)
        before, said_before = told(database)
        with database.write() as connection:
            hide_people(connection)
        after, said_after = told(database)
    assert [any(name in said for name in frame.qb) for said in (said_before, said_after)] == [True, False]
    assert before["comparables"][0]["item"].pop("qb")
    assert after == before

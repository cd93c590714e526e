from datetime import date
from decimal import Decimal

import httpx
import pytest

import goingrate_client
from goingrate_client import Client, Prediction, Recorded, Refused, SkewReport, Unavailable
from tests.servers import ADMIN_KEY, READ_KEY

ITEM = {"brand": "Aster", "size_mm": Decimal("40.5"), "sold_at": date(2025, 1, 2)}
SALE = ITEM | {"price": 9000}


def test_the_public_names():
    names = ["Client", "GoingrateError", "Prediction", "Recorded", "Refused", "SkewReport", "Unavailable"]
    assert goingrate_client.__all__ == names


def test_every_route_against_a_real_service(shop, model, tmp_path):
    (tmp_path / "stock.csv").write_text("brand,size_mm,sold_at\nAster,40.5,2025-01-02\n")
    with Client(shop.url, ADMIN_KEY) as client:
        assert client.ready()
        answer = client.predict(ITEM, comparables=2, explain=True)
        assert answer.keys() == Prediction.__annotations__.keys()
        assert client.predict_batch([ITEM])[0]["q50"] == client.predict(ITEM)["q50"] == answer["q50"]
        assert f",{answer['q50']:.0f},".encode() in client.predict_file(tmp_path / "stock.csv")

        for sale_id in ("a/b?c", ".."):
            assert client.record_sales([SALE | {"sale_id": sale_id}]).keys() == Recorded.__annotations__.keys()
            client.withdraw_sale(sale_id)
            assert client.record_sales([SALE | {"sale_id": sale_id}])["withdrawn"] == 1

        assert client.skew(last=5, since=date(2025, 1, 1)).keys() >= SkewReport.__annotations__.keys()
        assert client.skew_of([ITEM])["rows"] == 1
        client.promote(1)
        assert client.model()["version"] == client.models()[0]["version"] == 1
        assert len(client.features()) == len(model.spec.features)

        with pytest.raises(Refused, match='Did you mean "brand"') as caught:
            client.predict({"brnad": "Aster"})
        assert (caught.value.status, caught.value.field) == (422, "brnad")
        assert caught.value.request_id
        with Client(shop.url, READ_KEY) as reader, pytest.raises(Refused, match="admin key"):
            reader.promote(1)


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr("goingrate_client.client.time.sleep", slept.append)
    return slept


def attempts(call, failure, error=Unavailable):
    sent = []

    def fail(request):
        sent.append(request)
        if isinstance(failure, int):
            return httpx.Response(failure, headers={"Retry-After": "2"}, text="from a proxy")
        raise failure("lost")

    with Client(retries=2, transport=httpx.MockTransport(fail)) as client, pytest.raises(error):
        call(client)
    return len(sent)


@pytest.mark.parametrize(
    ("call", "repeatable"),
    [
        (lambda client: client.predict(ITEM), True),
        (lambda client: client.model(), True),
        (lambda client: client.withdraw_sale("s"), True),
        (lambda client: client.record_sales([SALE | {"sale_id": 0}]), True),
        (lambda client: client.record_sales([SALE | {"sale_id": "s"}, SALE]), False),
        (lambda client: client.record_sales([SALE | {"sale_id": " "}]), False),
        (lambda client: client.promote(2), False),
    ],
)
def test_only_what_is_safe_is_tried_again(call, repeatable, pauses):
    assert attempts(call, httpx.ConnectError) == 3
    for perhaps_done in (httpx.ReadTimeout, httpx.RemoteProtocolError, 502, 503):
        assert attempts(call, perhaps_done) == (3 if repeatable else 1)
    assert attempts(call, 500) == attempts(call, 422, Refused) == 1


def test_retry_after_is_honoured(pauses):
    attempts(lambda client: client.model(), 503)
    assert [pause >= 2 for pause in pauses] == [True, True]

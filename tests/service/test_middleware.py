"""Failures that a healthy server cannot be made to show."""

import asyncio

import httpx
import pytest

from service import limits
from service.access import Access
from service.app import create_app
from tests.servers import refusal


def post(app, path, content):
    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http:
            return await http.post(path, content=content)

    return asyncio.run(ask())


@pytest.mark.parametrize("path", ["/v1/sales", "/v1/predict"])
def test_a_body_that_stalls_gives_up_its_place(database, monkeypatch, path):
    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    monkeypatch.setattr(limits, "BODY_SECONDS", 0)
    monkeypatch.setattr(limits, "OPEN_REQUESTS", 1)
    app = create_app(database, Access())
    for _ in range(2):
        refusal(post(app, path, stalled()), 408)


def test_a_bug_is_a_500_whose_cause_is_logged_and_not_sent(database, monkeypatch, caplog):
    def broken(database):
        raise KeyError("internal detail")

    monkeypatch.setattr("service.routes.sales.last_spec", broken)
    reply = post(create_app(database, Access()), "/v1/sales", '{"sales": [{}]}')
    assert "internal detail" not in refusal(reply, 500)["detail"]
    assert "KeyError: 'internal detail'" in caplog.text

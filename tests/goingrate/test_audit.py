import json
from pathlib import Path

import pytest

from ingest.spec_file import read_spec
from tests.markets import watch_frame
from tests.service.page.conftest import browser  # noqa: F401

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=document.title=1>[bold]<b>make</b>"


@pytest.fixture
def shop(run):
    frame = watch_frame(300)[["brand", "condition", "size_mm", "price", "sold_at"]]
    frame.rename(columns={"brand": MARKUP}).to_csv("sales.csv", index=False)
    assert run("import", "sales.csv")[0] == 0
    return run


def test_the_audit_shows_names_as_text_and_proposes_beside_the_spec(shop, browser):  # noqa: F811
    before = Path("goingrate.toml").read_bytes()
    code, printed, _ = shop("audit", "--suggest")
    assert code == 0
    assert (
        next(line for line in printed.splitlines() if line.startswith(MARKUP)).removeprefix(MARKUP).split()[0] == "keep"
    )
    assert Path("goingrate.toml").read_bytes() == before
    assert MARKUP in read_spec(Path("goingrate.suggested.toml")).inputs

    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address := Path("goingrate-audit.html").resolve().as_uri())
    assert page.locator(".js-plotly-plot").count() == 10
    for labels in ("#columns-held_out .ytick", "tbody th"):
        assert MARKUP in map(str.strip, page.locator(labels).all_text_contents())
    assert (page.title(), requests, errors) == ("goingrate audit", [address], [])


def test_ablate_reports_each_variant(shop):
    code, printed, _ = shop("ablate", "--drop-column", MARKUP.upper(), "--encode", f"{MARKUP}=target", "--json")
    dropped, encoded = json.loads(printed)["variants"]
    assert (code, dropped["change"]["verdict"]) == (0, "worse")
    assert encoded["mean"]["r2"] > dropped["mean"]["r2"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("ablate", "--drop", "estimat"), 'Did you mean "estimate"'),
        (("ablate", "--drop-column", "price"), 'reads the column "price"'),
        (("ablate", "--add", "group by brand"), "--add takes a line"),
        (("ablate", "--add", 'x = { kind = "group", by = "colour" }'), 'unknown "colour"'),
        (("ablate", "--add", 'x = { kind = "lookup", file = "a.csv", on = "condition", value = "v" }'), "--spec"),
        (("ablate", "--encode", "condition"), "condition=target"),
        (("ablate", "--encode", "condition=hashed"), "Choose among native"),
        (("ablate", "--spec", "absent.toml"), "absent.toml"),
        (("audit", "--html", "goingrate.toml"), "must end in .html"),
    ],
)
def test_a_mistake_is_named_before_any_refit(shop, words, message):
    code, _, complaint = shop(*words)
    assert code == 2
    assert message in complaint

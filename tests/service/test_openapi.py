import subprocess
from pathlib import Path

import pytest

from tests.servers import ADMIN_KEY, COMMAND, environment

pytestmark = pytest.mark.slow


def test_the_document_shows_the_models_fields_and_its_examples_work(shop, model):
    schemas = shop.http.get("/openapi.json").json()["components"]["schemas"]
    assert list(schemas["Item"]["properties"]) == [*model.spec.fields, "query"]
    assert "Fair, Good, Very good, New" in schemas["Item"]["properties"]["condition"]["description"]
    for path, name in (("predict", "Item"), ("predict/batch", "Items"), ("skew", "Items"), ("sales", "Sales")):
        [example] = schemas[name]["examples"]
        assert shop.http.post(f"/v1/{path}", json=example).status_code == 200


def test_schemathesis_finds_no_failure_and_no_breach_of_the_document(shop, tmp_path):
    # Left out: a schema cannot say that "large" is no number, so some items that fit it are rightly refused.
    words = [Path(COMMAND).with_name("schemathesis"), "run", f"{shop.url}/openapi.json", "--seed=1", "--max-examples=8"]
    words += ["--phases=examples,fuzzing", "--checks=all", "--exclude-checks=positive_data_acceptance"]
    words += [
        "--suppress-health-check=all",
        "--generation-database=none",
        f"--header=Authorization: Bearer {ADMIN_KEY}",
    ]
    done = subprocess.run(words, cwd=tmp_path, env=environment("", NO_PROXY="*"), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert not [line for line in shop.lines() if line["level"] == "error"]

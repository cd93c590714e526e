"""Runs the README's commands as they are written, on a free port."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.main_job import clean_environment, listening
from tests.markets import watch_frame
from tests.servers import COMMAND

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
COMMANDS = [shlex.split(line, comments=True) for line in "".join(BLOCKS).replace("\\\n", "").splitlines()]


def commands(*start):
    return [words for words in COMMANDS if tuple(words[: len(start)]) == start]


def test_make_demo_answers_the_curl_line_as_shown(tmp_path):
    (make,), (curl,) = commands("make", "demo"), commands("curl")
    installed = ["--file", ROOT / "Makefile", "--assume-old", "install", f"VENV={sys.prefix}"]
    with listening([*make, *installed], tmp_path) as http:
        words = [word.replace("localhost:8000", str(http.base_url).rstrip("/")) for word in curl]
        answer = json.loads(subprocess.run([*words, "--noproxy", "*"], capture_output=True, check=True).stdout)
    shown = json.loads(re.search(r"```json\n(.*?)```", README, re.DOTALL)[1])
    assert (answer.keys(), answer["warnings"]) == (shown.keys(), shown["warnings"])
    assert shown["q10"] < answer["q50"] < shown["q90"]


def test_the_commands_for_your_own_file_end_in_a_served_model(tmp_path):
    watch_frame(300).to_csv(tmp_path / "sales.csv", index=False)
    *steps, serve = ([COMMAND, *words[1:]] for words in commands("goingrate"))
    for words in steps:
        subprocess.run(words, cwd=tmp_path, env=clean_environment(), check=True, capture_output=True)
    with listening(serve, tmp_path) as http:
        assert http.post("/v1/predict", json={"brand": "Aster"}).json()["model_version"] == 1


def test_every_link_in_the_manual_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"

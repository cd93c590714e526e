import sys

import pytest

from benchmarks.bench import compare
from benchmarks.markets import synthetic_sales
from benchmarks.processes import timed


def test_synthetic_sales_are_seeded_and_their_groups_grow_with_them():
    assert synthetic_sales(500).equals(synthetic_sales(500))
    assert 900 < synthetic_sales(38_000).reference.nunique() < 1_000


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks run on Linux")
def test_peak_memory_is_the_commands_own():
    ballast = b"x" * (200 << 20)
    idle, hungry = (timed([sys.executable, "-c", f"print(len(b'x' * {size}))"]) for size in (0, len(ballast) // 2))
    assert idle.mib < 50 < 100 < hungry.mib < 150
    assert int(hungry.printed) == 100 << 20


def test_a_failed_command_gives_no_figure():
    with pytest.raises(SystemExit, match="exited with 1:\nbroken"):
        timed([sys.executable, "-c", "raise SystemExit('broken')"])


def test_a_row_has_both_figures_and_their_ratio(capsys):
    compare("Path", "s", 3, "Peer", 2)
    compare("Path", "s", 3, "Peer", None)
    assert capsys.readouterr().out.splitlines() == [
        "| Path | 3 s | Peer: 2 s | 1.500 |",
        "| Path | 3 s |  |  |",
    ]

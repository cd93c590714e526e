import numpy as np
import pytest
from distributed import LocalCluster, get_worker

from audit.ablation import Refit, held_out_ranges
from features.errors import BadInput
from tests.markets import watch_sales, watch_spec
from training.parallel import parallel_map
from training.splits import hold_out

pytestmark = pytest.mark.slow


def test_results_come_in_order_with_progress():
    shares = []
    assert parallel_map(abs, range(-4, 0), progress=lambda step, share: shares.append(share)) == [4, 3, 2, 1]
    assert shares == [0.25, 0.5, 0.75, 1]


def test_a_dask_cluster_gives_the_same_ranges_as_threads():
    def quote_on_a_worker(refit):
        return get_worker().address, held_out_ranges(refit)

    def refuse(task):
        raise BadInput("Too few sales.")

    spec = watch_spec()
    refits = [Refit(spec, *hold_out(spec, watch_sales(300)), seed) for seed in range(2)]
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        workers, ranges = zip(*parallel_map(quote_on_a_worker, refits, cluster.scheduler_address), strict=True)
        assert set(workers) == set(cluster.scheduler.workers)
        with pytest.raises(BadInput, match="Too few"):
            parallel_map(refuse, range(2), cluster.scheduler_address)
    np.testing.assert_array_equal(ranges, parallel_map(held_out_ranges, refits))
    assert not np.array_equal(*ranges)


def test_a_malformed_address_is_bad_input():
    with pytest.raises(BadInput, match="--cluster"):
        parallel_map(abs, [1], "tcp://127.0.0.1:port")

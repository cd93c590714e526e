"""Runs independent refits: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import joblib

from features.errors import BadInput, Unavailable

Task = TypeVar("Task")
Result = TypeVar("Result")


def refit_all(
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    cluster: str | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> list[Result]:
    """The result of each task, in order. For a cluster, `work`, the tasks and the results are pickled."""
    calls = [joblib.delayed(work)(task) for task in tasks]
    results: list[Result] = []
    # Threads suffice here, as the kernels and LightGBM release the GIL.
    with _dask(cluster) if cluster else joblib.parallel_config(backend="threading"):
        for result in joblib.Parallel(n_jobs=-1, batch_size=1, return_as="generator")(calls):
            results.append(result)
            if progress:
                progress(f"Refitted {len(results)} of {len(calls)}", len(results) / len(calls))
    return results


@contextmanager
def _dask(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise BadInput("--cluster needs Dask. Install goingrate with its extra: pip install '.[dask]'") from error
    try:
        client = Client(address)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise BadInput(f'--cluster "{address}" is not a scheduler\'s address, such as tcp://10.0.0.5:8786.') from error
    except OSError as error:
        raise Unavailable(f"No Dask scheduler answers at {address}. Check the address given to --cluster.") from error
    with client, joblib.parallel_config(backend="dask"):
        yield

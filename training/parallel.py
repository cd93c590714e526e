"""Runs independent pieces of work: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from joblib import cpu_count  # unlike the standard library's, it heeds a container's limit

from features.errors import BadInput, Unavailable

Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[str, float], None]  # is told the step, and the share of the work that is done


def no_progress(step: str, share: float) -> None:
    pass


def stage(progress: Progress, name: str, start: float, stop: float) -> Progress:
    """The progress of a stage that begins now, as a part of the whole."""
    progress(name, start)
    return lambda step, share: progress(f"{name}: {step.lower()}", start + share * (stop - start))


def parallel_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], cluster: str | None = None, progress: Progress = no_progress
) -> list[Result]:
    """The result of each task, in order. For a cluster, `work`, the tasks and the results are pickled."""
    tasks, results = list(tasks), []
    # Threads suffice here, as the kernels and LightGBM release the GIL.
    with _dask(cluster) if cluster else ThreadPoolExecutor(cpu_count()) as executor:
        for result in executor.map(work, tasks):
            results.append(result)
            progress(f"Refitted {len(results)} of {len(tasks)}", len(results) / len(tasks))
    return results


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        import dask.config
        from distributed import Client
    except ImportError as error:
        raise BadInput("--cluster needs Dask. Install goingrate with its extra: pip install '.[dask]'") from error
    try:
        client = Client(address)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise BadInput(f'--cluster "{address}" is not a scheduler\'s address, such as tcp://10.0.0.5:8786.') from error
    except OSError as error:
        raise Unavailable(f"No Dask scheduler answers at {address}. Check the address given to --cluster.") from error
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):  # a task holds its sales
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]

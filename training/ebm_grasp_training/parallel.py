"""Spread work over this machine's cores, and over the ranks that torchrun starts."""

from __future__ import annotations

import collections
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from tqdm import tqdm

from ebm_grasp_ros.core.errors import DataError, SettingsError

FEW_ITEMS = 8  # these are done sooner than worker processes start
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def rank_and_world() -> tuple[int, int]:
    """This process's number and how many there are: (0, 1) outside torchrun."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def require_one_rank(verb: str) -> None:
    if rank_and_world()[1] > 1:
        raise SettingsError(f"{verb} runs as one process; under torchrun, use generate and train")


def cores() -> int:
    """This process's share of the machine's cores."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, usable // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def progress(label: str, total: int, unit: str, done: int = 0) -> tqdm:
    """A progress bar on the first rank's stderr; it is redrawn seldom when that is a log file."""
    interval = 0.2 if os.isatty(2) else 15.0
    quiet = rank_and_world()[0] != 0 or done >= total
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        smoothing=0.1,
        disable=quiet,
    )


def _start_worker(setup: Callable[..., None] | None, arguments: tuple) -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=exit_with_parent, daemon=True).start()
    if setup:
        setup(*arguments)


def ordered_map(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    workers: int,
    setup: Callable[..., None] | None = None,
    arguments: tuple = (),
) -> Generator[Any, None, None]:
    """`map` in single-threaded processes that each first call `setup(*arguments)`. Few results wait at a time."""
    before = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # libraries read these as a worker imports them
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (setup, arguments))
    waiting: collections.deque[Future] = collections.deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 6 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise DataError("a worker process died, perhaps for lack of memory; run again with fewer --workers") from error
    finally:
        pool.shutdown(cancel_futures=True)
        for name in THREAD_VARIABLES:
            del os.environ[name]
        os.environ.update(before)


def map_if_worthwhile(function: Callable[[Any], Any], items: Sequence[Any], workers: int) -> Iterator[Any]:
    """`ordered_map` with `workers` processes or, for 0, one a core; but little work is done in this process."""
    workers = min(workers or cores(), len(items))
    return ordered_map(function, items, workers) if workers > 1 and len(items) > FEW_ITEMS else map(function, items)

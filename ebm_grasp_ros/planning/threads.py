"""Keep the numerical libraries to a few threads, and share large jobs with a second core.

A plan is hundreds of small operations in three libraries, each with a pool of spinning threads. Left alone, the pools
fight each other and whatever else the PC runs, and a plan takes several times as long as on one thread.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
import torch
from threadpoolctl import ThreadpoolController

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_turn = threading.Lock()
_users = 0
_undo = contextlib.ExitStack()


@functools.cache
def _blas() -> list:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextlib.contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Use `count` threads inside the block, and put the caller's counts back afterwards.

    Torch counts for each thread. OpenCV and BLAS count for the process, so the first in sets them and the last out
    restores them.
    """
    global _users
    with _turn:
        if not _users:
            _undo.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(count)
            for library in _blas():
                _undo.callback(library.set_num_threads, library.get_num_threads())
                library.set_num_threads(count)
        _users += 1
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        with _turn:
            _users -= 1
            if not _users:
                _undo.close()


def on_two_cores(function: Callable[[_Job], _Result], jobs: Sequence[_Job]) -> list[_Result]:
    """For jobs of a millisecond or more that release the GIL.

    Each thread takes the next job when it is free, and none spins. So little is lost if the other core is busy.
    """
    if len(jobs) < 2:
        return list(map(function, jobs))
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, jobs))

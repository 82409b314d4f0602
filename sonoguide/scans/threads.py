"""Spreading a kernel's batch over the cores.

Kernels release the GIL and run on plain threads. Numba's own pools are unsafe either across a fork or when two
threads call at once, and data loaders and the trainer do both.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba

_SMALLEST_SHARE_PIXELS = 1 << 17  # less work than this is done before another thread wakes


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process, since a forked child inherits the parent's pool without its threads."""
    return ThreadPoolExecutor(thread_count(), "sonoguide-kernel")


def run_in_shares(work: Callable[[slice], object], count: int, pixels_each: int) -> None:
    """Call `work` on consecutive slices that cover `count` items, in parallel where that pays."""
    shares = max(1, min(thread_count(), count, count * pixels_each // _SMALLEST_SHARE_PIXELS))
    parts = [slice(count * share // shares, count * (share + 1) // shares) for share in range(shares)]
    others = [_pool(os.getpid()).submit(work, part) for part in parts[1:]]
    work(parts[0])
    for other in others:
        other.result()

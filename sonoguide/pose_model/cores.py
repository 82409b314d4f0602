"""One share of a batch for each of torch's threads. For a small network that beats sharing out each layer."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import numpy as np
import torch

_SMALLEST_SHARE = 32


def map_on_cores[Result](work: Callable[[np.ndarray], Result], batch: np.ndarray) -> list[Result]:
    threads = torch.get_num_threads()
    if (shares := min(threads, len(batch) // _SMALLEST_SHARE)) < 2:
        return [work(batch)]
    return list(_pool(os.getpid(), threads).map(work, np.array_split(batch, shares)))


@cache
def _pool(process_id: int, threads: int) -> ThreadPoolExecutor:
    """Workers in which torch starts no threads of its own. A forked child needs its own."""
    pool, all_started = ThreadPoolExecutor(threads, "sonoguide-network"), Barrier(threads)

    def work_alone(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the process's count, and would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(work_alone, range(threads)))
    torch.set_num_threads(threads)  # for threads that start later
    return pool

"""The bytes that a workload must move, and the time in which the plain loop of traffic.c moves them."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from harness import BUILD, THREAD_COUNTS, Timer, measure, timer

LINE = 64


@dataclass
class Traffic:
    read: tuple[np.ndarray, ...] = ()  # at most two, each from end to end
    table: np.ndarray | None = None  # float32 elements, or rows of whole cache lines
    picks: np.ndarray | None = None  # which of those are read
    written: int | np.ndarray = 0  # the bytes of a result, or an array that is overwritten


def lines_of(array: np.ndarray) -> list[int]:
    """The address and the number of its whole cache lines."""
    lead = -array.ctypes.data % LINE
    return [array.ctypes.data + lead, max(array.nbytes - lead, 0) // LINE]


def limit(traffic: Traffic) -> Timer:
    """The best of storing through the cache and past it, on one thread and on all."""
    move = ctypes.CDLL(str(BUILD / "bench/traffic.so")).move
    written = np.ones(traffic.written, np.uint8) if isinstance(traffic.written, int) else traffic.written
    nothing = np.zeros(0, np.int64)
    first, second, *_ = *traffic.read, nothing, nothing
    picks, table = (nothing if x is None else x for x in (traffic.picks, traffic.table))
    pool = ThreadPoolExecutor(THREAD_COUNTS[0])

    def seconds_per_call(threads: int, bypasses: bool, calls: int) -> float:
        fields = *lines_of(first), *lines_of(second), picks.ctypes.data, len(picks), *lines_of(written)
        plan = (ctypes.c_int64 * 10)(*fields, table.ctypes.data, table.strides[0])

        def run() -> None:
            list(pool.map(lambda part: move(plan, part, threads, calls, bypasses), range(threads)))

        return timer(run)(1) / calls

    ways = [
        partial(seconds_per_call, threads, bypasses)
        for threads in THREAD_COUNTS
        for bypasses in (True, False)
    ]
    return min(ways, key=partial(measure, batches=3))

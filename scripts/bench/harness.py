"""Timing winnow and its peers by one method: the median of batches of warm calls, taken in turns."""

import ctypes
import json
import os
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

BUILD = Path(os.environ.get("BUILD", "build"))
THREAD_COUNTS = sorted({1, len(os.sched_getaffinity(0))}, reverse=True)
Work = Callable[[], Any]
Timer = Callable[[int], float]


def let_peers_reuse_memory() -> None:
    """winnow reuses freed blocks, while glibc would give this process fresh pages for every large result."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
        if not ctypes.CDLL(None).mallopt(option, value):
            raise SystemExit("mallopt refused an option, so the race would not be fair")


if "FRESH_PAGES" not in os.environ:
    let_peers_reuse_memory()


class Winnow:
    """An interpreter that stays alive, so that inputs are loaded once."""

    def __init__(self, results_in: str | None = None) -> None:
        """Saving waits for the disk, so thousands of small results are better kept in /dev/shm."""
        self.folder, self.results = tempfile.TemporaryDirectory(), tempfile.TemporaryDirectory(dir=results_in)
        command = [str(BUILD / "winnow"), str(Path(__file__).with_name("worker.lua"))]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, lua: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(lua, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"winnow failed on: {lua}")
        return answer.strip()

    def give(self, name: str, array: np.ndarray, offset: int = 0) -> None:
        """Makes an array a Lua global. Positions need an offset of 1."""
        path = Path(self.folder.name, "input.npy")
        np.save(path, array)
        self.run(f"{name} = wn.load('{path}')" + (f":add_({offset})" if offset else ""))
        path.unlink()

    def take(self, expression: str, step: int = 1) -> np.ndarray:
        path = Path(self.results.name, "result.npy")
        self.run(f"save_sample('{path}', ({expression}), {step})")
        return np.load(path)

    def timer(self, statement: str) -> Timer:
        """Collecting the results is part of the loop, and so of the time."""

        def seconds_per_call(calls: int) -> float:
            loop = f"for _ = 1, {calls} do {statement} end"
            return float(self.run(f"local start = wn.clock() {loop} return wn.clock() - start")) / calls

        return seconds_per_call

    def share_core(self) -> None:
        """Keeps both main threads on one core, since a virtual machine's cores differ in speed for seconds
        at a time. winnow's pool is started first, so that it stays free to use the others."""
        self.run("wn.ones(1 << 24):sum()")
        core = {min(os.sched_getaffinity(0))}
        os.sched_setaffinity(self.process.pid, core)
        os.sched_setaffinity(0, core)

    def close(self) -> None:
        self.process.communicate()
        self.folder.cleanup()
        self.results.cleanup()


def timer(work: Work) -> Timer:
    def seconds_per_call(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls

    return seconds_per_call


def statement_timer(statement: str, names: dict[str, Any]) -> Timer:
    """Runs the statement in a loop with no call around it, as the Lua side does."""
    loop = timeit.Timer(statement, globals=dict(names))
    return lambda calls: loop.timeit(calls) / calls


def calibrate(seconds_per_call: Timer, batch_seconds: float) -> tuple[int, float]:
    """The calls that make a batch, and a first idea of one's time."""
    calls, seconds = 1, min(seconds_per_call(1), seconds_per_call(1))
    while calls * seconds < batch_seconds / 10:
        calls *= 10
        seconds = seconds_per_call(calls)
    return max(1, round(batch_seconds / seconds)), seconds


def measure(
    seconds_per_call: Timer, batch_seconds: float = 0.06, batches: int = 7, give_up: float = 1e9
) -> float:
    """Seconds per call. A spelling slower than `give_up` cannot be the best, so it gets no batches."""
    calls, seconds = calibrate(seconds_per_call, batch_seconds)
    return (
        seconds if seconds > give_up else statistics.median(seconds_per_call(calls) for _ in range(batches))
    )


def take_turns(contestants: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """Each one's median time. The machine's speed drifts, and by taking turns they all feel that alike."""
    results = [[turn() for turn in contestants] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*results, strict=True)]


def duel(ours: Timer, spellings: Sequence[Timer], batch_seconds: float, rounds: int) -> tuple[float, float]:
    """Seconds per call for winnow and for the best of a single-threaded peer's spellings."""
    timed = [(timer, *calibrate(timer, batch_seconds)) for timer in (ours, *spellings)]
    quickest = min(seconds for _, _, seconds in timed[1:])
    close = timed[:1] + [entry for entry in timed[1:] if entry[2] <= 2 * quickest]
    medians = take_turns([partial(timer, calls) for timer, calls, _ in close], rounds)
    return medians[0], min(medians[1:])


def let_threads_sleep() -> None:
    """Thread pools spin for a while after their last task, and would slow whoever is timed next."""
    time.sleep(0.25)


def take_rested_turns(contestants: Sequence[Callable[[], float]]) -> list[float]:
    """As take_turns, for contestants that have thread pools."""

    def after_a_rest(turn: Callable[[], float]) -> float:
        let_threads_sleep()
        return turn()

    return take_turns([partial(after_a_rest, turn) for turn in contestants], rounds=5)


def show_time(seconds: float) -> str:
    unit, scale = ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6) if seconds >= 1e-6 else ("ns", 1e9)
    return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1 if seconds * scale >= 10 else 2}f} {unit}"


def table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    """Markdown, aligned so that it also reads well in a terminal."""
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def report(section: str, text: str, data: object = None) -> None:
    """Prints a section, and keeps it for `make performance`, which puts it in the manual."""
    print(f"\n{text}\n", flush=True)
    folder = BUILD / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{section}.json").write_text(json.dumps({"text": text, "data": data}))

"""Times the workloads beside their peers. Arguments pick rows by number, or `dense`; the default is all."""

import multiprocessing
import os
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial

import expressions
import gradients
import numba
import numpy as np
import packed
import products
import torch
from harness import (
    THREAD_COUNTS,
    Winnow,
    Work,
    let_threads_sleep,
    measure,
    report,
    show_time,
    table,
    take_rested_turns,
    timer,
)
from threadpoolctl import threadpool_limits
from traffic import limit
from workloads import ROWS, Workload, dense_workloads

SELECTIONS = dict(enumerate(ROWS, 1))
PROGRAMS = expressions.ROWS | packed.ROWS | gradients.ROWS | products.ROWS
THREADED_PEERS = ("PyTorch", "torch.compile", "Numba")


@dataclass
class Outcome:
    title: str
    ours: float
    first_call: float
    peak_bytes: int
    scratch_bytes: int
    peers: dict[str, float]
    one_thread: float = 0
    plain_loop: float = 0

    def best(self, peer: str = "") -> tuple[float, str]:
        return min((seconds, name) for name, seconds in self.peers.items() if name.startswith(peer))

    def ratio(self, peer: str = "") -> float:
        return self.best(peer)[0] / self.ours


def check_agreement(winnow: Winnow, workload: Workload) -> None:
    ours = winnow.take(workload.result or workload.lua).ravel()
    if "result" in workload.positions:
        ours = ours - 1
    for name, work in workload.spellings.items():
        theirs = np.asarray(work()).ravel()
        allowed = workload.tolerance * float(np.abs(theirs).max()) if workload.tolerance else 0
        if ours.shape != theirs.shape or not (
            np.allclose(ours, theirs, 0, allowed) if allowed else np.array_equal(ours, theirs)
        ):
            raise SystemExit(f"{workload.title}: winnow and {name} disagree")


@dataclass(frozen=True)
class Spelling:
    name: str
    work: Work
    threads: int

    @property
    def peer(self) -> str:
        return self.name.split()[0].rstrip(",")

    def time(self, batches: int, give_up: float = 1e9) -> float:
        torch.set_num_threads(self.threads)
        numba.set_num_threads(self.threads)
        with threadpool_limits(self.threads, "blas"):
            return measure(timer(self.work), batches=batches, give_up=give_up)


def finalists(workload: Workload) -> list[Spelling]:
    """The best spelling and thread count of each threaded peer, and of any that might be the fastest."""
    best: dict[str, tuple[float, Spelling]] = {}
    for name, work in workload.spellings.items():
        has_threads = name.startswith(THREADED_PEERS) or "BLAS" in name or "matmul" in workload.title
        for threads in THREAD_COUNTS if has_threads else THREAD_COUNTS[:1]:
            spelling = Spelling(name, work, threads)
            to_beat = best[spelling.peer][0] if spelling.peer in best else 1e9
            seconds = spelling.time(5, give_up=1.5 * to_beat)
            if seconds < to_beat:
                best[spelling.peer] = seconds, spelling
    close = 1.5 * min(seconds for seconds, _ in best.values())
    return [
        s for seconds, s in best.values() if seconds < close or s.peer in THREADED_PEERS or len(best) == 2
    ]


def on_one_thread(winnow: Winnow, body: str) -> float:
    winnow.run("threads = wn.get_num_threads() wn.set_num_threads(1)")
    seconds = measure(winnow.timer(body), batches=3)
    winnow.run("wn.set_num_threads(threads)")
    return seconds


def race(workload: Workload) -> Outcome:
    winnow = Winnow()
    for name, array in workload.inputs.items():
        winnow.give(name, array, offset=int(name in workload.positions))
    winnow.run(f"{workload.setup} collectgarbage() wn.empty_cache()")
    body = workload.lua if workload.result else f"local _ = {workload.lua}"
    let_threads_sleep()
    first_call = winnow.timer(body)(1)
    for name, expression in workload.dense_of.items():
        workload.inputs[name][...] = winnow.take(expression)
    check_agreement(winnow, workload)
    work = body if workload.result else f"return {workload.lua}"
    peak_bytes, scratch_bytes = map(int, winnow.run(f"return peak_bytes(function() {work} end)").split())
    peers = finalists(workload)
    turns: list[Callable[[], float]] = [
        partial(measure, winnow.timer(body), batches=3),
        *(partial(peer.time, 3) for peer in peers),
    ]
    if workload.traffic and "FRESH_PAGES" not in os.environ:
        turns.append(partial(on_one_thread, winnow, body))
        turns.append(partial(measure, limit(workload.traffic), batches=3))
    ours, *others = take_rested_turns(turns)
    winnow.close()
    times = {peer.name: seconds for peer, seconds in zip(peers, others, strict=False)}
    return Outcome(workload.title, ours, first_call, peak_bytes, scratch_bytes, times, *others[len(peers) :])


def describe(outcomes: dict[int, Outcome]) -> str:
    header = [
        "#",
        "Work",
        "winnow",
        "First call",
        "Peak MiB",
        "Of the limit",
        "Best peer",
        "× best",
        "× PyTorch",
    ]
    rows = (
        [
            number,
            o.title,
            show_time(o.ours),
            show_time(o.first_call),
            f"{o.peak_bytes / 2**20:.1f}",
            f"{o.plain_loop / o.ours:.0%}",
            f"{show_time(o.best()[0])}, {o.best()[1]}",
            f"{o.ratio():.1f}",
            f"{o.ratio('PyTorch'):.1f}",
        ]
        for number, o in outcomes.items()
    )
    return table(header, rows)


def describe_means(outcomes: dict[int, Outcome]) -> str:
    """Runs the rows again, in a process whose allocator is left as it comes."""
    os.environ["FRESH_PAGES"] = "1"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        fresh = process.submit(race_selections).result()
    del os.environ["FRESH_PAGES"]
    races = {
        "**peers reuse memory**": outcomes.values(),
        "the same, with winnow on one thread": [replace(o, ours=o.one_thread) for o in outcomes.values()],
        "peers on fresh pages": fresh.values(),
    }
    rows = (
        [name, *(f"{statistics.geometric_mean(o.ratio(peer) for o in each):.1f}" for peer in ("", "PyTorch"))]
        for name, each in races.items()
    )
    return table([f"Rows 1 to {len(outcomes)}, geometric mean", "× the best peer", "× PyTorch"], rows)


def describe_programs(outcomes: dict[int, Outcome]) -> str:
    def time_of(outcome: Outcome, peer: str) -> str:
        has_run = any(name.startswith(peer) for name in outcome.peers)
        return show_time(outcome.best(peer)[0]) if has_run else ""

    rows = (
        [
            number,
            o.title,
            show_time(o.ours),
            f"{o.scratch_bytes / 2**20:.1f}",
            *(time_of(o, peer) for peer in THREADED_PEERS),
            f"{o.ratio():.2f}",
        ]
        for number, o in outcomes.items()
    )
    text = table(["#", "Work", "winnow", "Scratch MiB", *THREADED_PEERS, "× best"], rows)
    groups = {
        "16 to 21": [*expressions.ROWS],
        "22 to 24, 28 and 29": [22, 23, 24, 28, 29],
        "25 to 27": [25, 26, 27],
    }
    means = [
        f"**{statistics.geometric_mean(outcomes[number].ratio() for number in numbers):.2f}** on rows {name}"
        for name, numbers in groups.items()
        if set(numbers) <= outcomes.keys()
    ]
    return text + (f"\n\nGeometric means against the best peer: {'; '.join(means)}." if means else "")


def race_rows(rows: dict[int, Callable[[], Workload]], wanted: list[str]) -> dict[int, Outcome]:
    return {number: race(rows[number]()) for number in sorted(rows) if not wanted or str(number) in wanted}


def race_selections() -> dict[int, Outcome]:
    return race_rows(SELECTIONS, [])


def main(wanted: list[str]) -> None:
    if unknown := set(wanted) - {"dense", *map(str, SELECTIONS | PROGRAMS)}:
        raise SystemExit(f"there is no row {min(unknown)}; give numbers from 1 to {max(PROGRAMS)}, or dense")
    if outcomes := race_rows(SELECTIONS, wanted):
        data = [asdict(o) | {"best": o.ratio(), "pytorch": o.ratio("PyTorch")} for o in outcomes.values()]
        report("rows", describe(outcomes), data)
    if len(outcomes) == len(SELECTIONS):
        report("means", describe_means(outcomes))
    if outcomes := race_rows(PROGRAMS, wanted):
        report("programs", describe_programs(outcomes))
    if not wanted or "dense" in wanted:
        rows = (
            [
                o.title,
                show_time(o.ours),
                show_time(o.peers["NumPy"]),
                show_time(o.peers["PyTorch"]),
                f"{o.ratio():.2f}",
            ]
            for o in map(race, dense_workloads())
        )
        report("dense", table(["Work", "winnow", "NumPy", "PyTorch", "× faster of them"], rows))


if __name__ == "__main__":
    main(sys.argv[1:])

"""Times the workloads beside their peers. Arguments pick rows by number, or `dense`; the default is all."""

import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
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
    memcpy_share: float
    peers: dict[str, float]

    def best(self, peer: str = "") -> tuple[float, str]:
        return min((seconds, name) for name, seconds in self.peers.items() if name.startswith(peer))

    def ratio(self, peer: str = "") -> float:
        return self.best(peer)[0] / self.ours


def memcpy_rate() -> float:
    """Bytes read and written per second when two threads copy 64 MiB between mapped pages."""
    source, target = np.ones((2, 2**25), np.uint8), np.ones((2, 2**25), np.uint8)

    def copy_half(half: int, calls: int) -> None:
        for _ in range(calls):
            np.copyto(target[half], source[half])

    with ThreadPoolExecutor(2) as pool:
        return (
            2
            * source.nbytes
            / measure(
                lambda calls: timer(lambda: list(pool.map(copy_half, (0, 1), (calls, calls))))(1) / calls,
                batches=3,
            )
        )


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
    if workload.necessary_bytes >= 2**24:
        turns.append(memcpy_rate)
    ours, *others = take_rested_turns(turns)
    winnow.close()
    share = workload.necessary_bytes / ours / others.pop() if len(others) > len(peers) else 0
    times = {peer.name: seconds for peer, seconds in zip(peers, others, strict=True)}
    return Outcome(workload.title, ours, first_call, peak_bytes, scratch_bytes, share, times)


def describe(outcomes: dict[int, Outcome]) -> str:
    header = [
        "#",
        "Work",
        "winnow",
        "First call",
        "Peak MiB",
        "Of memcpy",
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
            f"{o.memcpy_share:.0%}" if o.memcpy_share else "",
            f"{show_time(o.best()[0])}, {o.best()[1]}",
            f"{o.ratio():.1f}",
            f"{o.ratio('PyTorch'):.1f}",
        ]
        for number, o in outcomes.items()
    )
    text = table(header, rows) + "\n"
    selections = [o for number, o in outcomes.items() if number <= 11]
    for name, group in ((f"all {len(outcomes)} rows", list(outcomes.values())), ("rows 1 to 11", selections)):
        if len(group) == 11 or name.startswith("all"):
            best, pytorch = (
                statistics.geometric_mean(o.ratio(peer) for o in group) for peer in ("", "PyTorch")
            )
            text += f"\nGeometric mean of {name}: **{best:.1f}× the best peer, {pytorch:.1f}× PyTorch**."
    return text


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
    if expressions.ROWS.keys() <= outcomes.keys():
        mean = statistics.geometric_mean(outcomes[number].ratio() for number in expressions.ROWS)
        first, *_, last = expressions.ROWS
        text += f"\n\nGeometric mean of rows {first} to {last}: **{mean:.2f}× the best peer**."
    return text


def race_rows(rows: dict[int, Callable[[], Workload]], wanted: list[str]) -> dict[int, Outcome]:
    return {number: race(rows[number]()) for number in sorted(rows) if not wanted or str(number) in wanted}


def main(wanted: list[str]) -> None:
    if unknown := set(wanted) - {"dense", *map(str, SELECTIONS | PROGRAMS)}:
        raise SystemExit(f"there is no row {min(unknown)}; give numbers from 1 to {max(PROGRAMS)}, or dense")
    if outcomes := race_rows(SELECTIONS, wanted):
        data = [asdict(o) | {"best": o.ratio(), "pytorch": o.ratio("PyTorch")} for o in outcomes.values()]
        report("rows", describe(outcomes), data)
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

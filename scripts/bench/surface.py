"""Looks for cliffs in every public function, across dtypes and layouts, on one thread.

The target is that no cell takes over twice NumPy's time, or holds a full-size temporary that docs/limits.md
does not list. Such a temporary, a wrong result, or a function with no case and no exemption fails the run.
"""

import argparse
import csv
import math
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["WINNOW_NUM_THREADS"] = "1"

import numpy as np
from harness import BUILD, Timer, Winnow, Work, report, show_time, table
from surface_cases import ALL, CASES, EXEMPT, Case
from surface_operands import LAYOUTS, MATRICES, Operands, names_in

MANUAL = Path("docs/limits.md")
TARGET, SUSPECT = 2.0, 1.7  # times NumPy's time
LARGE = 10**6
SHORTEST = 1e-7  # a time from which that of the clock was taken may come out below 0
MOST_COMPARED = 10**4
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float64": 1e-6}


@dataclass
class Cell:
    case: Case
    size: int
    dtype: str
    layout: str
    ours: float = math.inf
    theirs: float = math.inf
    scratch: int = 0
    has_temporary: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def __str__(self) -> str:
        return f"`{self.case.lua}`, {self.size:,} {self.dtype}, {self.layout}"


def check_coverage(winnow: Winnow) -> int:
    public = set(winnow.run("return public_functions()").split())
    swept, exempt = {case.function for case in CASES}, set(" ".join(EXEMPT.values()).split())
    for names, fault in [
        (public - swept - exempt, "have neither a case nor an exemption"),
        ((swept | exempt) - public, "are not public"),
    ]:
        if names:
            raise SystemExit(f"surface_cases.py: these functions {fault}: {' '.join(sorted(names))}")
    return len(swept)


def listed_temporaries() -> set[str]:
    section = MANUAL.read_text().partition("## Temporaries")[2].partition("\n#")[0]
    first_column = " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE))
    return set(re.findall(r"`([\w.]+)`", first_column))


def family(cell: Cell) -> str:
    """The name under which the manual lists a function and its in-place form."""
    return cell.case.function.removesuffix("_")


def is_sampled(case: Case, size: int, dtype: str, layout: str) -> bool:
    """The whole cross would take too long at the large size. Views there get a case's first dtype alone."""
    if size < LARGE or dtype == case.dtypes[0]:
        return True
    return layout == "dense" and dtype not in ("int8", "bfloat16")


def suits(case: Case, dtype: str, layout: str) -> bool:
    operands = names_in(case.lua)
    if layout == "transposed":
        return dtype in case.dtypes and any(name in MATRICES for name in operands)
    return dtype in case.dtypes and (layout == "dense" or bool(operands))


def agrees(cell: Cell, winnow: Winnow, expected: object) -> bool:
    """Compares a sample of winnow's `result`."""
    wanted = np.asarray(expected[0] if isinstance(expected, tuple) else expected)
    step = (wanted.size // MOST_COMPARED) | 1
    got, wanted = winnow.take("comparable(result)", step).ravel(), wanted.flat[::step]
    if got.shape != wanted.shape or cell.case.result == "shape":
        return got.shape == wanted.shape
    if wanted.dtype.kind != "f":
        return np.array_equal(got, wanted + 1 if cell.case.result == "positions" else wanted)
    tolerance = max(TOLERANCES.get(cell.dtype, 1e-3), TOLERANCES.get(wanted.dtype.name, 1e-3))
    wanted = wanted.astype("float64")
    scale = np.abs(wanted[np.isfinite(wanted)]).sum() / wanted.size
    return np.allclose(got, wanted, tolerance, tolerance * scale)


def cpu_timer(work: Work, restore: Callable[[], None] | None) -> Timer:
    """As `cpu_seconds` in worker.lua."""

    def seconds_per_call(calls: int) -> float:
        clock, total = time.process_time, 0.0
        if not restore:
            start = clock()
            for _ in range(calls):
                work()
            return (clock() - start) / calls
        for _ in range(calls):
            before, start = clock(), clock()
            work()
            total += clock() - start - (start - before)
            restore()
        return total / calls

    return seconds_per_call


def race(timers: list[Timer], times: list[float], batch_seconds: float, rounds: int) -> list[float]:
    """Each one's least time in a few turns. A spelling that is far behind another gets no more of them."""
    best = [math.inf] * len(timers)
    for _ in range(rounds):
        for k, timer in enumerate(timers):
            if k == 0 or times[k] <= 2 * min(times[1:]):
                calls = max(1, round(batch_seconds / max(times[k], 1e-6)))
                best[k] = times[k] = min(best[k], max(timer(calls), SHORTEST))
    return times


def measure(cell: Cell, operands: Operands) -> None:
    case, winnow = cell.case, operands.winnow
    operands.provide(case)
    twins = operands.twins(case)
    winnow.run(f"work, restore = {operands.lua_work(case)}, {operands.lua_restore(case)} result = work()")
    expected = (operands.in_float32(case) if cell.dtype.endswith("float16") else twins[0])()
    if not agrees(cell, winnow, expected):
        raise SystemExit(f"{cell}: winnow and NumPy disagree")
    del expected
    winnow.run("result = nil if restore then restore() end")
    operands.restore(case)

    timers: list[Timer] = [lambda calls: float(winnow.run(f"return cpu_seconds(work, restore, {calls})"))]
    timers += [cpu_timer(twin, (lambda: operands.restore(case)) if case.writes else None) for twin in twins]
    times = [max(timer(1), SHORTEST) for timer in timers]
    if min(times) < 1e-3:
        times = race(timers, times, 1e-4, 2)
    if times[0] > SUSPECT * min(times[1:]):
        times = race(timers, times, 5e-4, 3 if times[0] < 0.01 else 1)
    cell.ours, cell.theirs = min(cell.ours, times[0]), min(cell.theirs, *times[1:])


def scratch_of(case: Case, operands: Operands) -> int:
    """The bytes held beyond operands and results. A view's map belongs to the operand."""
    operands.provide(case)
    held = operands.winnow.run(f"return peak_bytes({operands.lua_work(case, selects=False)})")
    if case.writes:
        operands.winnow.run(f"({operands.lua_restore(case)})()")
    return int(held.split()[1])


def is_full_size(scratch: int, size: int) -> bool:
    return scratch >= 0.9 * size  # a byte for each element


def sweep(winnow: Winnow, cells: list[Cell], listed: set[str]) -> None:
    """The cells share a size, a dtype and a layout."""
    size, dtype, layout = cells[0].size, cells[0].dtype, cells[0].layout
    operands = Operands(winnow, size, dtype, layout)
    for cell in cells:
        measure(cell, operands)
        if size >= LARGE:  # at a small size, buffers of a fixed size are as large as an operand
            cell.scratch = scratch_of(cell.case, operands)
            cell.has_temporary = is_full_size(cell.scratch, size)
        operands.drop_list()
    for _ in range(2):  # a slow spell of the machine outlasts one cell's turns
        for cell in (cell for cell in cells if cell.ratio > TARGET):
            measure(cell, operands)
            operands.drop_list()
    if doubtful := [cell for cell in cells if cell.has_temporary and family(cell) not in listed]:
        operands = Operands(winnow, 4 * size, dtype, layout)
        for cell in doubtful:
            cell.has_temporary = scratch_of(cell.case, operands) > 3 * cell.scratch


def chosen_cells(options: argparse.Namespace) -> Iterator[list[Cell]]:
    cases = [case for case in CASES if not options.functions or case.function in options.functions]
    for size in options.sizes:
        for dtype in options.dtypes:
            for layout in options.layouts:
                cells = [
                    Cell(case, size, dtype, layout)
                    for case in cases
                    if suits(case, dtype, layout) and (options.all or is_sampled(case, size, dtype, layout))
                ]
                if cells:
                    yield cells


def write_cells(cells: list[Cell], path: Path) -> None:
    dense = {(cell.case, cell.size, cell.dtype): cell.ours for cell in cells if cell.layout == "dense"}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(
            "function call size dtype layout winnow_us numpy_us to_numpy to_dense scratch".split()
        )
        for cell in cells:
            twin = dense.get((cell.case, cell.size, cell.dtype))
            figures = (cell.ours * 1e6, cell.theirs * 1e6, cell.ratio, cell.ours / twin if twin else np.nan)
            place = (cell.case.function, cell.case.lua, cell.size, cell.dtype, cell.layout)
            writer.writerow([*place, *(f"{figure:.2f}" for figure in figures), cell.scratch])


def by_function(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(cell.case.function, []).append(cell)
    return groups


def describe_losses(lost: list[Cell], most: int) -> str:
    rows = [
        [worst, show_time(worst.ours), show_time(worst.theirs), f"{worst.ratio:.1f}", 1 + len(others)]
        for worst, *others in by_function(lost).values()
    ]
    return table(["A function's worst cell", "winnow", "NumPy", "Ratio", "Cells over"], rows[:most])


def describe_means(cells: list[Cell], sizes: list[int], layouts: list[str]) -> str:
    def entry(size: int, layout: str) -> str:
        ratios = [cell.ratio for cell in cells if (cell.size, cell.layout) == (size, layout)]
        over = sum(ratio > TARGET for ratio in ratios)
        return f"{1 / statistics.geometric_mean(ratios):.1f} ({over}/{len(ratios)})" if ratios else ""

    rows = ([f"{size:,} elements", *(entry(size, layout) for layout in layouts)] for size in sizes)
    return table(["× NumPy, geometric mean (cells over twice its time)", *layouts], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", help="by default all; an operator is named as in __add")
    parser.add_argument("--dtypes", nargs="+", default=ALL, choices=ALL)
    parser.add_argument("--layouts", nargs="+", default=LAYOUTS, choices=LAYOUTS)
    parser.add_argument("--powers", type=int, nargs="+", default=[4, 6], choices=[4, 6, 8], help="of ten")
    parser.add_argument(
        "--all", action="store_true", help="every dtype in every layout at the large size too"
    )
    parser.add_argument("--strict", action="store_true", help="fail if a cell takes over twice NumPy's time")
    options = parser.parse_args()
    options.sizes = [10**power for power in options.powers]
    if unknown := set(options.functions) - {case.function for case in CASES}:
        parser.error(f"there is no case for {', '.join(sorted(unknown))}")
    np.seterr(all="ignore")
    winnow, listed, cells = Winnow(results_in="/dev/shm"), listed_temporaries(), []
    functions = check_coverage(winnow)
    winnow.share_core()
    for group in chosen_cells(options):
        sweep(winnow, group, listed)
        cells += group
    winnow.close()

    cells.sort(key=lambda cell: -cell.ratio)
    path = BUILD / "bench" / "surface.tsv"
    write_cells(cells, path)
    lost = [cell for cell in cells if cell.ratio > TARGET]
    holders = {family(cell): cell for cell in cells if cell.has_temporary}
    faults = [f"{MANUAL} omits the temporary of {holders[name]}" for name in holders.keys() - listed]
    print(f"{describe_losses(lost, 40)}\n\nAll {len(cells):,} cells are in {path}, the worst first.")
    means = describe_means(cells, options.sizes, options.layouts)
    if options.functions or (options.dtypes, options.layouts, options.powers) != (ALL, LAYOUTS, [4, 6]):
        print(f"\n{means}")
    else:
        faults += [f"{MANUAL} lists {name}, which holds no temporary" for name in listed - holders.keys()]
        summary = (
            f"Of {len(cells):,} cells over {functions} functions, {len(lost):,} take more than twice NumPy's"
        )
        summary += f" time,\n{sum(cell.ours - cell.theirs < 1e-5 for cell in lost):,} of them by under 10 µs."
        report("surface", "\n\n".join([means, summary, *([describe_losses(lost, 5)] if lost else [])]))
    if options.strict and lost:
        faults.append(f"{len(lost)} cells take more than twice NumPy's time")
    if faults:
        raise SystemExit("\n".join(sorted(faults)))


if __name__ == "__main__":
    main()

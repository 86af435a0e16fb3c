"""Looks for cliffs: selections against NumPy's best spelling, across sizes, densities, widths and layouts.

The whole cross has tens of thousands of cells, so each operation and size gets a seeded sample of the other
factors, in which every value of each appears. --cells and --seed widen or move the sample.
"""

import argparse
import itertools
import math
import random
import statistics
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from harness import BUILD, Winnow, calibrate, duel, report, show_time, statement_timer, table

OPERATIONS = ["masked_select", "nonzero", "index_select", "gather", "masked write"]
DTYPES = {1: "uint8", 2: "int16", 4: "float32", 8: "float64"}
FACTORS: list[list[Any]] = [
    [0.5, 0.0, 0.001, 0.01, 0.1, 0.9, 1.0],
    ["random", "runs"],
    list(DTYPES),
    [1, 3, 16, 1024],
    ["dense", "transposed", "stepped", "indexed"],
]
MEAN_RUN = 100  # of the rarer value
MOST_COMPARED = 10**5
BATCH_SECONDS = 0.001
THINNING = {6: 2, 7: 4, 8: 16}  # by the power of ten, which keeps a run short


def power_of(size: int) -> str:
    return f"10^{round(math.log10(size))}"


@dataclass(frozen=True)
class Cell:
    operation: str
    size: int
    density: float
    pattern: str
    width: int
    row: int
    layout: str

    def __str__(self) -> str:
        mask, rows = f"{self.density:.1%} {self.pattern}", f"rows of {self.row}"
        return ", ".join([self.operation, power_of(self.size), mask, DTYPES[self.width], rows, self.layout])


Times = dict[Cell, tuple[float, float]]  # winnow's and NumPy's


def cells(operation: str, size: int, count: int, seed: int) -> Iterator[Cell]:
    """The sample depends on the seed and the operation alone, so that sizes can be compared."""
    chooser = random.Random(f"{seed} {operation}")
    columns = [
        itertools.chain(values[:1], *(chooser.sample(values, len(values)) for _ in range(500)))
        for values in FACTORS
    ]
    for density, pattern, width, row, layout in itertools.islice(zip(*columns, strict=False), count):
        yield Cell(operation, size, density, pattern, width, row if row <= size else 1, layout)


def make_mask(cell: Cell, count: int, generator: np.random.Generator) -> np.ndarray:
    if cell.pattern == "random":
        return generator.random(count, dtype=np.float32) < cell.density
    chosen = round(count * cell.density)
    pairs = max(1, min(chosen, count - chosen) // MEAN_RUN)
    shares = generator.dirichlet(np.ones(pairs), 2)
    lengths = generator.multinomial([count - chosen, chosen], shares).T.ravel()
    return np.repeat(np.tile([False, True], pairs), lengths)


def lay_out(winnow: Winnow, cell: Cell, values: np.ndarray, generator: np.random.Generator) -> dict[str, Any]:
    """Gives both sides `x` in the cell's layout. NumPy has no indexed view, so both then get `base` and `p`,
    and index within the timer."""
    if cell.layout == "indexed":
        p = generator.permutation(len(values))
        winnow.give("base", values)
        winnow.give("p", p, offset=1)
        return {"base": values, "p": p}
    if cell.layout == "transposed":
        base, view = np.ascontiguousarray(values.T), "base:t()"
    elif cell.layout == "stepped":
        base, view = np.repeat(values, 2, axis=0), "base[{{step = 2}}]"
    else:
        base, view = values, "base"
    winnow.give("base", base)
    winnow.run(f"x = {view}")
    return {"x": base.T if cell.layout == "transposed" else base[::2] if cell.layout == "stepped" else base}


def spell(cell: Cell, ndim: int, mask_ndim: int) -> tuple[str, list[str]]:
    """The Lua, and NumPy's spellings, of which the first is the oracle."""
    is_indexed = cell.layout == "indexed"
    if cell.operation == "masked_select":
        compress = "x.compress(m, 0)" if mask_ndim == 1 else "x.compress(m.ravel())"
        return "x:masked_select(m)", ["base[p[m]]", "base.take(p.compress(m), 0)"] if is_indexed else [
            "x[m]",
            compress,
        ]
    if cell.operation == "nonzero":
        return "x:nonzero()", [
            "base.take(p, 0).nonzero()",
            "(base != 0).take(p, 0).nonzero()",
        ] if is_indexed else ["x.nonzero()", "(x != 0).nonzero()"]
    if cell.operation == "masked write":
        where = "np.copyto(x, 1, where=m)" if mask_ndim == ndim else "np.copyto(x, 1, where=m[:, None])"
        whole = ["np.putmask(x, m, 1)"] if mask_ndim == ndim else []
        return "x[m] = 1", ["base[p[m]] = 1", "base[p.compress(m)] = 1"] if is_indexed else [
            "x[m] = 1",
            where,
            "x[m.nonzero()] = 1",
            *whole,
        ]
    lua = f"x:{cell.operation}(1, i)"
    if cell.operation == "gather" and ndim > 1:
        return lua, ["np.take_along_axis(base, p[i], 0)"] if is_indexed else ["np.take_along_axis(x, i, 0)"]
    return lua, ["base[p[i]]", "base.take(p.take(i), 0)"] if is_indexed else ["x[i]", "x.take(i, 0)"]


def on_indexed(cell: Cell, lua: str) -> list[str]:
    """winnow's spellings on `base[p]`: through the view, or with the selections composed as NumPy's are."""
    composed = {
        "masked_select": "base:index_select(1, p:masked_select(m))",
        "nonzero": "base:ne(0):index_select(1, p):nonzero()",
        "index_select": "base:index_select(1, p:take(i))",
        "gather": "base:gather(1, p:take(i))",
        "masked write": "base[p:masked_select(m)] = 1",
    }
    return ["base[p]" + lua.removeprefix("x"), composed[cell.operation]]


def prepare(winnow: Winnow, cell: Cell) -> tuple[dict[str, Any], list[str], list[str]]:
    generator = np.random.default_rng(cell.size)
    rows, is_indexing = cell.size // cell.row, cell.operation in ("index_select", "gather")
    shape = (rows,) if cell.row == 1 else (rows, cell.row)
    mask_shape: tuple[int, ...] = shape if cell.operation == "nonzero" else (rows,)
    if cell.row == 1 and cell.layout == "transposed" and not is_indexing:
        shape = mask_shape = (math.isqrt(rows), rows // math.isqrt(rows))
    m = make_mask(cell, math.prod(mask_shape), generator).reshape(mask_shape)
    dtype = DTYPES[cell.width]
    values = (
        m.astype(dtype) if cell.operation == "nonzero" else np.resize(np.arange(2, 253, dtype=dtype), shape)
    )
    names = {"np": np, "m": m} | lay_out(winnow, cell, values, generator)
    if is_indexing:
        i = np.flatnonzero(m)
        if cell.operation == "gather" and cell.row > 1:
            i = np.repeat(i[:, None], cell.row, 1)
        names["i"] = i = generator.integers(0, rows, i.shape) if cell.pattern == "random" else i
        winnow.give("i", i, offset=1)
    elif cell.operation != "nonzero":
        winnow.give("m", m)
    lua, spellings = spell(cell, len(shape), len(mask_shape))
    return names, on_indexed(cell, lua) if cell.layout == "indexed" else [lua], spellings


def check_agreement(winnow: Winnow, cell: Cell, names: dict[str, Any], lua: str, oracle: str) -> None:
    if cell.operation == "masked write":
        exec(oracle, names)
        winnow.run(lua)
        lua = oracle = "base" if cell.layout == "indexed" else "x"
    expected = eval(oracle, names)
    expected = expected[0] + 1 if cell.operation == "nonzero" else expected
    step = expected.size // MOST_COMPARED + 1
    if not np.array_equal(winnow.take(lua, step).ravel(), expected.flat[::step]):
        raise SystemExit(f"{cell}: winnow and NumPy disagree")


def time_cell(winnow: Winnow, cell: Cell) -> tuple[float, float]:
    names, own_spellings, spellings = prepare(winnow, cell)
    timers = []
    for lua in own_spellings:
        check_agreement(winnow, cell, names, lua, spellings[0])
        timers.append(winnow.timer(lua if cell.operation == "masked write" else f"local _ = {lua}"))
    ours = (
        timers[0] if len(timers) == 1 else min(timers, key=lambda timer: calibrate(timer, BATCH_SECONDS)[1])
    )
    theirs = [statement_timer(spelling, names) for spelling in spellings]
    times = duel(ours, theirs, BATCH_SECONDS, 5 if cell.size < 10**6 else 3 if cell.size < 10**8 else 1)
    winnow.run("base, x, p, i, m = nil collectgarbage()")
    return times


def list_cells(times: Times) -> str:
    ratios = {cell: theirs / ours for cell, (ours, theirs) in times.items()}
    worst_first = sorted(ratios, key=ratios.__getitem__)
    rows = ([cell, *map(show_time, times[cell]), f"{ratios[cell]:.2f}"] for cell in worst_first)
    return table(["Cell", "winnow", "NumPy", "× NumPy"], rows) + "\n"


def describe_losses(times: Times) -> str:
    lost = {cell: ours - theirs for cell, (ours, theirs) in times.items() if ours > theirs}
    slight = sum(gap < 1e-6 for gap in lost.values())
    summary = f"winnow loses {len(lost)} of {len(times)} cells, {slight} of them by under a microsecond."
    if ratios := {cell: ours / theirs for cell, (ours, theirs) in times.items() if cell.size >= 10**4}:
        worst = max(ratios, key=ratios.__getitem__)
        summary += (
            f" From 10^4 elements up, its worst takes {ratios[worst]:.1f} times NumPy's time ({worst})."
        )
    return summary


def describe_means(times: Times) -> str:
    sizes, operations = sorted({c.size for c in times}), dict.fromkeys(c.operation for c in times)

    def entry(operation: str, size: int) -> str:
        ratios = [b / a for c, (a, b) in times.items() if (c.operation, c.size) == (operation, size)]
        return f"{statistics.geometric_mean(ratios):.1f} ({sum(r < 1 for r in ratios)}/{len(ratios)})"

    rows = ([operation, *(entry(operation, size) for size in sizes)] for operation in operations)
    return table(["× NumPy, geometric mean (cells lost)", *map(power_of, sizes)], rows)


def describe_growth(times: Times) -> str:
    largest = [cell for cell in times if cell.size == 10**8 and replace(cell, size=10**7) in times]
    growth = {cell: times[cell][0] / times[replace(cell, size=10**7)][0] / 10 - 1 for cell in largest}
    if not growth:
        return ""
    median, steep = statistics.median(growth.values()), sum(share > 0.3 for share in growth.values())
    summary = f"From 10^7 to 10^8 the time per element changes by {median:+.0%} at the median,"
    return f"{summary} and grows by over 30% in {steep} of {len(growth)} cells."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=32, help="per operation and size; fewer from 10^6 up")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--powers", type=int, nargs="+", default=range(1, 9), help="sizes, as powers of ten")
    parser.add_argument("--operations", nargs="+", default=OPERATIONS, choices=OPERATIONS)
    options = parser.parse_args()
    winnow, times = Winnow(results_in="/dev/shm"), {}
    winnow.share_core()
    for power, operation in itertools.product(options.powers, options.operations):
        for cell in cells(
            operation, 10**power, max(1, options.cells // THINNING.get(power, 1)), options.seed
        ):
            times[cell] = time_cell(winnow, cell)
    winnow.close()
    summary = textwrap.fill(f"{describe_losses(times)} {describe_growth(times)}", 120)
    report("sweep", f"{describe_means(times)}\n\n{summary}")
    path = BUILD / "bench" / "sweep.md"
    path.write_text(list_cells(times))
    print(f"All the cells are in {path}, the worst first.")


if __name__ == "__main__":
    main()

"""Times calls so small that overhead is all there is, the interpreter's start, and the collector."""

import statistics
import subprocess

import numpy as np
from harness import BUILD, Winnow, duel, report, show_time, statement_timer, table, timer

CALLS = [
    ("v[7]", ["v[6]"]),
    ("x[7]", ["x[6]"]),
    ("x[{3, 4}]", ["x[2, 3]"]),
    ("v[{{11, 60}}]", ["v[10:60]"]),
    ("v:narrow(1, 11, 50)", ["v[10:60]"]),
    ("v:masked_select(m)", ["v[m]", "v.compress(m)"]),
    ("v[m]", ["v[m]", "v.compress(m)"]),
    ("v:index_select(1, i)", ["v[i]", "v.take(i)"]),
    ("v[i]", ["v[i]", "v.take(i)"]),
    ("m:nonzero()", ["m.nonzero()"]),
    ("v + v", ["v + v"]),
    ("v:sum()", ["v.sum()"]),
]


def start_seconds(*command: str) -> float:
    return statistics.median(timer(lambda: subprocess.run(command, check=True))(1) for _ in range(100))


HEAP_LOOPS = [
    ("`x = x * 1` on 16 MiB", "x = x * 1", 100),
    ("`y = y * 1` on 256 KiB, appending to the list", "y = y * 1 list[#list + 1] = {}", 6000),
]


def heap_table() -> str:
    """What the collector costs a loop once Lua's own heap is large. A batch spans several collections."""
    rows = []
    for mode in ("generational", "incremental"):
        for title, statement, calls in HEAP_LOOPS:
            winnow, times = Winnow(), []
            winnow.run(f"collectgarbage('{mode}') x, y, list = wn.ones(1 << 22), wn.ones(1 << 16), {{}}")
            for strings in (0, 10**6):
                winnow.run(f"for i = 1, {strings} do list[i] = 'token' .. i end")
                times.append(statistics.median(winnow.timer(statement)(calls) for _ in range(3)))
            winnow.close()
            rows.append([title, mode, *map(show_time, times)])
    return table(["Loop", "Collector", "With an empty list", "With a list of 10^6 strings"], rows)


def main() -> None:
    heaps = heap_table()
    random = np.random.default_rng(1)
    v = random.standard_normal(100, dtype=np.float32)
    inputs = {"v": v, "x": v.reshape(10, 10), "m": random.random(100) < 0.5, "i": random.integers(0, 100, 50)}
    winnow, rows = Winnow(), []
    winnow.share_core()
    for name, array in inputs.items():
        winnow.give(name, array, offset=int(name == "i"))
    for lua, spellings in CALLS:
        expected = np.ravel(eval(spellings[0], dict(inputs))) + ("nonzero" in lua)
        np.testing.assert_allclose(winnow.take(lua).ravel(), expected, rtol=1e-5)
        spelled = [statement_timer(spelling, inputs) for spelling in spellings]
        ours, theirs = duel(winnow.timer(f"local _ = {lua}"), spelled, 0.03, 15)
        rows.append([f"`{lua}`", show_time(ours), show_time(theirs), f"{theirs / ours:.2f}"])
    winnow.close()
    ours, lua_start = start_seconds(str(BUILD / "winnow"), "-e", ""), start_seconds("lua5.4", "-e", "")
    start = f"`winnow -e ''` starts in {show_time(ours)}, and `lua5.4 -e ''` in {show_time(lua_start)}."
    report("small", table(["Call", "winnow", "NumPy", "× NumPy"], rows) + f"\n\n{start}\n\n{heaps}")


if __name__ == "__main__":
    main()

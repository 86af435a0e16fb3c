"""The operands of surface_cases.py, for one size, dtype and layout, on both sides of the race.

NumPy has no indexed or masked views, so in those layouts both sides hold a base, and select within the timer.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from harness import Winnow, Work
from scipy.special import erf
from surface_cases import Case

LAYOUTS = ("dense", "transposed", "stepped", "indexed", "masked")
MATRICES, VECTORS, SMALL = "xyeuzmg", "vwsjkc", "rtWiqhLRT"
POSITIONS = "gjkiq"


def names_in(code: str, among: str = MATRICES + VECTORS) -> list[str]:
    return [name for name in among if re.search(rf"(?<![\w':.]){name}(?![\w'(])", code)]


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """NumPy has no bfloat16."""
    return np.dtype(dtype.removeprefix("b") if dtype == "bfloat16" else dtype)


@lru_cache(maxsize=64)
def values_of(name: str, n: int, dtype: str) -> np.ndarray:
    generator, side, kind = np.random.default_rng(ord(name)), math.isqrt(n), numpy_dtype(dtype)

    def numbers(count: int, is_positive: bool = False) -> np.ndarray:
        if kind.kind == "b":
            return generator.random(count) < 0.5
        if kind.kind != "f":
            low, high = (1, 7) if is_positive else (max(np.iinfo(kind).min, -n), min(np.iinfo(kind).max, n))
            return generator.integers(low, high, count, kind)
        reals = generator.uniform(0.5, 2, count) if is_positive else generator.standard_normal(count)
        return (np.round(reals * 16) / 16 if kind.itemsize == 2 else reals).astype(kind)  # exact in bfloat16

    def lengths(total: int, mean: int) -> np.ndarray:
        ends = np.sort(generator.choice(total - 1, total // mean, replace=False)) + 1
        return np.diff(ends, prepend=0, append=total)

    makers: dict[str, Callable[[], np.ndarray]] = {
        "x": lambda: numbers(n),
        "y": lambda: numbers(n, is_positive=True),
        "e": lambda: values_of("x", n, dtype).copy(),
        "u": lambda: np.ones(n, kind),
        "z": lambda: np.zeros(n, kind),
        "m": lambda: generator.random(n) < 0.5,
        "g": lambda: generator.integers(0, side, n),
        "v": lambda: numbers(n),
        "w": lambda: numbers(n, is_positive=True),
        "s": lambda: np.sort(numbers(n)),
        "j": lambda: generator.integers(0, n, n),
        "k": lambda: generator.integers(0, side, n),
        "c": lambda: generator.integers(0, 3, n),
        "r": lambda: numbers(side, is_positive=True),
        "t": lambda: np.sort(numbers(side)),
        "W": lambda: numbers(16 * side, is_positive=True).reshape(16, side),
        "i": lambda: generator.integers(0, side, side),
        "q": lambda: generator.permutation(side),
        "h": lambda: generator.random(side) < 0.5,
        "L": lambda: lengths(n, 20),
        "R": lambda: lengths(side, 10),
        "T": lambda: np.full(side // 10, 10),
    }
    return makers[name]().reshape(side, side) if name in MATRICES else makers[name]()


class Operands:
    """An operand `x` has a base `base_x`, and once it has been written to, a copy of that in `saved_x`."""

    def __init__(self, winnow: Winnow, n: int, dtype: str, layout: str) -> None:
        self.winnow, self.n, self.dtype, self.layout = winnow, n, dtype, layout
        self.is_mapped = layout in ("indexed", "masked")
        side, kind, generator = math.isqrt(n), numpy_dtype(dtype), np.random.default_rng(n)
        self.names: dict[str, Any] = {
            **{"np": np, "erf": erf, "windows": np.lib.stride_tricks.sliding_window_view, "rng": generator},
            **{"n": n, "side": side, "D": kind, "F": kind if kind.kind == "f" else np.float32},
            "dense": (lambda a: np.require(a, requirements="CW")) if self.is_mapped else np.ndarray.copy,
        }
        winnow.run(f"forget() n, side, D = {n}, {side}, '{dtype}'")
        if layout == "indexed":
            self.share("P", generator.permutation(side), offset=1)
            self.share("Q", generator.permutation(n), offset=1)
        elif layout == "masked":
            self.share("M", generator.permutation(2 * n) < n)

    def share(self, name: str, array: np.ndarray, offset: int = 0) -> None:
        self.names[name] = array
        self.winnow.give(name, array, offset)
        if array.dtype == np.float16:
            self.winnow.run(f"{name} = {name}:to(D)")

    def selector(self, name: str) -> str:
        return "M" if self.layout == "masked" else "P" if name in MATRICES else "Q"

    def lua_view(self, name: str) -> str:
        if self.is_mapped:
            is_folded = self.layout == "masked" and name in MATRICES
            return f"base_{name}[{self.selector(name)}]" + (":view(side, side)" if is_folded else "")
        if self.layout == "stepped":
            return f"base_{name}[{{wn.ellipsis, {{step = 2}}}}]"
        return f"base_{name}:t()" if self.layout == "transposed" else f"base_{name}"

    def lay_out(self, name: str, values: np.ndarray) -> None:
        if self.is_mapped:
            base = np.zeros(2 * self.n if self.layout == "masked" else values.shape, values.dtype)
            base[self.names[self.selector(name)]] = values.ravel() if self.layout == "masked" else values
            self.names[name] = None
        elif self.layout == "stepped":
            base = values.repeat(2, -1)
            self.names[name] = base[..., ::2]
        else:
            base = values.T.copy() if self.layout == "transposed" else values.copy()
            self.names[name] = base.T if self.layout == "transposed" else base
        self.share(f"base_{name}", base, offset=int(name in POSITIONS))
        self.winnow.run(f"{name} = {self.lua_view(name)}")

    def provide(self, case: Case) -> None:
        for name in names_in(case.lua, MATRICES + VECTORS + SMALL):
            if name in SMALL and name not in self.names:
                self.share(name, values_of(name, self.n, self.dtype), offset=int(name in POSITIONS))
            elif name not in self.names:
                self.lay_out(name, values_of(name, self.n, self.dtype))
        for name in case.writes:
            if f"saved_{name}" not in self.names:
                self.names[f"saved_{name}"] = self.names[f"base_{name}"].copy()
                self.winnow.run(f"saved_{name} = base_{name}:clone()")
        if "(list" in case.lua:
            self.share("list", values_of("v", self.n, self.dtype))
            self.names["list"] = self.names["list"].tolist()
            self.winnow.run("list = list:tolist()")

    def drop_list(self) -> None:
        """A large Lua heap makes the collector wait longer, which would slow all later cells."""
        if self.names.pop("list", None):
            self.winnow.run("list = nil collectgarbage()")

    def lua_work(self, case: Case, selects: bool = True) -> str:
        """An operand that only gives its shape is selected by neither side."""
        views = (f"local {name} = {self.lua_view(name)} " for name in names_in(case.twins[0]))
        lua = case.lua if selects else re.sub(r"^(.{2,}):clone\(\)$", r"kept = \1; kept:clone()", case.lua)
        first, _, last = lua.rpartition("; ")
        body = f"{last} return base_{case.writes[0]}" if case.writes else f"return {last}"
        body = f"local {first}; {body}, kept" if first else body
        return f"function() {''.join(views) if self.is_mapped and selects else ''}{body} end"

    def lua_restore(self, case: Case) -> str:
        copies = " ".join(f"base_{name}:copy_(saved_{name})" for name in case.writes)
        return f"function() {copies} end" if copies else "nil"

    def restore(self, case: Case) -> None:
        for name in case.writes:
            self.names[f"base_{name}"][...] = self.names[f"saved_{name}"]

    def source_of(self, case: Case, twin: str) -> str:
        """The twin as a function, with the selections before it and the writes to the bases after it."""
        lines = twin.replace("X", "base_x").split("; ")
        used = names_in(twin)
        if self.is_mapped and used:
            keys = {name: "K" if self.layout == "masked" else self.selector(name) for name in used}
            shapes = {name: "side, side" if name in MATRICES else "n" for name in used}
            reads = [f"{name} = base_{name}.take({keys[name]}, 0).reshape({shapes[name]})" for name in used]
            flat = ".ravel()" if self.layout == "masked" else ""
            written = [f"base_{name}[{keys[name]}] = {name}{flat}" for name in case.writes if name in used]
            lines = [*(["K = M.nonzero()[0]"] if self.layout == "masked" else []), *reads, *lines, *written]
        result = f"base_{case.writes[0]}" if case.writes else lines.pop()
        parameters = ", ".join(f"{name}={name}" for name in used)
        return f"def work({parameters}): " + "; ".join([*lines, f"return {result}"])

    def twins(self, case: Case) -> list[Work]:
        usable = (twin for twin in case.twins if "P" not in twin or self.layout == "indexed")
        return [define(self.source_of(case, twin), self.names) for twin in usable]

    def in_float32(self, case: Case) -> Work:
        """The first twin as an oracle for 16-bit floats, which NumPy rounds at every step."""
        names = self.names | {"D": np.dtype("float32"), "F": np.float32}
        for name in names_in(case.lua, MATRICES + VECTORS + SMALL):
            base = names.get(f"base_{name}", names[name])
            if base.dtype == np.float16:
                names[f"base_{name}"] = base = base.astype("float32")
                is_laid_out = name not in SMALL
                stepped = base[..., ::2] if is_laid_out and self.layout == "stepped" else base
                names[name] = stepped.T if is_laid_out and self.layout == "transposed" else stepped
        return define(self.source_of(case, case.twins[0]), names)


def define(source: str, names: dict[str, Any]) -> Work:
    exec(source, names)
    return names.pop("work")

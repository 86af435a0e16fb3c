"""What is timed: each workload's inputs, its Lua as a user writes it, and every good spelling of its peers.

A peer gets its inputs in its own format beforehand, so Arrow's masks are already bits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from harness import Work
from traffic import Traffic

LARGE = 2**24
random = np.random.default_rng(1)
tensor = torch.from_numpy
loop = numba.njit(parallel=True, fastmath=True)


@dataclass
class Workload:
    title: str
    lua: str  # an expression, or a statement if `result` names what it changes
    inputs: dict[str, np.ndarray]
    spellings: dict[str, Work]  # named "Peer spelling"; each must agree with winnow
    positions: tuple[str, ...] = ()  # the inputs, and "result", that Lua counts from 1
    setup: str = ""
    result: str = ""
    tolerance: float = 0.0  # relative to the largest expected value
    traffic: Traffic | None = None
    dense_of: dict[str, str] = field(
        default_factory=dict
    )  # inputs that take winnow's values of an expression


def floats(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, dtype=np.float32)


def compiled(function: Callable[..., Any], *arrays: np.ndarray) -> Work:
    jitted, inputs = jax.jit(function), [jnp.asarray(array) for array in arrays]
    return lambda: jitted(*inputs).block_until_ready()


def torch_compiled(function: Callable[..., Any], *inputs: torch.Tensor) -> Work:
    """It is compiled anew, in an untimed call, for each thread count."""
    return partial(torch.compile(function, dynamic=False), *inputs)


def masked_select(size: int, density: float) -> Workload:
    x, m = floats(size), random.random(size) < density
    tx, tm, ax, am, count = tensor(x), tensor(m), pa.array(x), pa.array(m), int(m.sum())
    spellings = {
        "NumPy compress": lambda: np.compress(m, x),
        "NumPy x[m]": lambda: x[m],
        "Arrow filter": lambda: pc.filter(ax, am),
        "PyTorch masked_select": lambda: torch.masked_select(tx, tm),
        "PyTorch x[m]": lambda: tx[tm],
        "PyTorch nonzero, index_select": lambda: tx.index_select(0, tm.nonzero().view(-1)),
        "JAX flatnonzero, take": compiled(lambda x, m: x[jnp.flatnonzero(m, size=count)], x, m),
    }
    title = f"`masked_select`, 2^{size.bit_length() - 1}, {density:.0%} true"
    used_lines = np.flatnonzero(m.reshape(-1, 16).any(1))
    traffic = Traffic((m, x), written=4 * count)
    if len(used_lines) < size / 32:
        traffic = Traffic((m,), x.reshape(-1, 16), used_lines, 4 * count)
    return Workload(title, "x:masked_select(m)", {"x": x, "m": m}, spellings, traffic=traffic)


def nonzero(density: float) -> Workload:
    m = random.random(LARGE) < density
    tm, am, count = tensor(m), pa.array(m), int(m.sum())
    spellings = {
        "NumPy flatnonzero": lambda: np.flatnonzero(m),
        "Arrow indices_nonzero": lambda: pc.indices_nonzero(am),
        "PyTorch nonzero": lambda: tm.nonzero(),
        "JAX flatnonzero": compiled(partial(jnp.flatnonzero, size=count), m),
    }
    title = f"`nonzero`, 2^24, {density:.0%} true"
    return Workload(
        title, "m:nonzero()", {"m": m}, spellings, ("result",), traffic=Traffic((m,), written=8 * count)
    )


def pack() -> Workload:
    x, m = floats(32, 500, 1024), np.arange(500) < random.integers(100, 501, (32, 1))
    tx, tm, count = tensor(x), tensor(m), int(m.sum())
    rows, am = pa.FixedSizeListArray.from_arrays(x.ravel(), 1024), pa.array(m.ravel())
    spellings = {
        "NumPy x[m]": lambda: x[m],
        "NumPy compress": lambda: np.compress(m.ravel(), x.reshape(-1, 1024), axis=0),
        "Arrow filter": lambda: pc.filter(rows, am).values,
        "PyTorch x[m]": lambda: tx[tm],
        "PyTorch nonzero, index_select": lambda: tx.view(-1, 1024).index_select(
            0, tm.view(-1).nonzero().view(-1)
        ),
        "JAX nonzero, take": compiled(lambda x, m: x[jnp.nonzero(m, size=count)], x, m),
    }
    title = "pack `[32, 500, 1024]` by a sequence mask"
    traffic = Traffic((), x.reshape(-1, 1024), np.flatnonzero(m), 4096 * count)
    return Workload(title, "x:masked_select(m)", {"x": x, "m": m}, spellings, traffic=traffic)


def embedding_rows() -> tuple[np.ndarray, np.ndarray]:
    return floats(200_000, 256), random.integers(0, 200_000, 65_536)


def index_select() -> Workload:
    x, i = embedding_rows()
    tx, ti, rows, ai = tensor(x), tensor(i), pa.FixedSizeListArray.from_arrays(x.ravel(), 256), pa.array(i)
    spellings = {
        "NumPy take": lambda: np.take(x, i, axis=0),
        "NumPy x[i]": lambda: x[i],
        "Arrow take": lambda: pc.take(rows, ai).values,
        "PyTorch index_select": lambda: tx.index_select(0, ti),
        "PyTorch x[i]": lambda: tx[ti],
        "JAX take": compiled(lambda x, i: x[i], x, i),
    }
    title = "`index_select` 65,536 rows of `[200000, 256]`"
    return Workload(
        title, "x:index_select(1, i)", {"x": x, "i": i}, spellings, ("i",), traffic=Traffic((), x, i, 2**26)
    )


def gather() -> Workload:
    x, i = floats(4096, 1024), random.integers(0, 1024, 4096)
    tx, ti = tensor(x), tensor(i)
    spellings = {
        "NumPy take": lambda: np.take(x, i, axis=1),
        "NumPy take, clip": lambda: np.take(x, i, axis=1, mode="clip"),
        "PyTorch gather": lambda: tx.gather(1, ti.expand(4096, -1)),
        "PyTorch index_select": lambda: tx.index_select(1, ti),
        "JAX take": compiled(lambda x, i: x[:, i], x, i),
    }
    title, lua = "`gather` `[4096, 1024]` by 4,096 positions, expanded", "x:gather(2, i:expand(4096, -1))"
    return Workload(title, lua, {"x": x, "i": i}, spellings, ("i",), traffic=Traffic((x,), written=2**26))


def take() -> Workload:
    x, i = floats(LARGE), random.integers(0, LARGE, 2**22)
    tx, ti, ax, ai = tensor(x), tensor(i), pa.array(x), pa.array(i)
    spellings = {
        "NumPy take": lambda: np.take(x, i),
        "NumPy x[i]": lambda: x[i],
        "Arrow take": lambda: pc.take(ax, ai),
        "PyTorch take": lambda: tx.take(ti),
        "PyTorch index_select": lambda: tx.index_select(0, ti),
        "PyTorch gather": lambda: tx.gather(0, ti),
        "JAX take": compiled(lambda x, i: x[i], x, i),
    }
    title, traffic = "`take` 2^22 random elements of 2^24", Traffic((), x, i, 2**24)
    return Workload(title, "x:take(i)", {"x": x, "i": i}, spellings, ("i",), traffic=traffic)


def sequence_mask() -> Workload:
    n = random.integers(0, 4097, 4096)
    tn = tensor(n)
    spellings = {
        "NumPy arange < n": lambda: np.arange(4096) < n[:, None],
        "NumPy arange < n, int16": lambda: np.arange(4096, dtype=np.int16) < n.astype(np.int16)[:, None],
        "PyTorch arange < n": lambda: torch.arange(4096) < tn[:, None],
        "PyTorch arange < n, int16": lambda: torch.arange(4096, dtype=torch.int16) < tn.short()[:, None],
        "JAX arange < n": compiled(lambda n: jnp.arange(4096) < n[:, None], n),
    }
    lua = "wn.sequence_mask(n, {maxlen = 4096})"
    return Workload(
        "`sequence_mask`, 4,096 × 4,096", lua, {"n": n}, spellings, traffic=Traffic(written=LARGE)
    )


def masked_fill() -> Workload:
    x, m = floats(LARGE), random.random(LARGE) < 0.5
    a, b, c, d, tm, one = x.copy(), x.copy(), tensor(x.copy()), tensor(x.copy()), tensor(m), torch.tensor(1.0)
    spare = x.copy()

    def in_place(
        target: np.ndarray, write: Callable[..., None], *arguments: Any, **keywords: Any
    ) -> np.ndarray:
        write(target, *arguments, **keywords)
        return target

    spellings = {
        "NumPy putmask": lambda: in_place(a, np.putmask, m, 1),
        "NumPy copyto": lambda: in_place(b, np.copyto, 1, where=m),
        "PyTorch masked_fill_": lambda: c.masked_fill_(tm, 1),
        "PyTorch where, out": lambda: torch.where(tm, one, d, out=d),
    }
    return Workload(
        "`x[mask] = 1`, 2^24, 50% true",
        "x[m] = 1",
        {"x": x, "m": m},
        spellings,
        result="x",
        traffic=Traffic((m, spare), written=spare),
    )


def masked_sum() -> Workload:
    x, m = np.abs(floats(LARGE)), random.random(LARGE) < 0.5
    tx, tm, ax, am = tensor(x), tensor(m), pa.array(x), pa.array(m)
    spellings = {
        "NumPy (x * m).sum()": lambda: (x * m).sum(),
        "NumPy einsum": lambda: np.einsum("i,i", x, m),
        "Arrow filter, sum": lambda: pc.sum(pc.filter(ax, am)).as_py(),
        "PyTorch (x * m).sum()": lambda: (tx * tm).sum(),
        "PyTorch where, sum": lambda: torch.where(tm, tx, 0).sum(),
        "PyTorch dot": lambda: tx.dot(tm.float()),
        "JAX where, sum": compiled(lambda x, m: jnp.where(m, x, 0).sum(), x, m),
    }
    title = "`x[mask]:sum()`, 2^24, 50% true"
    return Workload(title, "x[m]:sum()", {"x": x, "m": m}, spellings, tolerance=1e-3, traffic=Traffic((m, x)))


def row_sum() -> Workload:
    x, i = embedding_rows()
    tx, ti = tensor(x), tensor(i)
    bag = partial(torch.nn.functional.embedding_bag, weight=tx, mode="sum")
    spellings = {
        "NumPy take, sum": lambda: np.take(x, i, axis=0).sum(0),
        "PyTorch embedding_bag": lambda: bag(ti.view(1, -1)),
        "PyTorch embedding_bag, split": lambda: bag(ti.view(16, -1)).sum(0),
        "JAX take, sum": compiled(lambda x, i: x[i].sum(0), x, i),
    }
    title = "`x[idx]:sum(1)` on row 8's data"
    return Workload(
        title, "x[i]:sum(1)", {"x": x, "i": i}, spellings, ("i",), tolerance=1e-3, traffic=Traffic((), x, i)
    )


def codebook_product() -> Workload:
    w, v = floats(4096, 4096), floats(4096)
    tw, tv = tensor(w), tensor(v)
    spellings = {"NumPy dense BLAS": lambda: w @ v, "PyTorch dense BLAS": lambda: tw @ tv}
    title = "4-bit codebook `[4096, 4096]` times a vector"
    return Workload(
        title,
        "c:matmul(v)",
        {"w": w, "v": v},
        spellings,
        setup="c = wn.cluster(w, 16)",
        tolerance=1e-4,
        traffic=Traffic((np.ones(w.size // 2, np.uint8),)),
        dense_of={"w": "c"},
    )


ROWS: list[Callable[[], Workload]] = [
    partial(masked_select, LARGE, 0.01),
    partial(masked_select, LARGE, 0.5),
    partial(masked_select, LARGE, 0.99),
    partial(masked_select, 2**16, 0.5),
    partial(nonzero, 0.01),
    partial(nonzero, 0.5),
    pack,
    index_select,
    gather,
    take,
    sequence_mask,
    masked_fill,
    masked_sum,
    row_sum,
    codebook_product,
]


def dense_workloads() -> Iterator[Workload]:
    """Ordinary dense work. A sort gives values and positions and is stable, for everyone."""
    x, y = floats(4096, 4096), floats(4096, 4096)
    s, a = floats(2**22), floats(2048, 2048)
    tx, ty, ts, ta = map(tensor, (x, y, s, a))

    def softmax() -> np.ndarray:
        e = np.exp(x - x.max(1, keepdims=True))
        return np.divide(e, e.sum(1, keepdims=True), out=e)

    cases: list[tuple[str, str, dict[str, np.ndarray], Work, Work]] = [
        ("`add`, 2^24", "x + y", {"x": x, "y": y}, lambda: x + y, lambda: tx + ty),
        ("`exp`, 2^24", "x:exp()", {"x": x}, lambda: np.exp(x), tx.exp),
        ("`sum`, 2^24", "x:sum()", {"x": x}, x.sum, tx.sum),
        ("`softmax`, `[4096, 4096]`", "x:softmax(2)", {"x": x}, softmax, lambda: tx.softmax(1)),
        (
            "`sort`, 2^22",
            "s:sort()",
            {"s": s},
            lambda: s[s.argsort(kind="stable")],
            lambda: ts.sort(stable=True)[0],
        ),
        ("`matmul`, `[2048, 2048]`", "a:matmul(a)", {"a": a}, lambda: a @ a, lambda: ta @ ta),
    ]
    for title, lua, inputs, with_numpy, with_torch in cases:
        yield Workload(title, lua, inputs, {"NumPy": with_numpy, "PyTorch": with_torch}, tolerance=1e-3)

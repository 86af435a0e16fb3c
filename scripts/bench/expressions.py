"""Whole expressions, beside PyTorch, torch.compile and the Numba loops that people write when those are slow.

Each loop is parallel, with fastmath, and free of branches where that is quicker.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from harness import Work
from numba import get_num_threads, prange
from workloads import LARGE, Workload, floats, loop, random, tensor, torch_compiled

NODES, EDGES = 100_000, 1_000_000


@loop
def positive_sum_loop(x: np.ndarray) -> float:
    total = np.float32(0)
    for i in prange(len(x)):
        total += max(x[i], np.float32(0))
    return float(total)


def positive_sum() -> Workload:
    x = floats(LARGE)
    tx = tensor(x)
    spellings: dict[str, Work] = {
        "PyTorch x[m].sum()": lambda: tx[tx > 0].sum(),
        "PyTorch relu, sum": lambda: tx.relu().sum(),
        "torch.compile where, sum": torch_compiled(lambda x: torch.where(x > 0, x, 0).sum(), tx),
        "Numba": partial(positive_sum_loop, x),
    }
    lua = "x:lazy()[x:lazy():gt(0)]:sum()"
    return Workload("`x[x:gt(0)]:sum()`, 2^24", lua, {"x": x}, spellings, tolerance=1e-3)


@loop
def masked_error_loop(x: np.ndarray, y: np.ndarray) -> float:
    total, count = np.float32(0), np.float32(0)
    for i in prange(len(x)):
        gap = x[i] - y[i]
        weight = np.float32((x[i] > 0) & (y[i] < np.float32(0.5)))
        total += gap * gap * weight
        count += weight
    return float(total / count)


def masked_error() -> Workload:
    x, y = floats(LARGE), floats(LARGE)
    tx, ty = tensor(x), tensor(y)

    def by_where(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        m = (x > 0) & (y < 0.5)
        return torch.where(m, (x - y).square(), 0).sum() / m.sum()

    spellings: dict[str, Work] = {
        "PyTorch x[m].mean()": lambda: (tx - ty).square_()[(tx > 0) & (ty < 0.5)].mean(),
        "PyTorch where, sum": partial(by_where, tx, ty),
        "torch.compile where, sum": torch_compiled(by_where, tx, ty),
        "Numba": partial(masked_error_loop, x, y),
    }
    title = "`(x - y):square()[x:gt(0) & y:lt(0.5)]:mean()`, 2^24"
    lua = "(x:lazy() - y):square()[x:lazy():gt(0) & y:lazy():lt(0.5)]:mean()"
    return Workload(title, lua, {"x": x, "y": y}, spellings, tolerance=1e-3)


@loop
def filter_loop(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    chunks = 64
    size = len(x) // chunks
    counts = np.zeros(chunks + 1, np.int64)
    for c in prange(chunks):
        xs, ys, count = x[c * size : (c + 1) * size], y[c * size : (c + 1) * size], 0
        for i in range(size):
            count += (xs[i] > 0) & (ys[i] < np.float32(0.5))
        counts[c + 1] = count
    starts = np.cumsum(counts)
    out = np.empty(starts[-1], np.float32)
    for c in prange(chunks):
        xs, ys, part = (
            x[c * size : (c + 1) * size],
            y[c * size : (c + 1) * size],
            out[starts[c] : starts[c + 1]],
        )
        i, k, one = np.uint64(0), np.uint64(0), np.uint64(1)
        while k < np.uint64(len(part)):
            part[k] = xs[i] * np.float32(2) + ys[i]
            k += np.uint64((xs[i] > 0) & (ys[i] < np.float32(0.5)))
            i += one
    return out


def masked_values() -> Workload:
    x, y = floats(LARGE), floats(LARGE)
    tx, ty = tensor(x), tensor(y)
    fused = torch_compiled(lambda x, y: (x * 2 + y, (x > 0) & (y < 0.5)), tx, ty)
    spellings: dict[str, Work] = {
        "PyTorch masked_select": lambda: torch.add(ty, tx, alpha=2).masked_select((tx > 0) & (ty < 0.5)),
        "PyTorch nonzero, index_select": lambda: torch.add(ty, tx, alpha=2).index_select(
            0, ((tx > 0) & (ty < 0.5)).nonzero().view(-1)
        ),
        "torch.compile, then masked_select": lambda: torch.masked_select(*fused()),
        "Numba": partial(filter_loop, x, y),
    }
    title = "`(x * 2 + y):masked_select(x:gt(0) & y:lt(0.5))`, 2^24"
    lua = "(x:lazy() * 2 + y):masked_select(x:lazy():gt(0) & y:lazy():lt(0.5))"
    return Workload(title, lua, {"x": x, "y": y}, spellings, tolerance=1e-6)


@loop
def bag_loop(e: np.ndarray, ids: np.ndarray, w: np.ndarray) -> np.ndarray:
    out = np.empty((len(ids), e.shape[1]), np.float32)
    for b in prange(len(ids)):
        total = out[b]
        total[:] = 0
        for k in range(ids.shape[1]):
            row, weight = e[ids[b, k]], w[b, k]
            for j in range(len(row)):
                total[j] += row[j] * weight
    return out


def weighted_bag() -> Workload:
    e, ids, w = floats(200_000, 128), random.integers(0, 200_000, (4096, 32)), floats(4096, 32)
    te, ti, tw = tensor(e), tensor(ids), tensor(w)
    bag = partial(torch.nn.functional.embedding_bag, ti, te, per_sample_weights=tw, mode="sum")
    spellings: dict[str, Work] = {
        "PyTorch embedding_bag": bag,
        "torch.compile": torch_compiled(lambda e, i, w: (e[i] * w.unsqueeze(2)).sum(1), te, ti, tw),
        "Numba": partial(bag_loop, e, ids, w),
    }
    title = "`(e[ids] * w:unsqueeze(3)):sum(2)`, 4,096 × 32 rows of `[200000, 128]`"
    lua = "(e[ids]:lazy() * w:unsqueeze(3)):sum(2)"
    return Workload(title, lua, {"e": e, "ids": ids, "w": w}, spellings, ("ids",), tolerance=1e-5)


def graph() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return floats(NODES, 64), random.integers(0, NODES, EDGES), random.integers(0, NODES, EDGES)


@loop
def edge_score_loop(x: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.empty(len(a), np.float32)
    for k in prange(len(a)):
        source, target, total = x[a[k]], x[b[k]], np.float32(0)
        for j in range(len(source)):
            total += source[j] * target[j]
        out[k] = total
    return out


def edge_scores() -> Workload:
    x, a, b = graph()
    tx, ta, tb = tensor(x), tensor(a), tensor(b)
    spellings: dict[str, Work] = {
        "PyTorch index_select, mul_, sum": lambda: tx.index_select(0, ta).mul_(tx.index_select(0, tb)).sum(1),
        "torch.compile": torch_compiled(lambda x, a, b: (x[a] * x[b]).sum(1), tx, ta, tb),
        "Numba": partial(edge_score_loop, x, a, b),
    }
    title = "`(x[a] * x[b]):sum(2)`, 10^6 edges on `[100000, 64]`"
    lua = "(x[a]:lazy() * x[b]):sum(2)"
    return Workload(title, lua, {"x": x, "a": a, "b": b}, spellings, ("a", "b"), tolerance=1e-5)


@loop
def message_loop(x: np.ndarray, a: np.ndarray, b: np.ndarray, w: np.ndarray, shares: int) -> np.ndarray:
    """Each thread owns a range of targets, so none needs an atomic addition."""
    out = np.empty_like(x)
    for share in prange(shares):
        first, end = len(x) * share // shares, len(x) * (share + 1) // shares
        out[first:end] = 0
        for k in range(len(a)):
            if first <= b[k] < end:
                source, target, weight = x[a[k]], out[b[k]], w[k]
                for j in range(len(source)):
                    target[j] += source[j] * weight
    return out


def messages() -> Workload:
    (x, a, b), w = graph(), floats(EDGES)
    tx, ta, tb, tw = tensor(x), tensor(a), tensor(b), tensor(w)

    def add_messages(x: torch.Tensor, a: torch.Tensor, b: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(x).index_add_(0, b, x.index_select(0, a).mul_(w.unsqueeze(1)))

    spellings: dict[str, Work] = {
        "PyTorch index_add_": partial(add_messages, tx, ta, tb, tw),
        "torch.compile": torch_compiled(add_messages, tx, ta, tb, tw),
        "Numba": lambda: message_loop(x, a, b, w, get_num_threads()),
    }
    title = "`index_add_(1, b, x[a] * w:unsqueeze(2))` into zeros, on row 20's graph"
    lua = "x:zeros_like():index_add_(1, b, x[a]:lazy() * w:unsqueeze(2))"
    return Workload(title, lua, {"x": x, "a": a, "b": b, "w": w}, spellings, ("a", "b"), tolerance=1e-5)


ROWS: dict[int, Callable[[], Workload]] = {
    16: positive_sum,
    17: masked_error,
    18: masked_values,
    19: weighted_bag,
    20: edge_scores,
    21: messages,
}

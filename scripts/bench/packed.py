"""Layers on packed sequences, beside PyTorch, torch.compile and Numba."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from harness import Work
from numba import prange
from torch.nn import functional
from workloads import Workload, floats, loop, random, tensor, torch_compiled

EPS = 1e-6


@loop
def rms_norm_loop(x: np.ndarray, mask: np.ndarray, w: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(mask)
    out = np.empty((len(rows), len(w)), np.float32)
    for k in prange(len(rows)):
        row, result, total = x[rows[k]], out[k], np.float32(0)
        for j in range(len(row)):
            total += row[j] * row[j]
        scale = np.float32(1 / np.sqrt(total / len(row) + EPS))
        for j in range(len(row)):
            result[j] = row[j] * scale * w[j]
    return out


def rms_norm() -> Workload:
    x, m, w = floats(32, 500, 1024), np.arange(500) < random.integers(100, 501, (32, 1)), floats(1024)
    rows, tm, tw = tensor(x).view(-1, 1024), tensor(m).view(-1), tensor(w)

    def of_rows(x: torch.Tensor, index: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x.index_select(0, index), [1024], w, EPS)

    def in_place() -> torch.Tensor:
        real = rows.index_select(0, tm.nonzero().view(-1))
        squares = torch.linalg.vector_norm(real, dim=1, keepdim=True).square_()
        return real.mul_(squares.div_(1024).add_(EPS).rsqrt_()).mul_(tw)

    spellings: dict[str, Work] = {
        "PyTorch rms_norm": lambda: of_rows(rows, tm.nonzero().view(-1), tw),
        "PyTorch in place": in_place,
        "torch.compile": torch_compiled(of_rows, rows, tm.nonzero().view(-1), tw),
        "Numba": partial(rms_norm_loop, x.reshape(-1, 1024), m.ravel(), w),
    }
    title = "`x[mask]:rms_norm(1024, w)`, the real frames of row 7"
    return Workload(
        title, f"x[m]:rms_norm(1024, w, {EPS})", {"x": x, "m": m, "w": w}, spellings, tolerance=1e-5
    )


@loop
def softmax_loop(x: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    out, ends = np.empty_like(x), np.cumsum(lengths)
    for s in prange(len(lengths)):
        line, result = x[ends[s] - lengths[s] : ends[s]], out[ends[s] - lengths[s] : ends[s]]
        top, total = line[0], np.float32(0)
        for j in range(len(line)):
            top = max(top, line[j])
        for j in range(len(line)):
            result[j] = np.exp(line[j] - top)
            total += result[j]
        for j in range(len(line)):
            result[j] *= np.float32(1) / total
    return out


def segment_softmax() -> Workload:
    n = random.integers(1, 80, 100_000)
    x = floats(int(n.sum()))
    tx, tn = tensor(x), tensor(n)
    ids = torch.repeat_interleave(tn)

    def by_segment_reduce() -> torch.Tensor:
        tops = torch.segment_reduce(tx, "max", lengths=tn, unsafe=True)
        powers = (tx - tops.index_select(0, ids)).exp_()
        return powers.div_(torch.segment_reduce(powers, "sum", lengths=tn, unsafe=True).index_select(0, ids))

    def by_scatter(x: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        tops = x.new_full([100_000], -torch.inf).scatter_reduce_(0, ids, x, "amax")
        powers = (x - tops.index_select(0, ids)).exp_()
        return powers / x.new_zeros(100_000).scatter_add_(0, ids, powers).index_select(0, ids)

    spellings: dict[str, Work] = {
        "PyTorch segment_reduce": by_segment_reduce,
        "PyTorch scatter_reduce": partial(by_scatter, tx, ids),
        "torch.compile": torch_compiled(by_scatter, tx, ids),
        "Numba": partial(softmax_loop, x, n),
    }
    title = "`segment_softmax`, 100,000 segments of 1 to 79"
    return Workload(title, "x:segment_softmax(n)", {"x": x, "n": n}, spellings, tolerance=1e-5)


def attention() -> Workload:
    n = random.integers(20, 501, 32)
    inputs = {name: floats(int(n.sum()), 8, 64) for name in "qkv"}
    packed = [tensor(x).transpose(0, 1)[None] for x in inputs.values()]

    def each_sequence(operands: list[torch.Tensor]) -> torch.Tensor:
        sequences = zip(*(x.split(n.tolist(), 2) for x in operands), strict=True)
        return torch.cat([functional.scaled_dot_product_attention(*x)[0].transpose(0, 1) for x in sequences])

    spellings: dict[str, Callable[[], torch.Tensor]] = {
        "PyTorch, a loop": partial(each_sequence, packed),
        "PyTorch, a loop, heads first": partial(each_sequence, [x.contiguous() for x in packed]),
    }
    title = "`packed_attention`, 32 sequences of 20 to 500, 8 heads of 64"
    return Workload(title, "wn.packed_attention(q, k, v, n)", inputs | {"n": n}, spellings, tolerance=1e-5)


ROWS: dict[int, Callable[[], Workload]] = {22: rms_norm, 23: segment_softmax, 24: attention}

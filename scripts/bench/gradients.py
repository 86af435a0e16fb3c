"""Gradients through views, beside PyTorch's autograd. Each row times the forward and the backward pass."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from workloads import Workload, floats, random, tensor


def gradient(
    loss: Callable[[torch.Tensor], torch.Tensor], parameter: torch.Tensor
) -> Callable[[], torch.Tensor]:
    return lambda: torch.autograd.grad(loss(parameter), parameter)[0]


def weighted_bags() -> Workload:
    e, w, ids = floats(200_000, 128), floats(4096, 32), random.integers(0, 200_000, (4096, 32))
    te, tw, tids = tensor(e).requires_grad_(), tensor(w), tensor(ids)
    bags = partial(F.embedding_bag, tids, mode="sum", per_sample_weights=tw)
    spellings = {
        "PyTorch embedding_bag": gradient(lambda e: bags(e).square().sum(), te),
        "PyTorch embedding, bmm": gradient(
            lambda e: tw[:, None].bmm(F.embedding(tids, e)).square().sum(), te
        ),
    }
    setup = (
        "step = wn.grad(function(p) return (p[ids]:lazy() * w:unsqueeze(3)):sum(2):lazy():square():sum() end)"
    )
    title = "the gradient for e of row 19's `:square():sum()`"
    inputs = {"e": e, "w": w, "ids": ids}
    return Workload(title, "step(e)", inputs, spellings, ("ids",), setup, tolerance=1e-5)


def row_products() -> Workload:
    e, w, ids = floats(1000, 256), floats(65536, 256), random.integers(0, 1000, 65536)
    te, tw, tids = tensor(e).requires_grad_(), tensor(w), tensor(ids)
    spellings = {
        "PyTorch index_select": gradient(lambda e: (e.index_select(0, tids) * tw).sum(1).square().sum(), te),
        "PyTorch embedding": gradient(lambda e: (F.embedding(tids, e) * tw).sum(1).square().sum(), te),
        "PyTorch index_select, vecdot": gradient(
            lambda e: torch.linalg.vecdot(e.index_select(0, tids), tw).square().sum(), te
        ),
    }
    setup = "step = wn.grad(function(p) return (p[ids]:lazy() * w):sum(2):square():sum() end)"
    title = "the gradient for e of `(e[ids] * w):sum(2):square():sum()`; e `[1000, 256]`, 65,536 ids"
    inputs = {"e": e, "w": w, "ids": ids}
    return Workload(title, "step(e)", inputs, spellings, ("ids",), setup, tolerance=1e-5)


def centroids() -> Workload:
    x, values, codes = floats(16, 4096), floats(4096, 16), random.integers(0, 16, (4096, 4096))
    tx, tvalues, tcodes = tensor(x), tensor(values).requires_grad_(), tensor(codes)
    spellings = {
        "PyTorch gather": gradient(lambda v: F.linear(tx, v.gather(1, tcodes)).square().sum(), tvalues)
    }
    setup = (
        "c = wn.codebook(values, codes, {group = 1}) "
        "step = wn.grad(function(p) return x:matmul(p:t()):square():sum() end)"
    )
    title = "the centroids' gradient of `x:matmul(c:t()):square():sum()`; 16 rows, 4096², 4 bits"
    inputs = {"x": x, "values": values, "codes": codes}
    return Workload(title, "step(c)", inputs, spellings, ("codes",), setup, tolerance=1e-4)


ROWS: dict[int, Callable[[], Workload]] = {25: weighted_bags, 26: row_products, 27: centroids}

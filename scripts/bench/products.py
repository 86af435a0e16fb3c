"""Products through an indexed batch, beside the loops over experts that PyTorch needs for them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from harness import Work
from torch import Tensor
from workloads import Workload, floats, random, tensor

EXPERTS, TOKENS, WIDTH = 16, 4096, 256

Routing = Callable[[Tensor, Tensor, Tensor], Tensor]


def by_expert(x: Tensor, w: Tensor, ids: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The order that sorts the tokens, and each expert's results in that order."""
    order = ids.argsort()
    parts = x.index_select(0, order).split(torch.bincount(ids, minlength=len(w)).tolist())
    return order, [part @ matrix for part, matrix in zip(parts, w.unbind(), strict=True)]


def sort_and_loop(x: Tensor, w: Tensor, ids: Tensor) -> Tensor:
    order, results = by_expert(x, w, ids)
    return x.new_empty(len(x), w.size(2)).index_copy_(0, order, torch.cat(results))


def gather_and_loop(x: Tensor, w: Tensor, ids: Tensor) -> Tensor:
    """Each expert's rows stay in the cache from the gather to the scatter."""
    out = x.new_empty(len(x), w.size(2))
    for rows, matrix in zip(
        ids.argsort().split(torch.bincount(ids, minlength=len(w)).tolist()), w.unbind(), strict=True
    ):
        out.index_copy_(0, rows, x.index_select(0, rows) @ matrix)
    return out


LOOPS: dict[str, Routing] = {"PyTorch sort, loop": sort_and_loop, "PyTorch loop of gathers": gather_and_loop}


def routed_inputs() -> dict[str, np.ndarray]:
    return {
        "x": floats(TOKENS, WIDTH),
        "w": floats(EXPERTS, WIDTH, WIDTH),
        "ids": random.integers(0, EXPERTS, TOKENS),
    }


def routed() -> Workload:
    inputs = routed_inputs()
    tensors = [tensor(array) for array in inputs.values()]
    spellings: dict[str, Work] = {name: partial(route, *tensors) for name, route in LOOPS.items()}
    title = "`x:unsqueeze(2):bmm(w[ids])`, 16 matrices of 256²"
    return Workload(title, "x:unsqueeze(2):bmm(w[ids])", inputs, spellings, ("ids",), tolerance=1e-4)


def routed_gradient() -> Workload:
    inputs = routed_inputs()
    x, w, ids = (tensor(array) for array in inputs.values())
    w.requires_grad_()

    def through(route: Routing) -> Tensor:
        with torch.enable_grad():
            return torch.autograd.grad(route(x, w, ids).square().sum(), w)[0]

    spellings: dict[str, Work] = {name: partial(through, route) for name, route in LOOPS.items()}
    setup = "gradient = wn.grad(function(w) return x:unsqueeze(2):bmm(w[ids]):lazy():square():sum() end)"
    title = "the gradient for `w` of row 28's `:square():sum()`"
    return Workload(title, "gradient(w)", inputs, spellings, ("ids",), setup, tolerance=1e-4)


ROWS: dict[int, Callable[[], Workload]] = {28: routed, 29: routed_gradient}

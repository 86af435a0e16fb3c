"""Cases of reductions, scans, sorts and searches."""

import math
from typing import Any

import differences
import numpy as np
import torch
from operands import holding, operand, positions_in
from program import DTYPES, FLOATS, INTEGERS, Call, Program, Variable, magnitude
from torch import Tensor

NUMBERS = INTEGERS + FLOATS


def sum_scale(x: Variable) -> float:
    """Rounding errors of a sum grow about as the root of its length."""
    return math.sqrt(math.prod(x.shape)) * magnitude(x.torch)


def over(p: Program, x: Variable, takes_list: bool = True) -> tuple[list[Any], dict[str, Any]]:
    if p.chance(0.25):
        return [], {}
    return [p.dims(x.ndim) if takes_list and p.chance(0.4) else p.dim(x.ndim)], p.options(
        keepdim=[True, False]
    )


def accumulation(p: Program) -> None:
    name = p.choice(["sum", "sum", "sum", "mean", "prod", "var", "std"])
    dtype = p.choice(DTYPES if name in ("sum", "prod") or p.slips() else FLOATS)
    shape = [min(size, 3) for size in p.shape(0, 2)] if name == "prod" else p.shape()
    x = operand(p, shape, dtype, extremes=not dtype.is_floating_point and name == "sum")
    arguments, keywords = over(p, x, takes_list=name != "prod")
    if name in ("var", "std"):
        keywords |= p.options(correction=[0, 1, 2, 0.5])
    elif p.chance(0.15):
        keywords["dtype"] = p.choice(
            FLOATS[2:] if name == "mean" or dtype in FLOATS else DTYPES[:6] + FLOATS[2:]
        )
    call = Call(x, name, *arguments, **keywords)
    scale = {"sum": sum_scale(x), "prod": 0.0, "var": magnitude(x.torch) ** 2}.get(name, magnitude(x.torch))
    p.check(call.lua, call, scale, keywords.get("keepdim", False))


def extreme(p: Program) -> None:
    name = p.choice(["amin", "amax", "argmin", "argmax", "min", "max", "any", "all", "count_nonzero"])
    x = operand(p, None, p.choice(NUMBERS if name.startswith("arg") else DTYPES))
    arguments, keywords = over(p, x, takes_list=name not in ("argmin", "argmax", "min", "max"))
    if name == "count_nonzero" or (x.ndim == 0 and name in ("min", "max")):
        keywords = {}
    call = Call(x, name, *arguments, **keywords)

    def oracle() -> Any:
        result = call()
        if isinstance(result, tuple):
            return result[0], differences.positions(result[1])
        if name in ("any", "all"):
            return differences.truth(result, bool(keywords.get("keepdim")))
        return differences.positions(result) if name.startswith("arg") else result

    p.check(call.lua, oracle, is_tensor=keywords.get("keepdim", False))


def cumsum(p: Program) -> None:
    dtype = p.choice(DTYPES)
    x = operand(p, None, dtype, extremes=not dtype.is_floating_point)
    keywords = p.options(dtype=FLOATS[2:] if dtype.is_floating_point else INTEGERS)
    p.check_call(Call(x, "cumsum", p.dim(x.ndim), **keywords), sum_scale(x))


def exponential(p: Program) -> None:
    name, x = p.choice(["logsumexp", "logcumsumexp"]), operand(p, p.shape(1), p.choice(FLOATS))
    keywords = p.options(keepdim=[True, False]) if name == "logsumexp" else {}
    dim = p.dim(x.ndim)

    def oracle() -> Tensor:
        result: Tensor = getattr(x.torch.double(), name)(dim.torch, **keywords)
        return result.to(x.store.dtype)

    p.check(Call(x, name, dim, **keywords).lua, oracle, 1.0, keywords.get("keepdim", False))


def scan(p: Program) -> None:
    name = p.choice(["cumprod", "cummax", "cummin"])
    if name == "cumprod":
        x = operand(p, [min(size, 3) for size in p.shape()], p.choice(INTEGERS + FLOATS[2:]), extremes=False)
        p.check_call(Call(x, name, p.dim(x.ndim)), 0.0)
        return
    x = operand(p)
    call = Call(x, name, p.dim(x.ndim))
    p.check(call.lua, lambda: (call()[0], differences.positions(call()[1])))


def segment_kinds(p: Program) -> None:
    """Against a loop over the runs, since torch.segment_reduce lacks most of these."""
    lengths = positions_in(p, [p.randint(1, 6)], 5)
    how = p.choice(["prod", "logsumexp", "argmin", "argmax"])
    shape = [int(lengths.sum()), *(min(size, 18) for size in p.shape(0, 2))]
    x = operand(p, shape, p.choice(FLOATS if how == "logsumexp" else NUMBERS), extremes=how != "prod")

    def reduce_run(run: Tensor, first: int) -> Tensor:
        if how.startswith("arg"):
            found = getattr(run, how)(0) + first if len(run) else torch.full(shape[1:], -1)
            return differences.positions(found)
        return getattr(run.double(), how)(0).to(run.dtype) if run.is_floating_point() else run.prod(0)

    def oracle() -> Tensor:
        firsts = (lengths.cumsum(0) - lengths).tolist()
        return torch.stack(list(map(reduce_run, x.torch.split(lengths.tolist()), firsts)))

    p.check(
        Call(x, "segment_reduce", how, holding(p, lengths)).lua,
        oracle,
        {"prod": 0.0, "logsumexp": 1.0}.get(how),
    )


def segment_reduce(p: Program) -> None:
    lengths = positions_in(p, [p.randint(1, 6)], p.choice([2, 5, 20]))
    rest = [min(size, 18) for size in p.shape(0, 2)]
    x = operand(p, [int(lengths.sum()) + p.slips(), *rest], p.choice(FLOATS), extremes=False)
    how = p.choice(["sum", "mean", "min", "max"])

    def oracle() -> Tensor:
        reduced = torch.segment_reduce(x.torch.double(), how, lengths=lengths).to(x.store.dtype)
        return differences.empty_segments_are_zero(reduced, lengths)

    lua = Call(x, "segment_reduce", how, lengths=holding(p, lengths.to(p.choice(INTEGERS)))).lua
    p.check(lua, oracle, 4 * magnitude(x.torch) if how in ("sum", "mean") else None)


def ranking(p: Program) -> None:
    name = p.choice(["sort", "argsort", "topk", "kthvalue"])
    x = operand(p, None, p.choice(DTYPES if name.endswith("sort") else NUMBERS))
    dim, flag = p.dim(x.ndim), p.chance(0.5)
    size = x.shape[dim.torch] if -x.ndim <= dim.torch < x.ndim else 1
    k = p.randint(min(size, 1), p.choice([size, min(size, 4)])) + size * p.slips()
    call = Call(x, name, dim, flag) if name.endswith("sort") else Call(x, name, k, dim, flag)

    def oracle() -> Any:
        call()  # for its errors
        if name == "kthvalue":
            both = differences.first_in_order(x.torch, k, dim.torch, False)
            last = [part.narrow(dim.torch, k - 1, 1) if x.ndim else part for part in both]
            return tuple(part if flag else part.squeeze(dim.torch) for part in last)
        both = differences.first_in_order(x.torch, k if name == "topk" else size, dim.torch, flag)
        return both[1] if name == "argsort" else both

    p.check(call.lua, oracle)


def unique(p: Program) -> None:
    x, keywords = operand(p, p.shape(1)), p.options(return_inverse=[True], return_counts=[True])

    def oracle() -> tuple[Tensor, ...]:
        # Through NumPy: PyTorch puts several NaNs in no set order.
        exact = x.torch.float() if x.store.dtype == torch.bfloat16 else x.torch
        values, _, inverse, counts = np.unique(exact.numpy(), True, True, True, equal_nan=False)
        further = {
            "return_inverse": differences.positions(torch.from_numpy(inverse)).view(x.shape),
            "return_counts": torch.from_numpy(counts),
        }
        return torch.from_numpy(values).to(x.store.dtype), *(further[name] for name in keywords)

    p.check(Call(x, "unique", **keywords).lua, oracle)


def bincount(p: Program) -> None:
    shape = p.shape(1, 1)
    x = holding(p, (positions_in(p, shape, p.choice([3, 30])) + (not p.slips())).to(p.choice(INTEGERS)))
    weights = operand(p, p.near(shape), extremes=False) if shape[0] and p.chance(0.5) else None
    minlength = p.choice([0, 0, 5, 40])
    lua = Call(x, "bincount", weights, minlength).lua
    p.check(
        lua,
        lambda: differences.bincount(x.torch, weights and weights.torch, minlength),
        sum_scale(weights or x),
    )


def search(p: Program) -> None:
    x = operand(p, p.shape(1), p.choice(NUMBERS))
    is_batched, keywords = p.chance(0.3), p.options(right=[True, False])
    shape = [*p.near(x.shape[:-1] if is_batched else []), p.randint(0, 12)]
    values = p.values(shape, x.store.dtype if p.chance(0.6) else p.choice(NUMBERS))
    ordered = holding(p, values.masked_fill(values.isnan(), 0).sort().values)
    if is_batched or p.chance(0.3):
        lua = Call(ordered, "searchsorted", x, **keywords).lua
    else:
        lua = Call(x, "bucketize", ordered, **keywords).lua
    p.check(lua, lambda: differences.positions(torch.searchsorted(ordered.torch, x.torch, **keywords)))

"""Cases of layers and losses."""

import math
from typing import Any

import differences
import torch
from operands import holding, index_into, operand, positions_in
from program import FLOATS, INTEGERS, Arg, Call, Program, Variable, magnitude, to_torch
from torch import Tensor
from torch.nn import functional


def tame(p: Program, shape: list[int], dtype: torch.dtype) -> Variable:
    """Finite values of a moderate size."""
    return holding(p, p.values(shape, dtype, extremes=False).nan_to_num(0.5, 3, -3))


def in_double(value: Any) -> Any:
    """The oracle works in float64, since PyTorch rounds 16-bit floats at other steps than winnow does."""
    value = to_torch(value)
    return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value


def linear(p: Program) -> None:
    dtype, shape = p.choice(FLOATS * 2 + INTEGERS), [min(size, 9) for size in p.shape(1, 4)]
    outputs = [p.randint(0, 5)] * p.chance(0.9)
    x, weight = tame(p, shape, dtype), tame(p, [*outputs, shape[-1] + p.slips()], dtype)
    bias = tame(p, outputs, dtype) if p.chance(0.6) else None

    def oracle() -> Tensor:
        product = functional.linear(in_double(x), in_double(weight))
        return (product + in_double(bias) if bias else product).to(dtype)

    p.check(Call(x, "linear", weight, bias).lua, oracle, 4 * magnitude(x.torch) * magnitude(weight.torch) + 4)


def labels(p: Program, shape: list[int], classes: int, ignored: int | None = None) -> Arg:
    """As PyTorch counts them, with -100 where winnow has `ignored`."""
    values = positions_in(p, shape, classes)
    slips = values.numel() > 0 and p.slips()
    if slips:
        values.view(-1)[0] = p.choice([classes, -1, -2])
    spelled = values + 1
    if ignored is not None:
        spelled[p.values(shape, torch.bool) & p.chance(0.5) & (not slips)] = ignored
        values[spelled == ignored] = -100
        slips = slips and int(values.view(-1)[0]) != -100
    dtype = p.choice([torch.int64, torch.int64, torch.int32, torch.int16])
    return Arg(holding(p, spelled.to(dtype)).lua, values, not slips)


def one_hot(p: Program) -> None:
    shape, classes = p.shape(0, 3), p.randint(1, 9)
    target, count = labels(p, shape, classes), p.choice([classes, -1]) if math.prod(shape) else classes
    if not target.is_in_range:
        count = classes
    p.check(f"wn.one_hot({target.lua}, {count})", lambda: functional.one_hot(to_torch(target), count))


def loss(p: Program) -> None:
    name, dtype, classes = p.choice(["cross_entropy", "nll_loss"]), p.choice(FLOATS), p.randint(1, 20)
    rows = [min(size, 12) for size in p.shape(0, 3)]
    x = tame(p, [*rows[:1], classes, *rows[1:]], dtype)
    weight = holding(p, tame(p, p.near([classes]), dtype).torch.abs() + 0.25) if p.chance(0.4) else None
    keywords = p.options(reduction=["mean", "sum", "none"])
    if name == "cross_entropy":
        keywords |= p.options(label_smoothing=[0.0, 0.1, 1.0])
    ours: dict[str, Any] = {}
    target: Arg | Variable
    if name == "cross_entropy" and p.chance(0.2):
        target = holding(p, tame(p, x.shape, dtype).torch.softmax(min(len(rows), 1)))
    else:
        ours = p.options(ignore_index=[0, 1, -1])
        target = labels(p, p.near(rows), classes, ours.get("ignore_index", -100))

    def oracle() -> Tensor:
        if isinstance(target, Arg):
            differences.check_labels(target.torch, rows)
        result = getattr(functional, name)(in_double(x), in_double(target), in_double(weight), **keywords)
        return differences.mean_of_nothing_is_zero(result).to(dtype)

    count = math.prod(rows) if keywords.get("reduction") == "sum" else 1
    scale = math.sqrt(count) * (2 * magnitude(x.torch) + 3) * (magnitude(weight.torch) if weight else 1)
    p.check(Call(x, name, target, weight, **keywords, **ours).lua, oracle, scale)


def conv1d(p: Program) -> None:
    dtype, groups, channels, width = (
        p.choice(FLOATS),
        p.choice([1, 1, 2, 3]),
        p.randint(1, 4),
        p.randint(1, 5),
    )
    batch, outputs = [p.randint(0, 3)] * p.chance(0.8), groups * p.randint(1, 6)
    x = tame(p, [*batch, groups * channels + p.slips(), p.randint(1, 40)], dtype)
    weight = tame(p, [outputs, channels, width], dtype)
    bias = tame(p, p.near([outputs]), dtype) if p.chance(0.5) else None
    keywords = p.options(
        stride=[1, 2, 3, [2], 50], padding=[0, 1, 4, [2], "same", "valid"], dilation=[1, 2, 3, 7]
    )
    keywords["groups"] = groups
    p.check(
        Call(x, "conv1d", weight, bias, **keywords).lua,
        lambda: functional.conv1d(in_double(x), in_double(weight), in_double(bias), **keywords).to(dtype),
        5 * magnitude(x.torch) * magnitude(weight.torch) + 4,
    )


def attention(p: Program) -> None:
    dtype, width, queries, keys = p.choice(FLOATS), p.randint(1, 9), p.randint(0, 7), p.randint(1, 7)
    batch = [p.randint(0, 3) for _ in range(p.randint(0, 2))]
    keywords = p.options(scale=[0.25, 1.0], enable_gqa=[bool(batch) and all(batch)])
    heads = [*batch[:-1], batch[-1] * p.randint(1, 3)] if keywords.get("enable_gqa") else batch
    query = tame(p, [*heads, queries, width], dtype)
    key, value = tame(p, [*batch, keys, width], dtype), tame(p, [*batch, keys, p.randint(1, 5)], dtype)
    mask, shape = None, [1 if p.chance(0.3) else size for size in [*heads, queries, keys]]
    if p.chance(0.3):
        mask = operand(p, shape[p.randint(0, len(heads)) :], torch.bool)
    elif p.chance(0.3):
        mask = holding(p, tame(p, shape, dtype).torch.masked_fill(p.values(shape, torch.bool), -math.inf))
    else:
        keywords |= p.options(is_causal=[True])
    operands = [query, key, value, mask]
    p.check(
        Call(query, "scaled_dot_product_attention", *operands[1:], **keywords).lua,
        lambda: functional.scaled_dot_product_attention(*map(in_double, operands), **keywords).to(dtype),
        (magnitude(query.torch) * magnitude(key.torch) + 1) * magnitude(value.torch)
        if dtype.itemsize > 2
        else 1,
    )


def routed(p: Program) -> None:
    """Matrices large enough for equal indices to be grouped."""
    dtype, count, experts = p.choice([*FLOATS, torch.int32]), p.randint(0, 30), p.randint(1, 4)
    rows, depth, columns = p.choice([1, 1, 3]), p.randint(14, 20), p.randint(14, 20)
    x, w = tame(p, [count, rows, depth], dtype), tame(p, [experts, depth, columns], dtype)
    ids = index_into(p, [count], experts, may_be_list=False)
    lua = f"{x.lua}:bmm({w.lua}[{ids.lua}])"
    if p.chance(0.3):
        lua = f"{w.lua}[{ids.lua}]:transpose(2, 3):bmm({x.lua}:transpose(2, 3)):transpose(2, 3)"
    p.check(
        lua,
        lambda: in_double(x).bmm(in_double(w)[to_torch(ids)]).to(dtype),
        5 * magnitude(x.torch) * magnitude(w.torch),
    )

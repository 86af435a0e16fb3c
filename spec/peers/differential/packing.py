"""Cases of packed sequences and of the norms. PyTorch works on one sequence at a time, in float64."""

import math
from collections.abc import Callable
from typing import Any

import differences
import numpy as np
import torch
from operands import holding, operand, positions_in
from program import DTYPES, FLOATS, INTEGERS, Arg, Call, Program, Variable, magnitude, to_lua
from torch import Tensor
from torch.nn import functional


def some_lengths(p: Program, count: int | None = None) -> Tensor:
    return positions_in(p, [p.randint(0, 5) if count is None else count], p.choice([2, 5, 5, 40]))


def spelled(p: Program, lengths: Tensor) -> Arg:
    """A view of any integer dtype, or a Lua list."""
    if len(lengths) and p.chance(0.3):
        return Arg(to_lua(lengths.tolist()), lengths)
    return Arg(holding(p, lengths.to(p.choice(INTEGERS))).lua, lengths)


def trailing(p: Program) -> list[int]:
    return [min(size, 9) for size in p.shape(0, 2)]


def finite(p: Program, shape: list[int], dtype: torch.dtype) -> Variable:
    values = p.values(shape, dtype, extremes=False)
    return holding(p, values.nan_to_num(1, 2, -2))


def require(holds: bool, text: str) -> None:
    if not holds:
        raise ValueError(text)


def each_segment(x: Tensor, lengths: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    require(int(lengths.sum()) == len(x), "the lengths do not add up")
    return torch.cat([function(part) for part in x.split(lengths.tolist() or [0])])


def pack(p: Program) -> None:
    lengths = some_lengths(p)
    time = max(max([0, *lengths.tolist()]) + p.randint(0, 2) - p.slips(), 0)
    x = operand(p, [len(lengths) + p.slips(), time, *trailing(p)])
    keywords = p.options(total=[int(lengths.sum()) + p.slips()])

    def oracle() -> Tensor:
        require(bool((lengths <= time).all()), "a length is beyond the time")
        require(keywords.get("total", lengths.sum()) == lengths.sum(), "the total is wrong")
        require(len(lengths) == x.shape[0], "the batch is of another size")
        return x.torch[torch.arange(time) < lengths[:, None]]

    p.check(Call(x, "pack", spelled(p, lengths), **keywords).lua, oracle)


def unpack(p: Program) -> None:
    lengths = some_lengths(p)
    x, longest = operand(p, [int(lengths.sum()) + p.slips(), *trailing(p)]), max([0, *lengths.tolist()])
    keywords = p.options(maxlen=[longest - p.slips(), longest + 2], fill_value=[p.number(x.store.dtype)])

    def oracle() -> Tensor:
        maxlen = keywords.get("maxlen", longest)
        require(maxlen >= longest and int(lengths.sum()) == x.shape[0], "the lengths do not fit")
        padded = x.torch.new_full([len(lengths), maxlen, *x.shape[1:]], keywords.get("fill_value", 0))
        padded[torch.arange(maxlen) < lengths[:, None]] = x.torch
        return padded

    p.check(Call(x, "unpack", spelled(p, lengths), **keywords).lua, oracle)


def numbering(p: Program) -> None:
    lengths = some_lengths(p)
    given, total = holding(p, lengths.to(p.choice(INTEGERS))), int(lengths.sum())
    arguments = f"{given.lua}, {to_lua(p.options(total=[total]))}"
    p.check(f"wn.segment_ids({arguments})", lambda: differences.positions(torch.repeat_interleave(lengths)))
    p.check(
        f"wn.segment_positions({arguments})",
        lambda: each_segment(torch.ones(total, dtype=torch.int64), lengths, lambda part: part.cumsum(0)),
    )
    x = operand(p, [len(lengths), *trailing(p)])
    p.check(Call(x, "segment_expand", given).lua, lambda: x.torch.repeat_interleave(lengths, dim=0))


def group_by(p: Program) -> None:
    keys = operand(p, p.shape(1, 1))

    def oracle() -> tuple[Tensor, ...]:
        exact = keys.torch.float() if keys.store.dtype == torch.bfloat16 else keys.torch
        values, counts = np.unique(exact.numpy(), return_counts=True, equal_nan=False)
        order = differences.positions(keys.torch.argsort(stable=True))
        return order, torch.from_numpy(counts), torch.from_numpy(values).to(keys.store.dtype)

    p.check(f"wn.group_by({keys.lua})", oracle)


def within_segments(p: Program) -> None:
    name, lengths = p.choice(["softmax", "log_softmax", "cumsum"]), some_lengths(p)
    dtype = p.choice(DTYPES if name == "cumsum" else FLOATS)
    x = operand(p, [int(lengths.sum()) + p.slips(), *trailing(p)], dtype, extremes=dtype not in FLOATS)

    def oracle() -> Tensor:
        wide = x.torch.double() if dtype in FLOATS else x.torch
        result = each_segment(wide, lengths, lambda part: getattr(part, name)(0))
        return result.to(dtype) if dtype in FLOATS else result

    scale = 1 if name == "softmax" else 1 + 8 * magnitude(x.torch)
    p.check(Call(x, f"segment_{name}", spelled(p, lengths)).lua, oracle, scale)


def segment_argsort(p: Program) -> None:
    lengths = some_lengths(p)
    x, keywords = operand(p, [int(lengths.sum()), *trailing(p)]), p.options(descending=[True, False])

    def oracle() -> Tensor:
        within = each_segment(x.torch, lengths, lambda part: part.argsort(dim=0, stable=True, **keywords))
        starts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
        return differences.positions(within + starts.view(len(starts), *[1] * (x.ndim - 1)))

    p.check(Call(x, "segment_argsort", spelled(p, lengths), **keywords).lua, oracle)


def attend(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor, key_lengths: Tensor, **options: Any) -> Tensor:
    require(len(q) == lengths.sum() and len(k) == key_lengths.sum(), "the lengths do not add up")
    results = [q.new_zeros(0, q.shape[1], v.shape[2])]
    sizes = [lengths.tolist(), key_lengths.tolist(), key_lengths.tolist()]
    for parts in zip(
        *(x.split(each) if each else [] for x, each in zip((q, k, v), sizes, strict=True)), strict=True
    ):
        mask = torch.ones(len(parts[0]), len(parts[1]), dtype=torch.bool)
        if options.get("is_causal"):
            mask = mask.tril(len(parts[1]) - len(parts[0]))
        heads = [part.transpose(0, 1) for part in parts]
        mixed = functional.scaled_dot_product_attention(
            heads[0], heads[1], heads[2], mask, scale=options.get("scale"), enable_gqa=True
        )
        results.append(mixed.transpose(0, 1))
    return torch.cat(results)


def attention(p: Program) -> None:
    lengths, dtype = some_lengths(p), p.choice(FLOATS)
    key_lengths = some_lengths(p, len(lengths)) if p.chance(0.4) else lengths
    heads, width, keys = p.randint(1, 2), p.randint(1, 10), int(key_lengths.sum())
    q = finite(p, [int(lengths.sum()) + p.slips(), heads * p.randint(1, 3), width], dtype)
    k, v = finite(p, [keys, heads, width], dtype), finite(p, [keys, heads, p.randint(1, 10)], dtype)
    options = p.options(is_causal=[True, True, False], scale=[0.25, -0.5, 0])
    keywords = options | ({} if key_lengths is lengths else {"key_lengths": spelled(p, key_lengths)})
    lua = f"wn.packed_attention({q.lua}, {k.lua}, {v.lua}, {spelled(p, lengths).lua}, {to_lua(keywords)})"

    def oracle() -> Tensor:
        return attend(
            q.torch.double(), k.torch.double(), v.torch.double(), lengths, key_lengths, **options
        ).to(dtype)

    # A weight inherits the rounding of its score.
    scores = 1 if dtype in FLOATS[:2] else 1 + magnitude(q.torch) * magnitude(k.torch) / 4
    p.check(lua, oracle, magnitude(v.torch) * scores)


def norm(p: Program) -> None:
    name, dtype = p.choice(["layer_norm", "rms_norm"]), p.choice(FLOATS)
    x = operand(p, p.shape(1), dtype, extremes=False)
    shape = x.shape[p.randrange(x.ndim) :]
    names = ["weight", "bias"] if name == "layer_norm" else ["weight"]
    parameters = {key: finite(p, p.near(shape), dtype) for key in names if p.chance(0.6)}
    eps = p.choice([1e-5, 0.5])

    def oracle() -> Tensor:
        wide = {key: value.torch.double() for key, value in parameters.items()}
        return getattr(functional, name)(x.torch.double(), shape, eps=eps, **wide).to(dtype)

    scale = math.prod(1 + magnitude(value.torch) for value in parameters.values())
    p.check(Call(x, name, shape, eps=eps, **parameters).lua, oracle, scale)

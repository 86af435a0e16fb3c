"""Cases of the tensor functions that are compositions of others."""

import math
from typing import Any

import differences
import torch
from layers import in_double, tame
from operands import holding, index_into, operand, resized
from program import DTYPES, FLOATS, INTEGERS, Call, NoOracle, Program, magnitude, to_lua, to_torch
from reducing import NUMBERS, over, sum_scale
from torch import Tensor
from torch.nn import functional


def rearranging(p: Program) -> None:
    x, name = operand(p, p.shape(1, 4)), p.choice(["roll", "tile", "movedim", "unflatten"])
    if name == "roll" and p.chance(0.3):
        p.check_call(Call(x, name, p.randint(-9, 9)))
    elif name == "roll":
        dims = [p.good_dim(x.ndim) for _ in range(p.randint(1, 3))]
        p.check_call(Call(x, name, [p.randint(-9, 9) for _ in dims], dims))
    elif name == "tile":
        p.check_call(Call(x, name, [p.choice([0, 1, 1, 1, 2, 2, 3]) for _ in range(p.randint(1, 3))]))
    elif name == "movedim":
        source, destination = p.dims(x.ndim), p.dims(x.ndim)
        count = min(len(source), len(destination)) + p.slips()
        p.check_call(Call(x, name, source[:count], destination[:count]))
    else:
        dim = p.good_dim(x.ndim)
        size = x.shape[dim.torch]
        part = p.choice([n for n in range(1, 7) if size % n == 0 or p.slips()])
        sizes = [part, p.choice([-1, size // part]), *[1] * p.chance(0.2)]
        p.check_call(Call(x, name, dim, p.sample(sizes, len(sizes))))


def pad(p: Program) -> None:
    mode, dims = p.choice(["constant", "constant", "reflect", "replicate", "circular"]), p.randint(1, 3)
    least = 0 if mode == "constant" else 1
    shape = [p.randint(least, 2) for _ in range(p.randint(least, 2))]
    shape += [p.randint(least * 3, 5) for _ in range(dims)]
    x = operand(p, shape, p.choice(DTYPES if mode == "constant" else FLOATS))
    pads = [p.randint(-1, 3) for _ in range(2 * dims + p.slips())]
    value = p.number(x.store.dtype) if mode == "constant" and p.chance(0.5) else None
    if mode == "circular":
        pads = [abs(size) for size in pads]  # PyTorch leaves elements unset where it both crops and wraps
    p.check(Call(x, "pad", pads, mode, value).lua, lambda: functional.pad(x.torch, pads, mode, value))


def grids(p: Program) -> None:
    dtype = p.choice(DTYPES)
    vectors = [operand(p, [p.randint(0, 4)] * p.chance(0.9), dtype) for _ in range(p.randint(1, 3))]
    if len(vectors) == 2 and p.chance(0.6):
        p.check_call(Call(vectors[0], "outer", vectors[1]), 0.0)
        return
    indexing = p.choice(["ij", "xy"])
    listed = to_lua(vectors) if p.chance(0.5) else to_lua(vectors)[1:-1]
    lua = f'wn.meshgrid({listed}, {{indexing = "{indexing}"}})'
    p.check(lua, lambda: torch.meshgrid(to_torch(vectors), indexing=indexing))


def diff(p: Program) -> None:
    x = operand(p, p.shape(1, 3))
    dim = p.good_dim(x.ndim)
    ends = {
        name: operand(p, p.near(resized(x.shape, dim.torch, p.randint(1, 2))), x.store.dtype)
        for name in p.options(prepend=[0], append=[0])
    }
    p.check_call(Call(x, "diff", p.randint(0, 3) - 4 * p.slips(), dim, **ends))


def without_nan(p: Program) -> None:
    name, dtype = p.choice(["nansum", "nanmean", "nan_to_num", "nan_to_num_"]), p.choice(FLOATS * 4 + DTYPES)
    values = p.values(p.shape(), dtype, extremes=False)
    if dtype in FLOATS:
        values[p.values(values.shape, torch.bool) & p.chance(0.7)] = p.choice(
            [math.nan] * 4 + [math.inf, -math.inf]
        )
    x = holding(p, values)
    if name.startswith("nan_to_num"):
        call = Call(x, name, **p.options(nan=[1.5], posinf=[7.0], neginf=[-7.0]))
        p.check(call.lua, call, is_tensor=name.endswith("_") and x.ndim > 0)
        return
    arguments, keywords = over(p, x)
    call = Call(x, name, *arguments, **keywords)
    p.check(call.lua, call, sum_scale(x), keywords.get("keepdim", False) and x.ndim > 0)


def median(p: Program) -> None:
    x = operand(p, p.shape(1), p.choice(NUMBERS))
    if p.chance(0.3) and (math.prod(x.shape) or x.store.is_floating_point()):
        p.check_call(Call(x, "median"))
        return
    dim, keepdim = p.dim(x.ndim), p.chance(0.5)
    call = Call(x, "median", dim, keepdim)

    def oracle() -> tuple[Tensor, Tensor]:
        values, index = call()
        return values, differences.positions(index)

    p.check(call.lua, oracle)


def quantile(p: Program) -> None:
    x = operand(p, p.shape(1, 3), p.choice(FLOATS[2:]), extremes=False)
    levels = [p.choice([0.0, 0.1, 0.25, 0.3, 0.5, 0.77, 1.0]) + 2 * p.slips() for _ in range(p.randint(1, 3))]
    q = levels[0] if p.chance(0.5) else holding(p, torch.tensor(levels, dtype=x.store.dtype))
    keywords = p.options(
        dim=[p.dim(x.ndim)],
        keepdim=[True],
        interpolation=["linear", "lower", "higher", "midpoint", "nearest"],
    )
    if x.addresses.numel() == 0 and "dim" in keywords:
        raise NoOracle  # PyTorch refuses an empty batch
    p.check_call(Call(x, "quantile", q, **keywords), 4 * magnitude(x.torch))


ORDERS = [0, 0.5, 1, 2, 2, 2, 3, math.inf]


def norm(p: Program) -> None:
    x = operand(p, p.shape(1), p.choice(FLOATS), extremes=False)
    arguments, keywords = over(p, x)
    call = Call(
        x, "norm", p.choice(ORDERS + [-1, -math.inf] * bool(x.addresses.numel())), *arguments, **keywords
    )
    p.check(call.lua, lambda: call.on(in_double(x)).to(x.store.dtype), 0.0)


def cdist(p: Program) -> None:
    dtype, width, order = p.choice(FLOATS), p.randint(0, 6), p.choice(ORDERS)
    batch = [p.randint(0, 2) for _ in range(p.randint(0, 2))]
    a = tame(p, [*p.broadcastable(batch), p.choice([0, 1, 3, 5, 30]), width], dtype)
    b = tame(p, [*p.broadcastable(batch), p.choice([0, 1, 4, 27]), width + p.slips()], dtype)
    # A product's rounding error is under the root.
    by_product = order == 2 and max(a.shape[-2], b.shape[-2]) > 25
    scale = (
        4
        * magnitude(a.torch, b.torch)
        * ({torch.float32: 300, torch.float64: 3e6}.get(dtype, 1) if by_product else 1)
    )
    p.check(
        Call(a, "cdist", b, order).lua,
        lambda: torch.cdist(in_double(a), in_double(b), order).to(dtype),
        scale,
    )


def index_put(p: Program) -> None:
    x, name = (
        tame(p, [max(size, 1) for size in p.shape(1, 3)], p.choice(NUMBERS)),
        p.choice(["index_put", "index_put_"]),
    )
    common, accumulate = [p.randint(0, 6) for _ in range(p.randint(1, 2))], p.chance(0.7)
    indices: list[Any] = [
        index_into(p, p.broadcastable(common) or [1], size, may_be_list=False)
        for size in x.shape[: p.randint(1, x.ndim)]
    ]
    if not accumulate or p.chance(0.2):  # among repeats PyTorch keeps any
        indices = [operand(p, x.shape[: p.randint(1, x.ndim)], torch.bool)]
    try:
        shape = list(x.torch[tuple(index.torch for index in indices)].shape)
    except IndexError:
        shape = []
    call = Call(x, name, indices, tame(p, shape[p.randint(0, len(shape)) :], x.store.dtype), accumulate)
    p.check(call.lua, call, 30.0)


def einsum(p: Program) -> None:
    dtype, sizes = (
        p.choice([*FLOATS[2:], torch.int64]),
        {letter: p.choice([0, *[1, 2, 3, 4] * 6]) for letter in "ijkAz"},
    )
    dots = [p.randint(1, 3) for _ in range(p.randint(0, 2))]
    has_dots, terms, operands = p.chance(0.3), [], []
    for _ in range(p.randint(1, 4)):
        letters = p.choices(list(sizes), k=p.randint(0, 3))
        own = {letter: 1 if p.chance(0.1) else size + p.slips() for letter, size in sizes.items()}
        shape = [own[letter] for letter in letters]
        if has_dots and p.chance(0.7):
            at = p.randint(0, len(letters))
            letters[at:at], shape[at:at] = ["..."], p.broadcastable(dots)
        terms.append("".join(letters))
        operands.append(tame(p, shape, dtype))
    equation = p.choice([",", ", "]).join(terms)
    if p.chance(0.8):
        used = [letter for letter in sizes if letter in equation or p.slips()] + ["..."] * has_dots
        equation += "->" + "".join(p.sample(used, p.randint(0, len(used))))
    listed = to_lua(operands) if p.chance(0.3) else to_lua(operands)[1:-1]
    scale = 30 * math.prod(magnitude(x.torch) for x in operands)
    p.check(f'wn.einsum("{equation}", {listed})', lambda: torch.einsum(equation, to_torch(operands)), scale)


def distinct(p: Program) -> None:
    name, shape = p.choice(["unique", "unique_consecutive"]), [max(size, 1) for size in p.shape(1, 3)]
    few = p.values([p.randint(1, 3)], p.choice(DTYPES)).nan_to_num(1)
    x = holding(p, few[torch.tensor(p.choices(range(len(few)), k=math.prod(shape))).view(shape)])
    keywords = p.options(return_inverse=[True], return_counts=[True])
    if name == "unique" or p.chance(0.5):
        keywords["dim"] = p.good_dim(x.ndim)
    call = Call(x, name, **keywords)

    def oracle() -> Any:
        results = call()
        if "return_inverse" in keywords:
            return results[0], differences.positions(results[1]), *results[2:]
        return results

    p.check(call.lua, oracle)


def isin(p: Program) -> None:
    x, keywords = operand(p, p.shape(1), p.choice(NUMBERS), extremes=False), p.options(invert=[True, False])
    dtype = x.store.dtype if p.chance(0.7) else p.choice([torch.int16, torch.int64, torch.float64])
    among = operand(p, p.shape(1, 2), dtype, extremes=False) if p.chance(0.8) else p.number(x.store.dtype)
    p.check(Call(x, "isin", among, **keywords).lua, lambda: torch.isin(x.torch, to_torch(among), **keywords))


def search_by_sorter(p: Program) -> None:
    x = operand(p, p.shape(1, 2), p.choice(INTEGERS))
    sequence = operand(p, [*x.shape[:-1] * p.chance(0.5), p.randint(0, 12)], x.store.dtype)
    order, keywords = sequence.torch.argsort(), p.options(right=[True])
    p.check(
        Call(sequence, "searchsorted", x, sorter=holding(p, order + 1), **keywords).lua,
        lambda: differences.positions(torch.searchsorted(sequence.torch, x.torch, sorter=order, **keywords)),
    )


def limits(p: Program) -> None:
    dtype = p.choice(NUMBERS)
    name = "finfo" if dtype in FLOATS else "iinfo"
    field = p.choice(
        ["bits", "max", "min"] + ["eps", "tiny", "smallest_normal", "resolution"] * (dtype in FLOATS)
    )
    value = getattr(getattr(torch, name)(dtype), field)
    exact = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else torch.int64)
    p.check(f"wn.{name}({to_lua(dtype)}).{field}", lambda: exact)

"""Cases of elementwise operations, products and constructors."""

import math
from collections.abc import Callable
from typing import Any

import differences
import torch
from indexing import check_in_place, target
from operands import holding, operand, resized
from program import DTYPES, FLOATS, INTEGERS, Call, NoOracle, Program, Variable, magnitude, to_lua, to_torch
from torch import Tensor

EXACT_UNARY = (
    "neg abs sign square relu floor ceil round trunc isnan isinf isfinite logical_not bitwise_not".split()
)
ROUNDED_UNARY = "reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan tanh erf sigmoid".split()
COMPARISONS = "eq ne lt le gt ge".split()
BITWISE = {
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "~",
    "bitwise_left_shift": "<<",
    "bitwise_right_shift": ">>",
}
ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "floor_divide": "//",
    "remainder": "%",
    "pow": "^",
}
OF_TENSORS = "minimum maximum logical_and logical_or logical_xor".split()


def unary(p: Program) -> None:
    name = p.choice(EXACT_UNARY + ROUNDED_UNARY)
    # PyTorch bounds the absolute error of erf, not the relative one.
    scale = 0.5 if name == "erf" else 0.0 if name in ROUNDED_UNARY else None
    if not name.startswith("is") and p.chance(0.25):
        check_in_place(p, Call(target(p, dtype=p.choice(FLOATS * 4 + DTYPES)), name + "_"), scale)
    else:
        p.check_call(Call(operand(p), name), scale)


def activation(p: Program) -> None:
    name, x = p.choice(["silu", "gelu", "softplus", "logaddexp"]), operand(p, None, p.choice(FLOATS))
    if name == "logaddexp":
        p.check_call(Call(x, name, operand(p, p.broadcastable(x.shape), x.store.dtype)), 1.0)
        return
    keywords = p.options(beta=[0.3, 2, -1], threshold=[1, 5]) if name == "softplus" else {}
    keywords |= {"approximate": "tanh"} if name == "gelu" else {}
    function = getattr(torch.nn.functional, name)
    p.check(
        Call(x, name, **keywords).lua, lambda: function(x.torch.double(), **keywords).to(x.store.dtype), 1.0
    )


def partner(p: Program, x: Variable, dtypes: list[torch.dtype], may_be_number: bool = True) -> Any:
    dtype = x.store.dtype if p.chance(0.5) else p.choice(dtypes)
    if may_be_number and p.chance(0.3):
        return p.number(dtype)
    return operand(p, p.broadcastable(x.shape), dtype)


def binary_oracle(name: str, x: Tensor, other: Any) -> Tensor:
    function = getattr(torch, name)
    if name == "pow" and torch.result_type(x, other) == torch.bool:
        raise NoOracle  # it has no kernel either, but answers some powers without one
    if name in COMPARISONS:
        return function(differences.comparable(x, other), differences.comparable(other, x))
    if name in ("floor_divide", "remainder"):
        if ((x / other).isinf() & x.isfinite() & (other != 0)).any():
            raise NoOracle  # if the quotient overflows, its vector and scalar code disagree
        return differences.without_trap(function, differences.whole_divisor(x, other), other)
    return function(x, other)


def binary(p: Program) -> None:
    name = p.choice([*ARITHMETIC, *ARITHMETIC, *BITWISE, *COMPARISONS, *OF_TENSORS])
    dtypes = [torch.bool, *INTEGERS] if name in BITWISE else DTYPES
    in_place = name not in ("minimum", "maximum") and p.chance(0.25)
    x = (target if in_place else operand)(p, None, p.choice(dtypes))
    other = partner(p, x, dtypes, name not in OF_TENSORS)
    scale = 0.0 if name in ARITHMETIC else None
    operator = (ARITHMETIC | BITWISE).get(name)

    def oracle() -> Tensor:
        return binary_oracle(name, x.torch, to_torch(other))

    def in_place_oracle() -> Tensor:
        if name in ("floor_divide", "remainder"):
            differences.check_fits(other, x.store.dtype)
        result = oracle()
        return (
            x.torch.copy_(result)
            if name in COMPARISONS
            else torch.mul(result.expand(x.shape), True, out=x.torch)
        )

    if in_place:
        check_in_place(p, Call(x, name + "_", other), scale, in_place_oracle)
    elif operator and p.chance(0.4):
        p.check(f"{x.lua} {operator} ({to_lua(other)})", oracle, scale)
    else:
        p.check(Call(x, name, other).lua, oracle, scale)


def number_first(p: Program) -> None:
    name, x = p.choice(["add", "sub", "mul", "div", "pow"]), operand(p, extremes=False)
    number = p.number(p.choice([x.store.dtype, torch.float32]))

    def oracle() -> Any:
        if name == "pow":
            differences.check_fits(number, x.store.dtype)
        return getattr(torch, name)(number, x.torch)

    p.check(f"({to_lua(number)}) {ARITHMETIC[name]} {x.lua}", oracle, 1.0)


def where(p: Program) -> None:
    x = operand(p)
    arguments = [operand(p, p.broadcastable(x.shape), torch.bool), x, partner(p, x, DTYPES)]

    def oracle() -> Tensor:
        differences.check_fits(arguments[2], x.store.dtype)
        return torch.where(*to_torch(arguments))

    p.check(f"wn.where({', '.join(map(to_lua, arguments))})", oracle)


def ternary(p: Program) -> None:
    x, name = operand(p), p.choice(["clamp", "clamp", "add", "isclose", "equal"])
    if name == "clamp":
        is_number = p.chance(0.6)
        bounds = [p.number(x.store.dtype) if is_number else partner(p, x, DTYPES, False) for _ in range(2)]
        p.check_call(
            Call(x, name, **dict(p.sample(list(zip(["min", "max"], bounds, strict=True)), p.randint(1, 2))))
        )
    elif name == "add":
        x, other = operand(p, x.shape, extremes=False), operand(p, p.broadcastable(x.shape), extremes=False)
        p.check_call(Call(x, name, other, alpha=p.randint(0, 3)), 3 * magnitude(x.torch, other.torch))
    else:
        other = holding(p, x.torch if p.chance(0.5) else p.values(p.near(x.shape), x.store.dtype))
        p.check_call(Call(x, p.choice([name, "allclose"]), other))


def conversion(p: Program) -> None:
    x, dtype = operand(p, p.shape(1)), p.choice(DTYPES)
    p.check(Call(x, "to", dtype).lua, lambda: differences.cast(x.torch, dtype))


def softmax(p: Program) -> None:
    x, name = (
        operand(p, None, p.choice(FLOATS), extremes=False),
        p.choice(["softmax", "log_softmax", "masked_softmax"]),
    )
    dim = p.dim(x.ndim)
    scale = 4 * magnitude(x.torch) + 1 if name == "log_softmax" else 1.0
    if name != "masked_softmax":
        p.check_call(Call(x, name, dim), scale)
        return
    mask = operand(p, p.near([1 if p.chance(0.3) else size for size in x.shape]), torch.bool)

    def oracle() -> Tensor:
        hidden = ~differences.filling_mask(x.torch, mask.torch)
        return x.torch.masked_fill(hidden, -math.inf).softmax(dim.torch).masked_fill(hidden, 0)

    p.check(Call(x, name, mask, dim).lua, oracle, scale)


def matmul(p: Program) -> None:
    dtype, batch = p.choice(INTEGERS + FLOATS * 2), [min(size, 3) for size in p.shape(0, 3)] * p.chance(0.5)
    rows, depth, columns = (p.choice([0, 1, 1, 2, 3, 3, 4, 5, 7, 9] + [35] * (not batch)) for _ in range(3))
    left = [depth] if p.chance(0.2) else [*p.broadcastable(batch), rows, depth]
    right = [depth] if p.chance(0.2) else [*p.broadcastable(batch), depth + p.slips(), columns]
    a, b = operand(p, left, dtype, extremes=False), operand(p, right, dtype, extremes=False)
    p.check_call(Call(a, "matmul", b), math.sqrt(depth) * magnitude(a.torch) * magnitude(b.torch))


def joining(p: Program) -> None:
    name, shape, dtype = p.choice(["cat", "stack"]), p.shape(1, 4), p.choice(DTYPES)
    dim = p.good_dim(len(shape) + (name == "stack"))
    shapes = [
        resized(shape, dim.torch, p.randint(0, 3)) if name == "cat" else shape for _ in range(p.randint(1, 3))
    ]
    parts = [operand(p, p.near(sizes), dtype if p.chance(0.8) else None) for sizes in shapes]
    p.check(
        f"wn.{name}({to_lua(parts)}, {dim.lua})", lambda: getattr(torch, name)(to_torch(parts), dim.torch)
    )


def triangle(p: Program) -> None:
    p.check_call(Call(operand(p, p.shape(2 - p.slips())), p.choice(["tril", "triu"]), p.randint(-3, 3)))


def constructor(p: Program) -> None:
    first, last, count, dtype = p.randint(-9, 9), p.randint(-9, 40), p.randint(0, 9), p.choice(DTYPES)
    step, shape, value, real = p.choice([1, 2, 7, -1, -3]), p.shape(1), p.number(dtype), p.choice(FLOATS)
    makers: list[tuple[str, list[Any], Callable[[], Tensor]]] = [
        ("arange", [first, last, step], lambda: differences.arange(first, last, step)),
        (
            "linspace",
            [first, last, count, {"dtype": real}],
            lambda: torch.linspace(first, last, count, dtype=real),
        ),
        ("eye", [count, abs(first), {"dtype": dtype}], lambda: torch.eye(count, abs(first), dtype=dtype)),
        ("full", [shape, value], lambda: torch.full(shape, value)),
        ("ones", [shape, {"dtype": dtype}], lambda: torch.ones(shape, dtype=dtype)),
    ]
    name, arguments, oracle = p.choice(makers)
    p.check(f"wn.{name}({', '.join(map(to_lua, arguments))})", oracle, 40.0 if name == "linspace" else None)

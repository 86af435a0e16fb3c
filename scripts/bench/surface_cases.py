"""The calls that surface.py times, in Lua and in NumPy. surface_operands.py defines the one-letter names.

A twin is a few statements, of which the last is its result. In a twin `F` is the dtype of real results, `D`
that of x, and `dense` gives a row-major array that the twin owns. Only the first result is compared, but a
twin computes all that winnow returns. A twin that names the base `X` and its rows `P` is for the indexed
layout alone. What Lua names `kept`, and a view that it clones, count as results and not as scratch.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

WIDE = ("float32", "float64")
FLOATS = (*WIDE, "float16", "bfloat16")
INTEGERS = ("int64", "uint8", "int8", "int16", "int32")
BITS = (*INTEGERS, "bool")
NUMBERS = (*FLOATS, *INTEGERS)
ALL = (*NUMBERS, "bool")
REAL = (*FLOATS, "int32")
FLOAT32, INT64, BOOL = ("float32",), ("int64",), ("bool",)

EXEMPT = {
    "reads no elements": """size numel element_size stride is_contiguous is_tensor is_lazy is_codebook item
        explain memory group_size finfo iinfo tree.flatten tree.unflatten __len __close""",
    "is about the library or the machine": """manual_seed bench help reset_peak_memory set_memory_limit
        empty_cache set_strict is_strict clock set_num_threads get_num_threads isa cuda.is_available
        cuda.synchronize""",
    "makes or reads text, pictures, files or Lua values": "load save show hist parse_json __tostring __pairs",
    "only raises an error": "__lt __le",
    "has no twin in NumPy, and `make bench` times it": "grad value_and_grad vjp",
    "has no twin in NumPy, and `make bench-cluster` times it": "cluster",
}


@dataclass(frozen=True)
class Case:
    function: str
    lua: str
    twins: tuple[str, ...]
    dtypes: tuple[str, ...]
    result: Literal["values", "positions", "shape"]  # what can be compared
    writes: str  # the operands that change, of which the first is the result


def case(
    lua: str, *twins: str, on: tuple[str, ...] = ALL, result: Any = "values", name: str = "", writes: str = ""
) -> Case:
    name = name or re.findall(r"[:.]([\w.]+)\(", lua)[0]
    return Case(
        name, lua, twins, on, result, writes or (lua[0] if name.endswith("_") and name[0] != "_" else "")
    )


def along(lua: str, *twins: str, whole: bool = False, **options: Any) -> Iterator[Case]:
    """A call along each dimension, which stands at `@`, and with `whole` over everything too."""
    for dim, axis in [("1", "0"), ("2", "1"), *([("", "None")] if whole else [])]:
        call = lua.replace("@", dim).replace(", )", ")")
        yield case(call, *(twin.replace("@", axis) for twin in twins), **options)


def in_place_too(lua: str, *twins: str, **options: Any) -> Iterator[Case]:
    """Twins of a function of the first operand, which take `out=` at the `@`."""
    plain = case(lua, *(twin.replace("@", "") for twin in twins), **options)
    yield plain
    dtypes = FLOATS if plain.dtypes == REAL else plain.dtypes
    written = (twin.replace("@", f", out={lua[0]}, casting='unsafe'") for twin in twins)
    yield case(lua.replace("(", "_(", 1), *written, on=dtypes)


def copying_too(lua: str, *twins: str, **options: Any) -> Iterator[Case]:
    """A write, and its form that writes to a copy."""
    yield case(lua, *twins, **options)
    target = lua[0]
    copying = (f"{target} = dense({target}); {twin}; {target}" for twin in twins if "P" not in twin)
    yield case(lua.replace("_(", "(", 1), *copying, **options)


def view(lua: str, twin: str, **options: Any) -> Case:
    """Making a view is not the work of a copy, so both sides also read it."""
    return replace(
        case(f"{lua}:clone()", f"dense({twin})", **options), dtypes=options.get("on", ("float32", "uint8"))
    )


def creation() -> Iterator[Case]:
    for name in ("zeros", "ones", "empty"):
        result = "shape" if name == "empty" else "values"
        yield case(f"wn.{name}(n, {{dtype = D}})", f"np.{name}(n, D)", result=result)
        yield case(f"x:{name}_like()", f"np.{name}((side, side), D)", result=result)
    yield case("wn.full({n}, 1, {dtype = D})", "np.full(n, 1, D)")
    yield case("x:full_like(1)", "np.full((side, side), 1, D)")
    yield case("wn.tensor(x)", "dense(x)")
    yield case("wn.tensor(list, {dtype = D})", "np.array(list, D)", on=("float32", "int64"))
    yield case("x:tolist()", "x.tolist()", on=("float32", "int64"))
    yield case("wn.arange(n, {dtype = D})", "np.arange(1, n + 1, dtype=D)", on=(*WIDE, "int32", "int64"))
    yield case("wn.linspace(0, 1, n, {dtype = D})", "np.linspace(0, 1, n, dtype=D)", on=FLOATS)
    yield case("wn.eye(side, {dtype = D})", "np.eye(side, dtype=D)")
    for call, twin, on in [
        ("rand(@)", "rng.random(@, D)", WIDE),
        ("randn(@)", "rng.standard_normal(@, D)", WIDE),
        ("randint(100, @)", "rng.integers(1, 101, @, D)", INTEGERS),
    ]:
        twin, like = twin.replace("@", "(side, side)"), call.replace("(", "_like(").replace(", @", "@")
        yield case("wn." + call.replace("@", "{side, side}, {dtype = D}"), twin, on=on, result="shape")
        yield case("x:" + like.replace("@", ""), twin, on=on, result="shape")
    yield case("wn.randperm(n)", "rng.permutation(n)", on=INT64, result="shape")


def rearranging() -> Iterator[Case]:
    yield case("x:clone()", "dense(x)")
    yield case("x:contiguous()", "np.ascontiguousarray(x)")
    for dtype in ("float32", "float64", "float16", "int64", "int32", "bool"):
        yield case(f"x:to('{dtype}', {{copy = true}})", f"x.astype('{dtype}')")
    yield case("y:to('uint8', {copy = true})", "y.astype('uint8')")
    yield from along("wn.cat({x, y}, @)", "np.concatenate((x, y), @)")
    yield case("wn.stack({x, y})", "np.stack((x, y))")
    yield case("wn.stack({x, y}, 3)", "np.stack((x, y), 2)")
    yield case("x:tril()", "np.tril(x)")
    yield case("x:triu()", "np.triu(x)")
    yield from along("x:roll(3, @)", "np.roll(x, 3, @)", whole=True)
    yield case("x:tile(2, 2)", "np.tile(x, (2, 2))")
    inside = "a = np.zeros((side + 4, side + 4), D); a[2:-2, 2:-2] = x; a"
    yield case("x:pad({2, 2, 2, 2})", "np.pad(x, 2)", inside)
    yield case("x:pad({2, 2, 2, 2}, 'reflect')", "np.pad(x, 2, 'reflect')")
    yield from along("x:repeat_interleave(2, @)", "x.repeat(2, @)", whole=True)
    yield case("v:repeat_interleave(c)", "v.repeat(c)")


def views() -> Iterator[Case]:
    yield view("x:view(side, 2, -1)", "x.reshape(side, 2, -1)")
    yield view("x:view_as(y)", "x")
    yield view("x:unflatten(2, 2, -1)", "x.reshape(side, 2, -1)")
    yield case("x:reshape(2, -1):contiguous()", "np.ascontiguousarray(x.reshape(2, -1))")
    yield case("x:flatten():contiguous()", "x.ravel()")
    yield view("x:narrow(2, 2, side - 2)", "x[:, 1:-1]")
    yield view("x:select(2, 3)", "x[:, 2]")
    yield view("x:squeeze()", "x.squeeze()")
    yield view("x:unsqueeze(2)", "x[:, None]")
    for call in ("t()", "transpose(1, 2)", "permute(2, 1)", "movedim(1, 2)"):
        yield view(f"x:{call}", "x.T", on=ALL if call == "t()" else FLOAT32)
    yield view("x:expand(2, side, side)", "np.broadcast_to(x, (2, side, side))")
    yield view("r:expand_as(x)", "np.broadcast_to(r, (side, side))")
    yield view("wn.meshgrid(r, r)", "np.meshgrid(r, r, indexing='ij', copy=False)[0]")
    yield view("x:flip(1)", "x[::-1]")
    yield view("x:flip(2)", "x[:, ::-1]", on=ALL)
    yield view("v:unfold(1, 4, 2)", "windows(v, 4)[::2]")
    yield view("x:diagonal()", "x.diagonal()")
    yield view("x:split(side // 2, 2)[2]", "np.split(x, 2, 1)[1]")
    yield view("x:chunk(2, 2)[2]", "np.split(x, 2, 1)[1]")
    yield case("wn.stack(x:unbind())", "np.array([*x])", name="unbind", on=FLOAT32)
    for call in ("read_only", "detach", "lazy"):
        yield view(f"x:{call}()", "x")
    yield view("x[{{step = 2}, {step = 2}}]", "x[::2, ::2]", name="__index")
    for lua, name, twins in [
        ("x[i]", "__index", ["x.take(i, 0)", "X.take(P[i], 0)"]),
        ("v[j]", "__index", ["v.take(j)"]),
        ("x[{g, g}]", "__index", ["x[g, g]"]),
        ("x[m]", "__index", ["x[m]", "x.compress(m.ravel())"]),
        ("x:index_view(2, i)", "", ["x.take(i, 1)"]),
        ("x:gather_view(2, g)", "", ["np.take_along_axis(x, g, 1)"]),
        ("x:masked_view(h)", "", ["x.compress(h, 0)", "X.take(P[h], 0)"]),
    ]:
        yield case(f"{lua}:clone()", *twins, name=name)
    yield case("x:shares_memory(x:flip(1))", "np.shares_memory(x, x[::-1])", on=FLOAT32)
    book = "kept = wn.codebook(r, k); kept"
    yield case("wn.codebook(r, k):clone()", "r.take(k)", on=FLOATS)
    yield case("wn.codebook(r, k):with_centroids(r):clone()", "r.take(k)", name="with_centroids", on=FLOAT32)
    yield case(f"{book}:centroids()", "k.astype('uint16'); r", name="centroids", on=FLOAT32)
    codes = "k.astype('uint16').astype('int64')"
    yield case(f"{book}:codes()", codes, name="codes", on=FLOAT32, result="positions")


def elementwise() -> Iterator[Case]:
    for name, twin, on in [
        ("add", "add", ALL),
        ("sub", "subtract", NUMBERS),
        ("mul", "multiply", ALL),
        ("div", "divide", REAL),
        ("floor_divide", "floor_divide", NUMBERS),
        ("remainder", "remainder", NUMBERS),
        *((name, name, ALL) for name in ("minimum", "maximum", "logical_and", "logical_or", "logical_xor")),
        *((name, name, BITS) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")),
        ("bitwise_left_shift", "left_shift", INTEGERS),
        ("bitwise_right_shift", "right_shift", INTEGERS),
        ("eq", "equal", ALL),
        ("ne", "not_equal", ALL),
        ("lt", "less", ALL),
        ("le", "less_equal", ALL),
        ("gt", "greater", ALL),
        ("ge", "greater_equal", ALL),
    ]:
        yield from in_place_too(f"x:{name}(y)", f"np.{twin}(x, y@)", on=on)
    yield from in_place_too("x:trunc_divide(y)", "np.floor_divide(x - np.fmod(x, y), y@)", on=INTEGERS)
    yield case("x:div(y, {rounding_mode = 'trunc'})", "np.trunc(x / y)", on=WIDE)
    yield from in_place_too("y:pow(y)", "np.power(y, y@)", on=NUMBERS)
    yield from in_place_too(
        "x:clamp(1, 50)", "x.clip(1, 50@)", "np.minimum(np.maximum(x, 1), 50@)", on=NUMBERS
    )
    yield from in_place_too("x:relu()", "np.maximum(x, 0@)", on=NUMBERS)
    yield from in_place_too("x:neg()", "np.negative(x@)", on=NUMBERS)
    for name in ("abs", "sign", "square"):
        yield from in_place_too(f"x:{name}()", f"np.{name}(x@)", on=NUMBERS)
    for name, twin in [("floor", "floor"), ("ceil", "ceil"), ("round", "rint"), ("trunc", "trunc")]:
        yield from in_place_too(f"x:{name}()", f"np.{twin}(x@)", on=REAL)
    for name in "reciprocal sqrt exp expm1 log log1p log2 log10 sin cos tan tanh".split():
        yield from in_place_too(f"y:{name}()", f"np.{name}(y, dtype=F@)", on=REAL)
    yield from in_place_too("y:rsqrt()", "np.reciprocal(np.sqrt(y, dtype=F)@)", on=REAL)
    yield from in_place_too("y:erf()", "erf(y, dtype=F@)", on=WIDE)
    yield from in_place_too("x:sigmoid()", "np.reciprocal(1 + np.exp(-x)@)", on=FLOATS)
    yield from in_place_too("x:silu()", "np.divide(x, 1 + np.exp(-x)@)", on=FLOATS)
    yield from in_place_too("x:gelu()", "np.multiply(x / 2, 1 + erf(x * 0.5**0.5)@)", on=WIDE)
    yield case("x:softplus()", "np.where(x > 20, x, np.log1p(np.exp(x)))", on=FLOATS)
    yield case(
        "x:logaddexp(y)", "np.logaddexp(x, y)", "np.maximum(x, y) + np.log1p(np.exp(-abs(x - y)))", on=FLOATS
    )
    yield from in_place_too("x:logical_not()", "np.logical_not(x@)")
    yield from in_place_too("x:bitwise_not()", "np.invert(x@)", on=BITS)
    for name in ("isnan", "isinf", "isfinite"):
        yield case(f"x:{name}()", f"np.{name}(x)", on=REAL)
    yield from copying_too("x:nan_to_num_()", "np.nan_to_num(x, copy=False)", on=FLOATS)
    yield case("x:isclose(y)", "np.isclose(x, y)", on=REAL)
    yield case("x:where(m, y)", "np.where(m, x, y)")
    yield case("x:where_(m, y)", "np.copyto(x, y, where=~m)", "x[...] = np.where(m, x, y)")
    yield case("x:add(r)", "x + r")
    yield case("x:mul(r:unsqueeze(2))", "x * r[:, None]")
    yield case("x:add(y, {alpha = 2})", "x + 2 * y", on=NUMBERS)
    yield case("x:add_(m)", "np.add(x, m, out=x)", on=NUMBERS)
    yield case("x:gt(1)", "x > 1", on=NUMBERS)
    for name, operator in zip("add sub mul idiv mod pow".split(), "+ - * // % ^".split(), strict=True):
        yield case(f"x {operator} 3", f"x {operator.replace('^', '**')} 3", name=f"__{name}", on=NUMBERS)
    for name, operator in zip("band bor bxor shl shr".split(), "& | ~ << >>".split(), strict=True):
        yield case(f"x {operator} 3", f"x {operator.replace('~', '^')} 3", name=f"__{name}", on=INTEGERS)
    yield case("x / 3", "np.divide(x, 3, dtype=F)", name="__div", on=NUMBERS)
    yield case("-x", "-x", name="__unm", on=FLOAT32)
    yield case("~x", "~x", name="__bnot", on=BOOL)


def reductions() -> Iterator[Case]:
    for lua, twin, on in [
        ("x:sum(@)", "x.sum(@)", ALL),
        ("x:mean(@)", "x.mean(@)", FLOATS),
        ("x:nansum(@)", "np.nansum(x, @)", FLOATS),
        ("x:nanmean(@)", "np.nanmean(x, @)", FLOATS),
        ("x:norm(2, @)", "np.linalg.norm(x, axis=@)", FLOATS),
        ("x:norm(1, @)", "abs(x).sum(@)", FLOAT32),
        ("u:prod(@)", "u.prod(@)", NUMBERS),
        ("x:logsumexp(@)", "a = x.max(@, keepdims=True); np.log(np.exp(x - a).sum(@)) + a.squeeze()", FLOATS),
        ("x:var(@)", "x.var(@, ddof=1)", FLOATS),
        ("x:std(@)", "x.std(@, ddof=1)", FLOATS),
        ("x:amin(@)", "x.min(@)", ALL),
        ("x:amax(@)", "x.max(@)", ALL),
        ("z:any(@)", "z.any(@)", ALL),
        ("u:all(@)", "u.all(@)", ALL),
        ("x:count_nonzero(@)", "np.count_nonzero(x, @)", ALL),
    ]:
        yield from along(lua, twin, whole=True, on=on)
    for name in ("min", "max"):
        yield from along(f"x:arg{name}(@)", f"x.arg{name}(@)", whole=True, result="positions")
        yield from along(f"x:{name}(@)", f"np.take_along_axis(x, x.arg{name}(@, keepdims=True), @).squeeze()")
        last = "np.maximum.accumulate(np.where(a == x, np.expand_dims(np.arange(side), 1 - @), 0), @)"
        yield from along(f"x:cum{name}(@)", f"a = np.{name}imum.accumulate(x, @); a, {last}")
    yield case("x:equal(e)", "np.array_equal(x, e)")
    yield case("x:allclose(e)", "np.allclose(x, e)", on=REAL)
    yield from along("x:cumsum(@)", "x.cumsum(@)")
    yield case("v:cumsum(1)", "v.cumsum()")
    yield from along("u:cumprod(@)", "u.cumprod(@)", on=NUMBERS)
    yield from along("x:logcumsumexp(@)", "np.logaddexp.accumulate(x, @)", on=WIDE)
    yield from along("x:diff(1, @)", "np.diff(x, 1, @)")
    shifted, scaled = "a = x - x.max(@, keepdims=True)", "np.exp(a, out=a); a /= a.sum(@, keepdims=True); a"
    yield from along("x:softmax(@)", f"{shifted}; {scaled}", on=FLOATS)
    logarithms = f"{shifted}; a -= np.log(np.exp(a).sum(@, keepdims=True)); a"
    yield from along("x:log_softmax(@)", logarithms, on=FLOATS)
    yield from along("x:masked_softmax(m, @)", f"x = np.where(m, x, -np.inf); {shifted}; {scaled}", on=FLOATS)


def selection() -> Iterator[Case]:
    yield case("x:masked_select(m)", "x[m]", "x.compress(m.ravel())")
    bound = "a = x.compress(m.ravel()); a[: n // 4], len(a)"
    yield case("x:masked_select_bound(m, n // 4)", bound)
    yield case("x:index_select(1, i)", "x.take(i, 0)", "x[i]", "X.take(P[i], 0)")
    yield case("x:index_select(2, i)", "x.take(i, 1)", "x[:, i]")
    yield from along("x:gather(@, g)", "np.take_along_axis(x, g, @)")
    yield case("x:take_along_dim(g, 2)", "np.take_along_axis(x, g, 1)", on=FLOAT32)
    yield case("x:take(j)", "x.take(j)")
    yield case("x:nonzero()", "x.nonzero()", "np.divmod(np.flatnonzero(x != 0), side)", result="positions")
    yield case("v:nonzero()", "(v != 0).nonzero()", result="positions")
    yield case("x:argwhere()", "np.argwhere(x != 0)", result="positions")
    yield case("x:nonzero_static(n // 4)", "np.argwhere(x != 0)[: n // 4]", result="positions")
    yield case("i:sequence_mask(side)", "np.arange(side) <= i[:, None]", on=INT64)
    yield case("i:sequence_mask_time_major(side)", "np.arange(side)[:, None] <= i", on=INT64)
    yield case("j:unravel_index(side, side)", "np.divmod(j, side)", on=INT64, result="positions")


def writes() -> Iterator[Case]:
    yield case("x:copy_(y)", "x[...] = y", "X[P] = y")
    yield case("x:copy_(m)", "x[...] = m", "X[P] = m")
    yield case("x:fill_(1)", "x.fill(1)", "X[P] = 1")
    yield case("x:zero_()", "x.fill(0)", "X[P] = 0")
    yield case("x:swap(y)", "a = x.copy('K'); x[...] = y; y[...] = a", writes="xy")
    yield case("x[q] = y", "x[q] = y", "X[P[q]] = y", name="__newindex", writes="x")
    yield case("v[j] = w", "v[j] = w", name="__newindex", writes="v")
    yield case("x[h] = 1", "x[h] = 1", "X[P[h]] = 1", name="__newindex", writes="x")
    yield from copying_too(
        "x:masked_fill_(m, 1)", "np.putmask(x, m, 1)", "x[...] = np.where(m, D.type(1), x)"
    )
    yield from copying_too(
        "x:masked_scatter_(m, w)", "np.place(x, m, w)", "a = np.flatnonzero(m); x.put(a, w)"
    )
    for dim, key in (("1", "g, np.arange(side)"), ("2", "np.arange(side)[:, None], g")):
        yield from copying_too(f"x:scatter_({dim}, g, y)", f"x[{key}] = y")
    yield from copying_too("v:scatter_add_(1, j, w)", "np.add.at(v, j, w)", on=NUMBERS)
    yield case("x:scatter_add_(2, g, y)", "np.add.at(x, (np.arange(side)[:, None], g), y)", on=NUMBERS)
    yield from copying_too("v:scatter_reduce_(1, j, w, 'amax')", "np.maximum.at(v, j, w)", on=NUMBERS)
    yield case("v:index_add_(1, k, w)", "np.add.at(v, k, w)", on=NUMBERS)
    yield from copying_too("x:index_copy_(1, q, y)", "x[q] = y", "X[P[q]] = y")
    yield case("x:index_copy_(2, q, y)", "x[:, q] = y")
    yield from copying_too("x:index_fill_(1, i, 1)", "x[i] = 1", "X[P[i]] = 1")
    yield case("x:index_fill_(2, i, 1)", "x[:, i] = 1")
    by_rows = "[np.{0}(x[a], b, out=x[a]) for a, b in zip(i.tolist(), y)]"
    yield from copying_too("x:index_add_(1, i, y)", by_rows.format("add"), on=NUMBERS)
    yield case("x:index_add_(2, i, y)", "np.add.at(x, (slice(None), i), y)", on=NUMBERS)
    yield from copying_too("x:index_reduce_(1, i, y, 'amax')", by_rows.format("maximum"), on=NUMBERS)
    yield from copying_too("v:index_put_({j}, w)", "v[j] = w")
    yield case("v:index_put_({j}, w, true)", "np.add.at(v, j, w)", on=NUMBERS)


def order() -> Iterator[Case]:
    """winnow's orders are stable, so NumPy's must be."""
    yield from along("x:sort(@)", "a = x.argsort(@, 'stable'); np.take_along_axis(x, a, @), a")
    yield case("v:argsort()", "v.argsort(kind='stable')", result="positions")
    largest = (
        "a = x.argpartition(-5, @).take(range(-5, 0), @); np.flip(np.sort(np.take_along_axis(x, a, @), @), @)"
    )
    yield from along("x:topk(5, @)", largest, on=NUMBERS)
    yield case("v:topk(50)", "np.sort(v[v.argpartition(-50)[-50:]])[::-1]", on=NUMBERS)
    middle = "np.take_along_axis(x, x.argpartition(side // 2 - 1, @).take([side // 2 - 1], @), @).squeeze()"
    yield from along("x:kthvalue(side // 2, @)", middle, on=NUMBERS)
    yield from along("x:median(@)", middle, on=NUMBERS)
    yield case("x:median()", "np.partition(x, n // 2 - 1, None)[n // 2 - 1]", on=NUMBERS)
    yield from along("x:quantile(0.3, @)", "np.quantile(x, 0.3, @)", whole=True, on=WIDE)
    firsts = "np.concatenate(([True], a[1:] != a[:-1]))"
    yield case("x:unique()", f"a = np.sort(x, None); a.compress({firsts})")
    yield case("k:unique(true, true, true)", "np.unique(k, False, True, True)", on=INT64, result="positions")
    yield case("s:unique_consecutive()", f"a = s; a.compress({firsts})")
    yield case("x:isin(t)", "np.isin(x, t)", on=NUMBERS)
    yield case("k:bincount()", "np.bincount(k)", on=INT64)
    yield case("k:bincount(w)", "np.bincount(k, w)", on=WIDE)
    yield case("x:bucketize(t)", "t.searchsorted(x)", on=NUMBERS, result="positions")
    yield case("s:searchsorted(t)", "s.searchsorted(t)", on=NUMBERS, result="positions")
    draws = "a = w.cumsum(dtype='float64'); w.min(); a.searchsorted(rng.random(side) * a[-1])"
    yield case("w:multinomial(side, true)", draws, on=WIDE, result="shape")
    keys = "y.min(); (rng.standard_exponential(y.shape) / y).argpartition(5)[:, :5]"
    yield case("y:multinomial(5)", keys, on=WIDE, result="shape")


def packed() -> Iterator[Case]:
    real, starts = "(np.arange(side) <= i[:, None])", "S = L.cumsum() - L"
    yield case("x:pack(i):clone()", f"x[{real}]")
    unpack = "a = np.zeros((len(L), L.max()), D); a[np.arange(a.shape[1]) < L[:, None]] = v; a"
    yield case("v:unpack(L)", unpack)
    ids = "np.arange(len(L)).repeat(L)"
    yield case("wn.segment_ids(L)", ids, on=INT64, result="positions")
    yield case(
        "wn.segment_positions(L)", f"{starts}; np.arange(n) - S.repeat(L)", on=INT64, result="positions"
    )
    groups = "a = k.argsort(kind='stable'); b = np.bincount(k); a, b[b > 0], b.nonzero()"
    yield case("k:group_by()", groups, on=INT64, result="positions")
    yield case("v[{{1, #L}}]:segment_expand(L):clone()", "v[: len(L)].repeat(L)")
    for reduce, twin in (("sum", "add"), ("max", "maximum")):
        yield case(f"v:segment_reduce('{reduce}', L)", f"{starts}; np.{twin}.reduceat(v, S)", on=NUMBERS)
        yield case(f"x:segment_reduce('{reduce}', R)", f"np.{twin}.reduceat(x, R.cumsum() - R)", on=NUMBERS)
    shifted = (
        f"{starts}; a = v - np.maximum.reduceat(v, S).repeat(L); b = np.exp(a); d = np.add.reduceat(b, S)"
    )
    yield case("v:segment_softmax(L)", f"{shifted}; b / d.repeat(L)", on=FLOATS)
    yield case("v:segment_log_softmax(L)", f"{shifted}; a - np.log(d).repeat(L)", on=FLOATS)
    yield case(
        "v:segment_cumsum(L)", f"{starts}; a = v.cumsum(); a - (a[S] - v[S]).repeat(L)", on=(*WIDE, "int64")
    )
    yield case("v:segment_argsort(L)", f"np.lexsort((v, {ids}))", on=NUMBERS, result="positions")


def layers() -> Iterator[Case]:
    """Products have 16 columns, so that the work follows the number of elements."""
    yield case("x:matmul(W:t())", "x @ W.T", on=(*WIDE, "int32"))
    yield case("W:mm(x)", "W @ x", on=WIDE)
    yield case("x:linear(W, W[{{}, 1}])", "x @ W.T + W[:, 0]", on=WIDE)
    yield case("x:mv(r)", "x @ r", on=(*FLOATS, "int64"))
    yield case("v:dot(w)", "v @ w", on=(*FLOATS, "int64"))
    batch = "x.reshape(side, 10, -1) @ y.reshape(side, -1, 10)"
    yield case("x:view(side, 10, -1):bmm(y:view(side, -1, 10))", batch, name="bmm", on=WIDE)
    yield case("r:outer(r)", "np.outer(r, r)", on=NUMBERS)
    yield case("wn.einsum('ij,ij->i', x, y)", "np.einsum('ij,ij->i', x, y)", on=WIDE)
    squares = "np.einsum('ij,ij->i', x, x)[:, None] + np.einsum('ij,ij->i', W, W) - 2 * (x @ W.T)"
    yield case("x:cdist(W)", f"np.sqrt(np.maximum({squares}, 0))", on=WIDE)
    taps = "a = W[:, : 3 * 10].reshape(16, 10, 3); b = x.reshape(side, 10, -1)"
    convolution = f"{taps}; sum(a[:, :, d].copy() @ b[:, :, d : d + side // 10 - 2] for d in range(3))"
    lua = "x:view(side, 10, -1):conv1d(W[{{}, {1, 30}}]:view(16, 10, 3))"
    yield case(lua, convolution, name="conv1d", on=WIDE)
    scores = "a = (x.reshape(-1, 10, side) @ y.reshape(-1, 10, side).swapaxes(1, 2)) * side**-0.5"
    weighted = (
        "a = np.exp(a - a.max(2, keepdims=True)); a / a.sum(2, keepdims=True) @ y.reshape(-1, 10, side)"
    )
    lua = "wn.scaled_dot_product_attention(x:view(-1, 10, side), y:view(-1, 10, side), y:view(-1, 10, side))"
    yield case(lua, f"{scores}; {weighted}", on=WIDE)
    lua = "wn.packed_attention(x:unsqueeze(2), y:unsqueeze(2), y:unsqueeze(2), T)"
    yield case(lua, f"{scores}; {weighted}", on=WIDE)
    normal = "a *= (np.einsum('ij,ij->i', a, a)[:, None] / side + 1e-5) ** -0.5; a *= r"
    yield case(
        "x:layer_norm(side, r, r)", f"a = x - x.mean(1, keepdims=True); {normal}; a += r; a", on=FLOATS
    )
    rms = "a = x * (np.einsum('ij,ij->i', x, x)[:, None] / side + 1e-5) ** -0.5; a *= r; a"
    yield case("x:rms_norm(side, r, 1e-5)", rms, on=FLOATS)
    yield case(
        "x:dropout()", "a = x * 2; a *= rng.random(x.shape, 'float32') >= 0.5; a", on=FLOATS, result="shape"
    )
    yield case(
        "i:one_hot(side)", "a = np.zeros((side, side), 'int64'); a[np.arange(side), i] = 1; a", on=INT64
    )
    picked = "x[np.arange(side), i]"
    yield case("x:nll_loss(i)", f"-{picked}.mean()", on=FLOATS)
    entropy = f"a = x.max(1); (np.log(np.exp(x - a[:, None]).sum(1)) + a - {picked}).mean()"
    yield case("x:cross_entropy(i)", entropy, on=FLOATS)


def optimisers() -> Iterator[Case]:
    """The first step of a new optimiser."""
    options: dict[str, Any] = {"on": WIDE, "writes": "x"}
    yield case("wn.optim.sgd({lr = 0.1}):step(x, y)", "x -= 0.1 * y", **options)
    moments = "a = np.zeros_like(x); b = np.zeros_like(x); a += 0.1 * (y - a); b *= 0.999; b += 0.001 * y * y"
    step = f"{moments}; x -= a / (np.sqrt(b) * 0.001**-0.5 + 1e-8)"
    yield case("kept = wn.optim.adam({lr = 0.1}); kept:step(x, y)", step, **options)
    yield case("kept = wn.optim.adamw({lr = 0.1}); kept:step(x, y)", f"x *= 0.999; {step}", **options)
    yield case("wn.optim.clip_grad_norm_(x, 1)", "x *= 1 / np.linalg.norm(x)", **options)


GROUPS = (
    creation,
    rearranging,
    views,
    elementwise,
    reductions,
    selection,
    writes,
    order,
    packed,
    layers,
    optimisers,
)
CASES = [each for group in GROUPS for each in group()]

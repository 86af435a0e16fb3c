"""Differentiates seeded random programs in winnow and in PyTorch, and compares the gradients.

Values come from a few halves, so that ties, zeros and kinks are common. winnow writes in place, even into
values that backward needs, where PyTorch writes into a clone.
"""

import argparse
import math
import random
import sys
import warnings
from dataclasses import dataclass, field
from itertools import count

import torch
import torch.nn.functional as F
from main import run_cases
from packing import attend, each_segment


def lua(value):
    if isinstance(value, torch.Tensor):
        dtype = str(value.dtype).removeprefix("torch.")
        flat = f'wn.tensor({lua(value.flatten().tolist())}, {{dtype = "{dtype}"}})'
        return (
            f"{flat}:view({lua(list(value.shape))})"
            if value.ndim
            else f'wn.tensor({lua(value.item())}, {{dtype = "{dtype}"}})'
        )
    if isinstance(value, list | tuple):
        return "{" + ", ".join(map(lua, value)) + "}"
    return str(value).lower()


@dataclass(eq=False)
class Value:
    name: str
    tensor: torch.Tensor
    # The stored values that it reads when it is used. With none, it is itself stored and may be written.
    bases: set = field(default_factory=set)


class Skip(Exception):
    pass


class Program(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.lines, self.values, self.names = [], [], count(1)

    def halves(self, shape):
        values = [self.randint(-4, 4) / 2 for _ in range(math.prod(shape))]
        return torch.tensor(values, dtype=torch.float64).view(shape)

    def positions(self, size, shape):
        return torch.tensor([self.randrange(size) for _ in range(math.prod(shape))], dtype=torch.int64).view(
            shape
        )

    def mask(self, shape):
        return self.positions(2, shape).bool()

    def lengths(self, total):
        cuts = [0, *sorted(self.randint(0, total) for _ in range(2)), total]
        return [b - a for a, b in zip(cuts, cuts[1:], strict=False)]

    def shape(self):
        return [self.randint(1, 4) for _ in range(self.randint(1, 3))]

    def add(self, text, tensor, *viewed):
        """`viewed` are the values that it is a view or an expression of."""
        if tensor.numel() > 600 or tensor.numel() == 0:
            raise Skip
        value = Value(f"v{next(self.names)}", tensor, set().union(*(v.bases or {v} for v in viewed)))
        self.lines.append(f"local {value.name} = {text}")
        self.values.append(value)
        return value

    def pick(self, least_ndim=1):
        suitable = [v for v in self.values if v.tensor.ndim >= least_ndim]
        if not suitable:
            raise Skip
        return suitable[-1] if self.random() < 0.5 else self.choice(suitable)

    def pick_dim(self):
        v = self.pick()
        return v, self.randrange(v.tensor.ndim)

    def shaped(self, shape):
        """A tracked value of any shape, as a view with repeats of some other."""
        alike = [v for v in self.values if list(v.tensor.shape) == list(shape)]
        if alike and self.random() < 0.6:
            return self.choice(alike)
        v = self.pick()
        index = self.positions(v.tensor.numel(), shape)
        return self.add(f"{v.name}:flatten()[{lua(index + 1)}]", v.tensor.flatten()[index], v)

    def broadcasting_to(self, shape):
        return self.shaped(
            [size if self.random() < 0.8 else 1 for size in shape][self.randrange(len(shape)) :]
        )

    def writable(self):
        """A stored value, of which no view is used after this."""
        stored = [v for v in self.values if not v.bases and v.tensor.ndim and v.name[0] == "v"]
        if stored and self.random() < 0.7:
            return self.choice(stored)
        v = self.pick()
        return self.add(f"{v.name}:clone()", v.tensor.clone())

    def write(self, target, text, tensor):
        self.lines.append(f"do {text} end")
        target.tensor = tensor
        self.values = [v for v in self.values if target not in v.bases and v is not target] + [target]


def strided(p):
    v, d = p.pick_dim()
    x, size, other = v.tensor, v.tensor.shape[d], p.randrange(v.tensor.ndim)
    start = p.randrange(size)
    length, step = p.randint(1, size - start), p.randint(1, 2)
    options = [
        (f"narrow({d + 1}, {start + 1}, {length})", lambda: x.narrow(d, start, length)),
        (f"select({d + 1}, {start + 1})", lambda: x.select(d, start)),
        (f"transpose({d + 1}, {other + 1})", lambda: x.transpose(d, other)),
        (f"flip({d + 1})", lambda: x.flip(d)),
        (f"unfold({d + 1}, {length}, {step})", lambda: x.unfold(d, length, step)),
        (f"unsqueeze({d + 1})", lambda: x.unsqueeze(d)),
        (f"expand({lua([2, *x.shape])})", lambda: x.expand(2, *x.shape)),
        ("reshape(-1)", lambda: x.reshape(-1)),
        ("lazy()", lambda: x),
        ("lazy()", lambda: x),
    ]
    if d != other:
        options.append((f"diagonal(0, {d + 1}, {other + 1})", lambda: x.diagonal(0, d, other)))
    text, view = p.choice(options)
    p.add(f"{v.name}:{text}", view(), v)


def selection(p):
    v, d = p.pick_dim()
    x, size = v.tensor, v.tensor.shape[d]
    index, kind = p.positions(size, [p.randint(1, 5)]), p.choice(["view", "select"])
    mask = p.mask(x.shape[: d + 1])
    each = p.positions(size, [p.randint(1, 4) if i == d else s for i, s in enumerate(x.shape)])
    rows, flat = p.positions(x.shape[0], [2, 2]), p.positions(x.numel(), [3])
    text, tensor = p.choice(
        [
            (f":index_{kind}({d + 1}, {lua(index + 1)})", x.index_select(d, index)),
            (f":masked_{kind}({lua(mask)})", x[mask]),
            (f":{p.choice(['gather', 'gather_view'])}({d + 1}, {lua(each + 1)})", x.gather(d, each)),
            (f"[{lua(rows + 1)}]", x[rows]),
            (f"[{v.name}:lazy():gt(0)]", x[x > 0]),
            (f":take({lua(flat + 1)})", x.take(flat)),
            (f":repeat_interleave(2, {d + 1})", x.repeat_interleave(2, d)),
        ]
    )
    p.add(v.name + text, tensor, v)


UNARY = "neg abs sign square relu floor round exp expm1 sin cos tan tanh erf sigmoid".split()
OF_POSITIVES = "reciprocal sqrt rsqrt log log1p log2 log10".split()
# PyTorch gives the rounding divisions no derivative at all.
BINARY = "add sub mul div remainder pow minimum maximum logaddexp".split()


def unary(p):
    v = p.pick(0)
    x, name, power = v.tensor, p.choice(UNARY), p.choice([0, 1, 2, 3])
    positive, layer = p.choice(OF_POSITIVES), p.choice(["gelu", "silu", "softplus"])
    text, compute = p.choice(
        [(f"{v.name}:{name}()", getattr(x, name))] * 4
        + [(f"({v.name}:abs() + 0.5):{positive}()", getattr(x.abs() + 0.5, positive))] * 2
        + [
            (f"{v.name}:{layer}()", lambda: getattr(F, layer)(x)),
            (f'{v.name}:gelu({{approximate = "tanh"}})', lambda: F.gelu(x, approximate="tanh")),
            (f"{v.name} ^ {power}", lambda: x**power),
            (f"1.5 ^ {v.name}", lambda: 1.5**x),
            (f"2 - {v.name} / 4", lambda: 2 - x / 4),
            (f"{v.name}:clamp(-1, 0.5)", lambda: x.clamp(-1, 0.5)),
            (f"{v.name}:clamp({{min = 0}})", lambda: x.clamp(min=0)),
            (f"{v.name}:clamp({{max = 1}})", lambda: x.clamp(max=1)),
            (f"{v.name} * {v.name}:detach()", lambda: x * x.detach()),
        ]
    )
    p.add(text, compute(), v)


def binary(p):
    a = p.pick()
    b, c = p.broadcasting_to(a.tensor.shape), p.broadcasting_to(a.tensor.shape)
    if p.random() < 0.2 and (scalars := [v for v in p.values if v.tensor.ndim == 0]):
        b = p.choice(scalars)
    x, y, z, name, mask = a.tensor, b.tensor, c.tensor, p.choice(BINARY), p.mask(a.tensor.shape)
    text, compute = p.choice(
        [(f"{a.name}:{name}({b.name})", lambda: getattr(torch, name)(x, y))] * 5
        + [
            (f"{a.name}:sub({b.name}, {{alpha = 3}})", lambda: x.sub(y, alpha=3)),
            (f"wn.where({lua(mask)}, {a.name}, {b.name})", lambda: torch.where(mask, x, y)),
            (f"{a.name}:clamp({b.name}, {c.name})", lambda: x.clamp(y, z)),
            (f"{a.name}:clamp({{min = {b.name}}})", lambda: x.clamp(min=y)),
            (f"{a.name}:masked_fill({lua(mask)}, 2)", lambda: x.masked_fill(mask, 2)),
        ]
    )
    p.add(text, compute(), a, b, c)


def reduction(p):
    v, d = p.pick_dim()
    x, keep = v.tensor, p.random() < 0.5
    name = p.choice("sum mean prod amax amin logsumexp var std max min".split())
    if p.random() < 0.25 and name != "logsumexp":
        p.add(f"{v.name}:{name}()", getattr(x, name)())
        return
    result = getattr(x, name)(d, keepdim=keep)
    p.add(
        f"{v.name}:{name}({d + 1}, {{keepdim = {lua(keep)}}})",
        result[0] if name in ("max", "min") else result,
    )


def along(p):
    v, d = p.pick_dim()
    x, name = v.tensor, p.choice("cumsum cumprod logcumsumexp softmax log_softmax cummax cummin".split())
    k, ordered = p.randint(1, x.shape[d]), x.sort(dim=d, stable=True)[0]
    result = getattr(x, name)(d)
    text, tensor = p.choice(
        [(f"{name}({d + 1})", result[0] if isinstance(result, tuple) else result)] * 4
        + [
            (f"sort({d + 1})", ordered),
            (f"topk({k}, {d + 1})", x.sort(dim=d, descending=True, stable=True)[0].narrow(d, 0, k)),
            (f"kthvalue({k}, {d + 1})", ordered.select(d, k - 1)),
        ]
    )
    p.add(f"{v.name}:{text}", tensor)


def segments(p):
    v, name = p.pick(), p.choice("sum mean prod amax amin".split())
    lengths = p.lengths(len(v.tensor))
    short = name.removeprefix("a")
    empty = v.tensor.new_full(v.tensor.shape[1:], name == "prod")
    rows = [getattr(part, name)(0) if len(part) else empty for part in v.tensor.split(lengths)]
    p.add(f'{v.name}:segment_reduce("{short}", {lua(lengths)})', torch.stack(rows))


def add_untied(p, text, tensor):
    """For a result whose ties depend on rounding: an offset breaks them."""
    offset = torch.tensor([p.random() for _ in range(tensor.numel())], dtype=torch.float64).view(tensor.shape)
    p.add(f"({text} + {lua(offset)}):clone()", tensor + offset)


def within_segments(p):
    v, name = p.pick(), p.choice(["softmax", "log_softmax", "cumsum"])
    lengths = p.lengths(len(v.tensor))
    result = each_segment(v.tensor, torch.tensor(lengths), lambda part: getattr(part, name)(0))
    add_untied(p, f"{v.name}:segment_{name}({lua(lengths)})", result)


def packing(p):
    v = p.pick(2)
    x, lengths = v.tensor, p.lengths(len(v.tensor))
    counts = p.positions(x.shape[1] + 1, [len(x)])
    text, tensor = p.choice(
        [
            (f"pack({lua(counts)})", x[torch.arange(x.shape[1]) < counts[:, None]]),
            (f"segment_expand({lua(counts)})", x.repeat_interleave(counts, 0)),
            (f"unpack({lua(lengths)})", torch.nn.utils.rnn.pad_sequence(x.split(lengths), batch_first=True)),
        ]
    )
    p.add(f"{v.name}:{text}", tensor, v)


def norm(p):
    (v, d), name = p.pick_dim(), p.choice(["layer_norm", "rms_norm"])
    shape = list(v.tensor.shape[d:])
    given = [p.shaped(shape) for _ in range(p.randint(0, 2 if name == "layer_norm" else 1))]
    text = ", ".join([lua(shape), *(value.name for value in given), "{eps = 0.1}"])
    add_untied(
        p, f"{v.name}:{name}({text})", getattr(F, name)(v.tensor, shape, *(x.tensor for x in given), eps=0.1)
    )


def attention(p):
    queries, keys, heads, width = p.randint(1, 7), p.randint(1, 7), p.randint(1, 2), p.randint(1, 3)
    q, k = p.shaped([queries, heads * p.randint(1, 2), width]), p.shaped([keys, heads, width])
    v, is_causal = p.shaped([keys, heads, p.randint(1, 3)]), p.random() < 0.5
    lengths = [torch.tensor(p.lengths(total)) for total in (queries, keys)]
    options = f"{{key_lengths = {lua(lengths[1])}, is_causal = {lua(is_causal)}}}"
    text = f"wn.packed_attention({q.name}, {k.name}, {v.name}, {lua(lengths[0])}, {options})"
    add_untied(p, text, attend(q.tensor, k.tensor, v.tensor, *lengths, is_causal=is_causal))


def product(p):
    a = p.pick()
    inner, batch = a.tensor.shape[-1], [p.choice([1, size]) for size in a.tensor.shape[:-2]]
    b = p.shaped(p.choice([[inner], [inner, p.randint(1, 3)], [*batch, inner, 2], [2, *batch, inner, 2]]))
    p.add(f"{a.name}:matmul({b.name})", a.tensor @ b.tensor)


def codebook(p):
    rows, columns, group = p.randint(1, 4), p.randint(1, 4), p.randint(1, 2)
    centroids, codes = p.shaped([-(-rows // group), 3]), p.positions(3, [rows, columns])
    tensor = centroids.tensor[(torch.arange(rows) // group)[:, None], codes]
    p.add(f"wn.codebook({centroids.name}, {lua(codes + 1)}, {{group = {group}}})", tensor, centroids)


def joining(p):
    a, d = p.pick_dim()
    b, name, constant = p.shaped(a.tensor.shape), p.choice(["cat", "stack"]), p.halves(a.tensor.shape)
    parts = [a.tensor, constant, b.tensor]
    p.add(f"wn.{name}({{{a.name}, {lua(constant)}, {b.name}}}, {d + 1})", getattr(torch, name)(parts, d))


def assignment(p):
    t = p.writable()
    x, size = t.tensor.clone(), len(t.tensor)
    start, index, mask = (
        p.randrange(size),
        p.positions(size, [p.randint(1, 4)]),
        p.mask(x.shape[: p.randint(1, x.ndim)]),
    )
    text, key = p.choice(
        [(f"{{{{{start + 1}, -1}}}}", slice(start, None)), (lua(index + 1), index), (lua(mask), mask)]
    )
    shape = x[key].shape
    if 0 in shape:
        raise Skip
    source = p.broadcasting_to(shape) if p.random() < 0.8 else None
    values = source.tensor.expand(shape) if source else torch.ones(shape, dtype=x.dtype)
    if key is index:
        for row, value in zip(index.tolist(), values, strict=True):
            x[row] = value
    else:
        x[key] = values
    p.write(t, f"{t.name}[{text}] = {source.name if source else 1}", x)


def in_place(p):
    t, name = p.writable(), p.choice("add sub mul".split())
    x, index = t.tensor.clone(), torch.tensor(p.sample(range(len(t.tensor)), p.randint(1, len(t.tensor))))
    text, key = p.choice([("", slice(None)), (f"[{lua(index + 1)}]", index), ("[{{1, 1}}]", slice(0, 1))])
    if p.random() < 0.4:
        name = p.choice(UNARY)
        x[key] = getattr(t.tensor[key], name)()
        p.write(t, f"{t.name}{text}:{name}_()", x)
        return
    other = p.broadcasting_to(x[key].shape)
    x[key] = getattr(t.tensor[key], name)(other.tensor)
    p.write(t, f"{t.name}{text}:{name}_({other.name})", x)


def scatter(p):
    t = p.writable()
    x, d = t.tensor, p.randrange(t.tensor.ndim)
    shape = [p.randint(1, 4) if i == d else size for i, size in enumerate(x.shape)]
    source, each, index = p.shaped(shape), p.positions(x.shape[d], shape), p.positions(x.shape[d], [shape[d]])
    how, include_self = p.choice("sum mean prod amax amin".split()), p.random() < 0.5
    if p.random() < 0.3:
        text = f"index_add_({d + 1}, {lua(index + 1)}, {source.name}, {{alpha = 2}})"
        p.write(t, f"{t.name}:{text}", x.index_add(d, index, source.tensor, alpha=2))
        return
    # PyTorch lets an old value that does not count still share in a tie.
    old = x if include_self else x.scatter(d, each, 1e9)
    options = f"{{include_self = {lua(include_self)}}}"
    text = f'scatter_reduce_({d + 1}, {lua(each + 1)}, {source.name}, "{how}", {options})'
    p.write(t, f"{t.name}:{text}", old.scatter_reduce(d, each, source.tensor, how, include_self=include_self))


STEPS = {strided: 6, selection: 5, unary: 5, binary: 6, reduction: 3, along: 2, segments: 1, product: 3}
STEPS |= {codebook: 1, joining: 1, assignment: 2, in_place: 2, scatter: 2}
STEPS |= {within_segments: 1, packing: 1, norm: 1, attention: 1}


def is_near_a_kink(x):
    """Whether rounding decides on which side of a tie or a jump some element falls."""
    ordered = torch.cat([x.detach().flatten(), torch.arange(-8, 9) / 2]).sort()[0]
    gaps = ordered.diff()
    return bool(((gaps > 0) & (gaps < 1e-9)).any())


def write_program(p):
    parameters = [p.halves(p.shape()).requires_grad_() for _ in range(p.randint(1, 3))]
    p.values = [Value(f"p[{i + 1}]", x) for i, x in enumerate(parameters)]
    for step in p.choices(list(STEPS), list(STEPS.values()), k=p.randint(1, 7)):
        step(p)
        if not all(v.tensor.abs().max() < 1e4 and not is_near_a_kink(v.tensor) for v in p.values):
            raise Skip
    ends = [(v, p.halves(v.tensor.shape) + 0.25) for v in p.values[-p.randint(1, 3) :]]
    loss = sum((v.tensor * weights).sum() for v, weights in ends)
    gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    if not all(g.abs().max() < 1e6 for g in gradients):
        raise Skip
    lines = ["local value, g = wn.value_and_grad(function(p)", *p.lines]
    lines.append("return " + " + ".join(f"wn.sum(wn.mul({v.name}, {lua(weights)}))" for v, weights in ends))
    lines.append(f"end)({lua([x.detach() for x in parameters])})")
    lines.append(f"expect(value, {{values = {{{loss.item()!r}}}, rtol = 1e-9, atol = 1e-8}})")
    for i, g in enumerate(gradients):
        want = f'shape = {lua(list(g.shape))}, dtype = "float64", values = {lua(g.flatten().tolist())}'
        lines.append(f"expect(g[{i + 1}], {{{want}, rtol = 1e-8, atol = 1e-8}})")
    return "\n".join(lines)


def make_case(seed, number):
    for attempt in count():
        try:
            return f"-- --seed {seed} --case {number}\n" + write_program(
                Program(f"{seed} {number} {attempt}")
            )
        except Skip:
            continue


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interpreter", default="build/winnow")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=10000)
    parser.add_argument("--case", type=int, help="run this one alone")
    parser.add_argument("--show", type=int, default=5, help="how many of the shortest failures to print")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    numbers = [arguments.case] if arguments.case else range(1, arguments.cases + 1)
    sources = [make_case(arguments.seed, number) for number in numbers]
    verdicts = run_cases(arguments.interpreter, arguments.device, sources)
    failures = sorted((s + "\n" + v for s, v in zip(sources, verdicts, strict=True) if v != "ok"), key=len)
    for failure in failures[: arguments.show]:
        print(failure, end="\n\n")
    print(f"gradients: {len(sources) - len(failures)} passed, {len(failures)} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

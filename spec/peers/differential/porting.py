"""Ports random PyTorch programs of x[key], writes and reads to strict mode, which must give their results.

Here the oracle is PyTorch as it is, so x[idx] and x[mask] copy. The runner heeds each error of strict mode by
adding clone() to the line that it names. As a control, many of the programs must go wrong with the mode off.
"""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from main import run_cases
from program import Arg, Program, position, to_lua
from torch import Tensor

# Of the programs, at least this share must need strict mode.
LEAST_CONTROL_FAILURES = 0.2


class Port(Program):
    """Each variable is an Arg that holds the live PyTorch tensor. Each x[key] has a line to itself."""

    def __init__(self, seed: str):
        super().__init__(seed)
        self.variables: list[Arg] = []
        self.fresh: set[str] = set()  # results of x[key] with their own memory, in PyTorch

    def name(self, lua: str, x: Tensor) -> Arg:
        self.variables.append(Arg(f"x{len(self.lines) + 1}", x))
        self.lines.append(f"local {self.variables[-1].lua} = {lua}")
        return self.variables[-1]

    def pick(self) -> Arg:
        return self.choice(self.variables)

    def read(self, lua: str, x: Tensor) -> None:
        self.expect(lua, x)


def literal(x: Tensor) -> Arg:
    flat = f"wn.tensor({to_lua(x.flatten().tolist())}, {{dtype = {to_lua(x.dtype)}}})"
    return Arg(f"{flat}:view({to_lua(x.shape)})", x)


def new_tensor(p: Port) -> None:
    sizes = [p.choice([1, 2, 3, 3, 4, 4, 5, 150 if rank == 0 else 2]) for rank in range(p.randint(1, 3))]
    x = p.values(sizes, torch.int64, extremes=False)
    p.name(literal(x).lua, x.clone())


def index_entry(p: Port, size: int, length: int) -> Arg:
    """Sometimes a variable, which may be a view itself and be written later."""
    for v in p.sample(p.variables, len(p.variables)):
        fits = v.torch.shape == (length,) and bool(((v.torch >= 1) & (v.torch <= size)).all())
        if fits and p.chance(0.5):
            return Arg(v.lua, v.torch - 1)
    is_distinct = length <= size and p.chance(0.7)
    index = torch.tensor(p.sample(range(size), length) if is_distinct else p.choices(range(size), k=length))
    if p.chance(0.2):
        return Arg(p.name(literal(index + 1).lua, index + 1).lua, index)
    return Arg(literal(index - size if p.chance(0.2) else index + 1).lua, index)


def range_entry(p: Port, size: int) -> Arg:
    first, step = p.randint(1, size), p.choice([1, 1, 2])
    last = p.randint(first, size)
    return Arg(f"{{{first}, {last}, step = {step}}}", slice(first - 1, last, step))


def mask_for(p: Port, x: Arg) -> Arg:
    if p.chance(0.4):
        bound = p.randint(-2, 5)
        return Arg(f"{x.lua}:gt({bound})", x.torch > bound)
    return literal(p.values(x.torch.shape[: p.randint(1, x.torch.ndim)], torch.bool))


def random_key(p: Port, x: Arg) -> Arg:
    shape, length = x.torch.shape, p.randint(1, 4)
    if p.chance(0.25) or x.torch.numel() == 0:
        return mask_for(p, x)
    if p.chance(0.3):
        return index_entry(p, shape[0], length) if p.chance(0.7) else position(p.randrange(shape[0]))
    entries: list[Arg] = []
    for size in shape[: p.randint(1, len(shape))]:
        kind = p.choice(["index", "index", "position", "range", "range", "all", "mask"])
        if kind == "mask" and size >= length:
            mask = torch.zeros(size, dtype=torch.bool)
            mask[p.sample(range(size), length)] = True
            entries.append(literal(mask))
        elif kind == "index":
            entries.append(index_entry(p, size, length))
        elif kind == "position":
            entries.append(position(p.randrange(-size, size)))
        else:
            entries.append(range_entry(p, size) if kind == "range" else Arg("{}", slice(None)))
    if len(shape) < 4 and p.chance(0.1):
        entries.insert(p.randint(0, len(entries)), Arg("wn.newaxis", None))
    return Arg(to_lua(entries), tuple(entry.torch for entry in entries))


def select(p: Port) -> None:
    """One element is a Lua value, and so is read at once."""
    x = p.pick()
    key = random_key(p, x)
    result = x.torch[key.torch]
    (p.name if result.ndim > 0 else p.read)(f"{x.lua}[{key.lua}]", result)
    if result.ndim > 0 and result._base is None:
        p.fresh.add(p.variables[-1].lua)


def strided_view(p: Port) -> None:
    x = p.pick()
    dim = p.randrange(x.torch.ndim)
    half = (x.torch.shape[dim] + 1) // 2
    views = {
        f"transpose(1, {dim + 1})": x.torch.transpose(0, dim),
        f"narrow({dim + 1}, 1, {half})": x.torch.narrow(dim, 0, half),
        f"flip({dim + 1})": x.torch.flip(dim),
    }
    if x.torch.is_contiguous() and x.lua in p.fresh:
        views |= {"reshape(-1)": x.torch.view(-1), "flatten()": x.torch.view(-1), "contiguous()": x.torch}
    if x.torch.ndim < 4:
        views[f"unsqueeze({dim + 1})"] = x.torch.unsqueeze(dim)
    if x.torch.ndim > 1:
        views["diagonal()"] = x.torch.diagonal()
    if half > 0:
        views[f"split({half}, {dim + 1})[1]"] = x.torch.split(half, dim)[0]
    call = p.choice(list(views))
    p.name(f"{x.lua}:{call}", views[call])


def source_for(p: Port, shape: torch.Size, may_be_number: bool = True) -> Arg:
    """As it was before the write: PyTorch promises nothing where source and target overlap."""
    fitting = [v for v in p.variables if v.torch.shape == shape[len(shape) - v.torch.ndim :]]
    if fitting and p.chance(0.7):
        source = p.choice(fitting)
        return Arg(source.lua, source.torch.clone())
    if may_be_number and (len(shape) == 0 or p.chance(0.6)):
        number = p.randint(10, 99)
        return Arg(str(number), number)
    return literal(p.values(shape, torch.int64, extremes=False))


def has_repeats(x: Tensor, key: Any) -> bool:
    chosen = torch.arange(x.numel()).view(x.shape)[key]
    return bool(chosen.unique().numel() < chosen.numel())


def assign(p: Port) -> None:
    x = p.pick()
    key = random_key(p, x)
    source = Arg("7", 7) if has_repeats(x.torch, key.torch) else source_for(p, x.torch[key.torch].shape)
    p.lines.append(f"{x.lua}[{key.lua}] = {source.lua}")
    x.torch[key.torch] = source.torch


def save_and_restore(p: Port) -> None:
    x = p.pick()
    key = random_key(p, x)
    if "gt(" in key.lua or x.torch[key.torch].ndim == 0:
        return
    saved = p.name(f"{x.lua}[{key.lua}]", x.torch[key.torch])
    if any(v.lua in key.lua for v in p.variables):
        return
    p.lines += [f"{x.lua}[{key.lua}] = 0", f"{x.lua}[{key.lua}] = {saved.lua}"]
    x.torch[key.torch] = 0
    x.torch[key.torch] = saved.torch.clone()


def write_in_place(p: Port) -> None:
    x = p.pick()
    shape = x.torch.shape
    source, mask = source_for(p, shape, may_be_number=False), literal(p.values(shape, torch.bool))
    writes: dict[str, Callable[[Tensor], Tensor]] = {
        "add_(1)": lambda t: t.add_(1),
        "neg_()": Tensor.neg_,
        "fill_(2)": lambda t: t.fill_(2),
        f"sub_({source.lua})": lambda t: t.sub_(source.torch),
        f"copy_({source.lua})": lambda t: t.copy_(source.torch),
        f"masked_fill_({mask.lua}, 3)": lambda t: t.masked_fill_(mask.torch, 3),
    }
    if shape[0] > 0:
        rows = literal(p.values([1, *shape[1:]], torch.int64, extremes=False))
        writes["index_fill_(1, {1}, 4)"] = lambda t: t.index_fill_(0, torch.tensor([0]), 4)
        writes[f"index_add_(1, {{1}}, {rows.lua})"] = lambda t: t.index_add_(0, torch.tensor([0]), rows.torch)
    call = p.choice(list(writes))
    p.lines.append(f"{x.lua}:{call}")
    writes[call](x.torch)


def read(p: Port) -> None:
    x = p.pick()
    lua, t = x.lua, x.torch
    results = {
        f"{lua}:sum()": t.sum(),
        f"{lua}:clone()": t.clone(),
        f"1 - {lua}": 1 - t,
        f"{lua}:cumsum(1)": t.cumsum(0),
        f"wn.stack({{{lua}}}):squeeze(1)": t.clone(),
        f"{lua}:masked_select({lua}:gt(0))": t.masked_select(t > 0),
    }
    if t.numel() > 0:
        results[f"{lua}:index_select(1, wn.tensor({{1}}))"] = t[:1].clone()
        results[f"{lua}:take(wn.tensor({{-1}}))"] = t.take(torch.tensor([-1]))
        results[f"{lua}:tolist(){'[1]' * t.ndim}"] = t.flatten()[0]
    call = p.choice(list(results))
    (p.name if results[call].ndim > 0 and p.chance(0.5) else p.read)(call, results[call])


STEPS = {
    new_tensor: 1,
    select: 10,
    strided_view: 3,
    assign: 5,
    save_and_restore: 1,
    write_in_place: 4,
    read: 4,
}


def make_program(seed: int, number: int) -> str:
    p = Port(f"porting {seed} {number}")
    new_tensor(p)
    for step in p.choices(list(STEPS), list(STEPS.values()), k=p.choice([4, 8, 12, 20, 60])):
        step(p)
    for variable in p.variables:
        if variable is p.variables[0] or p.chance(0.6):
            p.read(variable.lua, variable.torch)
    return "\n".join(p.lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interpreter", default="build/winnow")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=2000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    programs = [make_program(arguments.seed, number) for number in range(arguments.cases)]

    def failures(strict: bool) -> list[tuple[str, str]]:
        sources = [f"port({to_lua(strict)}, [==[\n{program}\n]==])" for program in programs]
        verdicts = run_cases(os.path.abspath(arguments.interpreter), arguments.device, sources)
        return [pair for pair in zip(programs, verdicts, strict=True) if pair[1] != "ok"]

    failed, control = failures(strict=True), failures(strict=False)
    for program, verdict in sorted(failed, key=lambda pair: len(pair[0]))[:5]:
        print(f"{program}\n-- {verdict}\n")
    print(f"porting: {len(programs) - len(failed)} passed, {len(failed)} failed")
    print(f"with strict mode off, {len(control)} of them go wrong")
    return 1 if failed or len(control) < LEAST_CONTROL_FAILURES * len(programs) else 0


if __name__ == "__main__":
    sys.exit(main())

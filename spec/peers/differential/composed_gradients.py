"""The gradients of layers and composed functions: their own cases again, with some operands as parameters."""

import re
from collections.abc import Sequence

import composing
import layers
import torch
from program import NoOracle, Oracle, Program, Variable, magnitude, to_lua
from torch import Tensor

FAMILIES = [
    *[layers.linear, layers.loss, layers.loss, layers.conv1d, layers.attention, layers.routed],
    *[composing.rearranging, composing.pad, composing.grids, composing.diff, composing.without_nan],
    *[
        composing.median,
        composing.quantile,
        composing.norm,
        composing.cdist,
        composing.einsum,
        composing.index_put,
    ],
]


class Differentiated(Program):
    """Its lines are the body of a function of `parameters`, whose result is weighted at random and summed."""

    def __init__(self, seed: str, has_ties: bool):
        super().__init__(seed)
        self.has_ties = has_ties
        self.parameters: list[tuple[str, Tensor]] = []
        self.gradients: tuple[Tensor, ...] = ()

    def values(self, shape: Sequence[int], dtype: torch.dtype, extremes: bool = True) -> Tensor:
        values = super().values(shape, dtype, extremes)
        if self.has_ties or not dtype.is_floating_point:
            return values
        return values + torch.tensor([self.random() for _ in range(values.numel())], dtype=dtype).view(
            list(shape)
        )

    def dense(self, values: Tensor) -> Variable:
        x = super().dense(values.detach())
        if values.dtype in (torch.float32, torch.float64) and self.chance(0.8):
            self.parameters.append((self.lines[-1].split(" = ", 1)[1], x.store.requires_grad_()))
            self.lines[-1] = f"local {x.lua} = parameters[{len(self.parameters)}]"
        return x

    def check(self, lua: str, oracle: Oracle, scale: float | None = None, is_tensor: bool = False) -> None:
        # A parameter may not be written, and the 0-norm is a count, which is not tracked.
        if re.search(r"_\(|:norm\(0[,)]", lua):
            raise NoOracle
        try:
            result = oracle()
            result = result[0] if isinstance(result, tuple) else result
            weights = self.values(result.shape, torch.int8, extremes=False).to(result.dtype) / 4
            stores = [store for _, store in self.parameters]
            self.gradients = torch.autograd.grad((result * weights).sum(), stores, materialize_grads=True)
        except (RuntimeError, IndexError, ValueError) as error:
            raise NoOracle from error
        if not all(x.isfinite().all() for x in (result, *self.gradients)):
            raise NoOracle
        self.lines.append(f"return (({lua}) * {super().dense(weights).lua}):sum()")


def gradient(p: Program) -> None:
    family = p.choice(FAMILIES)
    # Among ties, PyTorch's quantile picks any, and its cdist for an infinite p gives each the whole gradient.
    inner = Differentiated(str(p.random()), has_ties=family not in (composing.quantile, composing.cdist))
    family(inner)
    parameters = ", ".join(source for source, _ in inner.parameters)
    p.lines += [f"local gradients = wn.grad(function(parameters) -- {family.__name__}", *inner.lines]
    p.lines.append(f"end)({{{parameters}}})")
    for number, want in enumerate(inner.gradients, 1):
        p.expect(
            f"gradients[{number}]:reshape({to_lua(want.shape)})", want, 20 * magnitude(*inner.gradients) + 20
        )

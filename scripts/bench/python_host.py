"""Times the Python package beside RETURNN's masked_select, and beside the same products from Lua."""

from collections.abc import Callable
from functools import partial

import products
import torch
import winnow
from harness import Timer, Winnow, measure, report, show_time, table, take_rested_turns, timer
from returnn.torch.util import array_ as returnn
from torch import Tensor

Select = Callable[[Tensor, Tensor], Tensor]
Row = tuple[str, str, str, str, str]


def row(title: str, ours: Timer, peer_name: str, peer: Timer) -> Row:
    mine, theirs = take_rested_turns([partial(measure, each, batches=3) for each in (ours, peer)])
    return title, show_time(mine), peer_name, show_time(theirs), f"{theirs / mine:.2f}"


def selections(batch: int, time: int, width: int) -> list[Row]:
    x = torch.randn(batch, time, width)
    mask = torch.arange(time) < torch.randint(time // 5, time + 1, (batch, 1))
    leaf, cotangent = x.clone().requires_grad_(), torch.randn_like(x[mask])

    def forward(select: Select) -> Tensor:
        return select(x, mask)

    def with_backward(select: Select) -> Tensor:
        return torch.autograd.grad(select(leaf, mask), leaf, cotangent)[0]

    def between_others(select: Select) -> Tensor:
        return select(x * 2, mask).relu_()

    works = {"": forward, ", with backward": with_backward, ", between `x * 2` and `relu_`": between_others}
    rows = []
    for ending, work in works.items():
        torch.testing.assert_close(work(winnow.masked_select), work(returnn.masked_select), rtol=0, atol=0)
        ours, peer = (timer(partial(work, module.masked_select)) for module in (winnow, returnn))
        rows.append(row(f"`masked_select` of `{list(x.shape)}`{ending}", ours, "RETURNN", peer))
    return rows


def routed_products() -> list[Row]:
    lua, forward, backward = Winnow(), products.routed(), products.routed_gradient()
    inputs = forward.inputs
    for name, array in inputs.items():
        lua.give(name, array, offset=int(name in forward.positions))
    x, w, ids = map(torch.from_numpy, inputs.values())
    leaf = w.clone().requires_grad_()
    lua.run(backward.setup)

    def gradient() -> Tensor:
        return torch.autograd.grad(winnow.gather_mm(x, leaf, ids).square().sum(), leaf)[0]

    rows = []
    for title, work, code in (
        (
            "`gather_mm`, 4,096 rows and 16 matrices of 256²",
            partial(winnow.gather_mm, x, w, ids),
            forward.lua,
        ),
        ("the gradient for the matrices of its `square().sum()`", gradient, backward.lua),
    ):
        torch.testing.assert_close(work(), torch.from_numpy(lua.take(code)).squeeze(1), rtol=1e-3, atol=0.1)
        rows.append(row(title, timer(work), "Lua", lua.timer(f"local _ = {code}")))
    lua.close()
    return rows


def main() -> None:
    torch.manual_seed(0)
    rows = [*selections(32, 500, 512), *selections(8, 50, 80), *routed_products()]
    report("python", table(["Work", "From Python", "Beside", "Its time", "Speed-up"], rows))


if __name__ == "__main__":
    main()

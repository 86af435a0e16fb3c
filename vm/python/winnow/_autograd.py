"""A call of a Lua function as one node of PyTorch's graph. The Lua state keeps the tape, under a number."""

import itertools
import weakref
from typing import Any

import torch
from torch import Tensor

from . import _lua, _torch

_graph_numbers = itertools.count()


def _without_repeats(x: Tensor) -> Tensor:
    """The engine gives no gradient to a parameter in which two positions may share an element."""
    order = sorted(range(x.ndim), key=x.stride, reverse=True)
    return x if x.permute(order).is_contiguous() else x.contiguous()


class _Call:
    """The reply to one call. Its tape lasts until `free`, or as long as this does."""

    def __init__(self, state: _lua.State, request: dict[bytes, Any], tensors: list[Tensor]) -> None:
        self.state, self.request = state, request
        self.tracked = [i for i, x in enumerate(tensors) if x.requires_grad]
        self.graph = next(_graph_numbers)
        self.free = weakref.finalize(self, state.forget, self.graph)
        self.free.atexit = False  # type: ignore[misc]

    def forward(self, tensors: tuple[Tensor, ...]) -> list[Tensor]:
        lent = [_without_repeats(x) if i in self.tracked else x for i, x in enumerate(tensors)]
        request = {**self.request, b"parameters": [(i,) for i in self.tracked], b"graph": self.graph}
        self.reply, results = self.state.call("record", request, lent, _torch)
        return results

    def backward(self, gradients: tuple[Tensor | None, ...]) -> dict[int, Tensor]:
        cotangents = {number: gradients[i] for number, (i,) in enumerate(self.reply["outputs"], 1)}
        found = self.state.run("pull_back", [self.graph, cotangents], _torch)
        return dict(zip(self.tracked, found, strict=True))


class LuaFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        # The tape reads the inputs' own memory, so PyTorch must refuse backward if they change.
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.call = call
        return tuple(call.forward(tensors))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("a winnow.function has no second derivative, so create_graph must be False")
        count = len(ctx.saved_tensors)
        found = ctx.call.backward(gradients)
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.call.free()
        return (None, *[found.get(i) for i in range(count)])


def _is_traced() -> bool:
    """By make_fx, or by torch.jit.trace in the versions that have it."""
    by_proxies = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
    return by_proxies or (hasattr(torch.jit, "is_tracing") and torch.jit.is_tracing())


def _draw_seed(generator: torch.Generator) -> int:
    return int(torch.randint(1 << 62, (), generator=generator, device="cpu"))


def call(state: _lua.State, request: dict[bytes, Any], tensors: list[Tensor]) -> tuple[Any, list[Tensor]]:
    """The reply, and the tensors in it."""
    _torch.refuse_tangents("function", *tensors)
    if _is_traced():
        raise RuntimeError("a winnow.function cannot be traced: its result would be taken for a constant")
    # Checkpointing repeats PyTorch's random numbers, and so ours. Only a call that uses some moves them on.
    with state.lock:
        request[b"seed"] = _draw_seed(torch.default_generator.clone_state())
        if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
            recorded = _Call(state, request, tensors)
            results = list(LuaFunction.apply(recorded, *tensors))
            reply = recorded.reply
        else:
            reply, results = state.call("call", request, tensors, _torch)
        if reply["used_seed"]:
            _draw_seed(torch.default_generator)
    return reply, results

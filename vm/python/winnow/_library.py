"""Defines the operators of torch.ops.winnow, through which autograd and torch.compile see the engine."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._torch import refuse_tangents

# custom_op and register_autograd each cost more than a small selection does, and drop tangents in silence.
_LIBRARY = torch.library.Library("winnow", "DEF")
_BACKENDS = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)

Callback = Callable[..., Any]


def _untraced(function: Callback) -> Callback:
    """After a graph break the compiler tries each Python function that runs, even inside an operator.
    torch.compiler.disable would stop that too, but imports the compiler and costs microseconds a call."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def _below_autograd(operator: Any, kernel: Callback) -> Callback:
    def run(keys: Any, inputs: tuple[Any, ...]) -> Any:
        remaining = keys & torch._C._after_autograd_keyset
        # With no mode, subclass or transform left to see the call, the dispatcher would only pick the kernel.
        if remaining.highestPriorityTypeId() in _BACKENDS:
            return kernel(*inputs)
        with torch._C._AutoDispatchBelowAutograd():
            return operator.redispatch(remaining, *inputs)

    return run


def _node(name: str, below: Callback, backward: Callback, tensor_count: int, reads_first: bool) -> Callback:
    """The `apply` of an autograd.Function that takes an operator's inputs, and then its dispatch keys."""

    def forward(ctx: Any, *inputs: Any) -> Any:
        ctx.save_for_backward(inputs[0] if reads_first else None, *inputs[1:tensor_count])
        ctx.others = inputs[tensor_count:-1]
        return below(inputs[-1], inputs[:-1])

    def pull_back(ctx: Any, gradient: Tensor, *_others: Any) -> tuple[Tensor | None, ...]:
        needs = ctx.needs_input_grad
        gradients = backward(gradient, needs, *ctx.saved_tensors, *ctx.others)
        return (*gradients, *[None] * (len(needs) - len(gradients)))

    members = {"forward": staticmethod(forward), "backward": staticmethod(_untraced(pull_back))}
    node: Any = type(f"winnow_{name}_", (torch.autograd.Function,), members)
    return node.apply


def define(
    schema: str, kernel: Callback, fake: Callback, backward: Callback | None = None, reads_first: bool = True
) -> Any:
    """`fake` gives empty results of the right shapes.

    `backward` takes the first result's gradient, a flag for each input that needs one, and the inputs, of
    which the tensors come first. It gives the gradients of as many as have one. The first input is None
    unless `reads_first`, and so is neither kept alive nor guarded against writes.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, _untraced(kernel), "CompositeExplicitAutograd")
    operator = getattr(torch.ops.winnow, name).default
    torch.library.register_fake(operator, fake, lib=_LIBRARY)
    if backward is not None:
        tensor_count = schema.partition("->")[0].count("Tensor ")
        below = _below_autograd(operator, kernel)
        recorded = _node(name, below, backward, tensor_count, reads_first)

        def autograd_kernel(keys: Any, *inputs: Any) -> Any:
            refuse_tangents(name, *inputs[:tensor_count])
            if torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs):
                return recorded(*inputs, keys)
            return below(keys, inputs)

        _LIBRARY.impl(name, _untraced(autograd_kernel), "Autograd", with_keyset=True)
    return operator

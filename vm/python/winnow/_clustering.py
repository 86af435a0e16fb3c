"""winnow.cluster. Every codebook is made before any weight is replaced, so a failure changes nothing."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from . import _lua, _torch
from ._weights import Weight, weights_of

# As in scripts/cluster.lua: smaller matrices save next to nothing.
_FEWEST_ELEMENTS = 1024


def _is_wanted(weight: Weight) -> bool:
    x = weight.value
    if not (isinstance(x, Tensor) and weight.is_only_of(nn.Linear, nn.Embedding) and x.is_floating_point()):
        return False
    if nn.parameter.is_lazy(x) or x.is_meta:
        raise ValueError(f"cluster: {weight.names[0]} has no values yet")
    if x.ndim != 2 or x.numel() < _FEWEST_ELEMENTS:
        return False
    if not x.isfinite().all():
        raise ValueError(f"cluster: {weight.names[0]} holds NaN or an infinity")
    return True


def _feed(module: nn.Module, calibration: Iterable[Any]) -> None:
    modes = [(layer, layer.training) for layer in module.modules()]
    is_empty = True
    try:
        module.eval()
        for inputs in calibration:
            is_empty = False
            if isinstance(inputs, Mapping):
                module(**inputs)
            else:
                module(*inputs if isinstance(inputs, (tuple, list)) else (inputs,))
    finally:
        for layer, was_training in modes:
            layer.training = was_training
    if is_empty:
        raise ValueError("cluster: calibration is empty")


def _hessians(module: nn.Module, weights: list[Weight], calibration: Iterable[Any]) -> dict[str, Tensor]:
    """X'X of the inputs of each weight that only Linear layers use, if they ran."""
    sums: dict[str, Tensor] = {}

    def observer(name: str, width: int) -> Any:
        def observe(_layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            x = args[0] if args else next(iter(kwargs.values()))
            rows = (torch.cat(x.unbind()) if x.is_nested else x).reshape(-1, width).float()
            with torch.autocast(rows.device.type, enabled=False):
                sums[name] = rows.T @ rows + sums.get(name, 0)

        return observe

    hooks = [
        layer.register_forward_pre_hook(observer(weight.names[0], weight.value.shape[1]), with_kwargs=True)
        for weight in weights
        if weight.is_only_of(nn.Linear)
        for layer, _ in weight.places
    ]
    try:
        _feed(module, calibration)
    finally:
        for hook in hooks:
            hook.remove()
    for name, hessian in sums.items():
        if not hessian.isfinite().all():
            raise ValueError(f"cluster: the inputs of {name} are not finite during calibration")
    return {name: hessian for name, hessian in sums.items() if hessian.any()}


@torch.no_grad()
def cluster(module: nn.Module, bits: int | None, calibration: Iterable[Any] | None) -> None:
    if bits is not None and (type(bits) is not int or bits not in (*range(1, 9), 16)):
        raise ValueError(f"cluster: bits must be 1 to 8, 16 or None, not {bits!r}")
    if isinstance(calibration, (Tensor, Mapping)):
        raise TypeError("cluster: calibration must be an iterable of inputs; put a single one in a list")
    weights = sorted(filter(_is_wanted, weights_of("cluster", module)), key=lambda weight: weight.names[0])
    hessians = {} if calibration is None else _hessians(module, weights, calibration)
    state = _lua.State("models.lua")
    matrices = [{"name": weight.names[0], "x": weight.value.cpu()} for weight in weights]
    plans = state.run("plan", {"matrices": matrices, "bits": bits}, _torch)
    clustered = []
    for weight, matrix, plan in zip(weights, matrices, plans, strict=True):
        if plan:
            hessian = hessians.pop(weight.names[0], None)
            request = {
                **matrix,
                **plan,
                "hessian": None if hessian is None else ((hessian + hessian.T) / 2).cpu(),
            }
            clustered.append((weight, weight.codebook_of(state.run("cluster", request, _torch))))
    for weight, codebook in clustered:
        weight.replace(codebook)

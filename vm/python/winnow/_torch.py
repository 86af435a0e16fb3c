"""Lending PyTorch's tensors to the engine, and taking its results as tensors. Nothing here has a gradient."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _arrays, _core, _threads

if torch.__version__ < "2.9.0a0":
    raise ImportError(f"winnow needs PyTorch 2.9 or later, for versioned DLPack, not {torch.__version__}")


def lend(tensor: Tensor) -> object:
    """Unlike `__dlpack__`, this takes a tensor that needs a gradient, and orders no streams."""
    return torch._C._to_dlpack_versioned(tensor.resolve_neg())


take = torch._C._from_dlpack


def stream_for(tensors: Sequence[Tensor]) -> int | None:
    for tensor in tensors:
        if tensor.is_cuda:
            return int(torch.cuda.current_stream(tensor.device).cuda_stream)
    return None


def run(name: str, tensors: Sequence[Tensor], *integers: int | None) -> list[Any]:
    try:
        results = _core.run(name, tuple(map(lend, tensors)), integers, _threads.count(), stream_for(tensors))
    except ValueError:
        _arrays.check_dtypes(name, tensors)
        raise
    return list(map(take, results))


def refuse_tangents(label: str, *tensors: Tensor) -> None:
    if torch.autograd.forward_ad._current_level < 0:
        return
    for tensor in tensors:
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError(f"{label}: has no forward-mode derivative; use backward or vjp")


def autocast(*tensors: Tensor) -> list[Tensor]:
    """The factors of a product, as autocast would give them to torch.mm."""
    device = tensors[0].device.type
    if device == "meta" or not torch.is_autocast_enabled(device):
        return list(tensors)
    dtype = torch.get_autocast_dtype(device)
    return [x.to(dtype) if x.is_floating_point() and x.dtype != torch.float64 else x for x in tensors]

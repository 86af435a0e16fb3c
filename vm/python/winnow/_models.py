"""Clustered PyTorch modules. PyTorch is imported only when one of these is called."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import torch

Module = TypeVar("Module", bound="torch.nn.Module")


def cluster(module: Module, *, bits: int | None = None, calibration: Iterable[Any] | None = None) -> Module:
    """Replaces the weights of the module's `Linear` and `Embedding` layers with packed codebooks, in place.

    Each `layer.weight` becomes a submodule with the parameter `centroids` and the method `dense()`, so make
    the optimiser afterwards. Tied weights stay tied. A matrix stays dense if it has fewer than 1,024 elements
    or would not shrink.

    Args:
        bits: for each weight, 1 to 8 or 16. By default they are chosen as `cluster.lua` does, 5 to 6.5 on
            average.
        calibration: inputs of the module. A tuple or a list is its arguments, and a dict its keywords. The
            error of each `Linear` layer's outputs on them is minimised, instead of that of its weights.

    Returns:
        The module.
    """
    from . import _clustering

    _clustering.cluster(module, bits, calibration)
    return module


def save(module: torch.nn.Module, path: str | os.PathLike[str]) -> None:
    """Writes the module's parameters and buffers to a `.safetensors` file that `wn.load` reads.

    Codebooks stay packed, and tied weights are written once, under their first name.
    """
    from . import _files

    _files.save(module, path)


def load(module: Module, path: str | os.PathLike[str], *, strict: bool = True) -> Module:
    """Fills the module from a `.safetensors` file, such as one of `save`, `wn.save` or `cluster.lua`.

    The codebooks of `Linear` and `Embedding` layers stay packed, as after `cluster`; others are expanded.
    Each weight keeps its dtype and device, but one on the meta device goes to the CPU. If the file does not
    fit the module, nothing changes.

    Args:
        strict: whether a name that only the file or only the module has is an error.

    Returns:
        The module.
    """
    from . import _files

    _files.load(module, path, strict)
    return module

"""winnow's selections, routed products, Lua functions and clustered weights, for PyTorch and NumPy.

Positions start at 0. A PyTorch tensor gives a PyTorch tensor, with gradients, and a NumPy array a NumPy
array. Inputs are shared and never written, and a result shares memory with nothing.
"""

from . import _core
from ._function import Function, Integers, function, integers, positions
from ._functions import (
    gather_mm,
    masked_select,
    masked_select_bound,
    nonzero,
    sequence_mask,
    sequence_mask_time_major,
)
from ._models import cluster, load, save

__all__ = [
    "Function",
    "Integers",
    "cluster",
    "empty_cache",
    "function",
    "gather_mm",
    "integers",
    "load",
    "masked_select",
    "masked_select_bound",
    "nonzero",
    "positions",
    "save",
    "sequence_mask",
    "sequence_mask_time_major",
]

__version__: str = _core.VERSION


def empty_cache() -> None:
    """Gives back the freed memory that winnow keeps for reuse, on the CPU and on CUDA."""
    _core.empty_cache()

"""The fixed functions. Each checks its arguments, and runs as a PyTorch operator or on NumPy's arrays."""

from __future__ import annotations

import operator
import sys
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar

from . import _arrays, _numpy

if TYPE_CHECKING:
    import numpy.typing
    import torch

Array = TypeVar("Array", "torch.Tensor", "numpy.typing.NDArray[Any]")

# So that a saved program which holds the operators can be loaded before any call.
if hasattr(sys.modules.get("torch"), "library") and hasattr(sys.modules["torch._C"], "_to_dlpack_versioned"):
    from . import _operators  # noqa: F401


def _size(label: str, name: str, value: Any) -> Any:
    if value is None:
        return None
    if not isinstance(value, int):
        if not hasattr(value, "__index__"):
            raise TypeError(f"{label}: {name} must be an integer, not {type(value).__name__}")
        value = operator.index(value)
    return value


def _selection_mask(mask: Any) -> Any:
    return mask if mask.dtype == bool or str(mask.dtype) == "torch.bool" else mask != 0


def masked_select(input: Array, mask: Array, *, mask_len: SupportsIndex | None = None) -> Array:
    """The rows of `input` at which `mask` is true, in order: `input[mask]`.

    Args:
        input: `[*mask.shape, *rest]`.
        mask: covers the leading dimensions exactly; it does not broadcast.
        mask_len: the number of true positions, which is checked. With it CUDA does not wait, and
            torch.compile knows the result's shape.

    Returns:
        `[count, *rest]`.
    """
    count = _size("masked_select", "mask_len", mask_len)
    if not _arrays.are_torch("masked_select", input, mask):
        return _numpy.run("masked_select", (input, _selection_mask(mask)), count)[0]
    from . import _operators

    return _operators.masked_select(input, _selection_mask(mask), count)


def masked_select_bound(
    input: Array, mask: Array, *, bound: SupportsIndex | None = None
) -> tuple[Array, Array]:
    """As `masked_select`, but the result's shape does not depend on the mask's values, so CUDA never waits.

    Args:
        bound: the result's length; by default the mask's size. Selected rows beyond it are dropped.

    Returns:
        `[bound, *rest]`, with zeros after the selected rows; and the number of true positions, as an int64
        with no dimensions, which may exceed `bound`.
    """
    is_torch = _arrays.are_torch("masked_select_bound", input, mask)
    bound = _size("masked_select_bound", "bound", bound)
    if not is_torch:
        size: Any = mask.size if bound is None else bound
        rows, count = _numpy.run("masked_select_bound", (input, _selection_mask(mask)), size)
        return rows, count
    from . import _operators

    return _operators.masked_select_bound(
        input, _selection_mask(mask), mask.numel() if bound is None else bound
    )


def nonzero(mask: Array, *, out_len: SupportsIndex) -> Array:
    """The positions, from 0, at which the vector `mask` is true, as int64.

    Args:
        out_len: their number, which is checked.
    """
    is_torch = _arrays.are_torch("nonzero", mask)
    if mask.ndim != 1:
        raise ValueError(f"nonzero: mask must be a vector, not {_arrays.describe(mask)}")
    if out_len is None:
        raise TypeError("nonzero: out_len must be an integer, not None")
    length = _size("nonzero", "out_len", out_len)
    if not is_torch:
        return _numpy.run("nonzero", (mask,), length)[0]
    from . import _operators

    return _operators.nonzero(mask, length)


def _sequence_mask(label: str, lengths: Any, maxlen: Any, time_major: bool) -> Any:
    maxlen = _size(label, "maxlen", maxlen)
    if not _arrays.are_torch(label, lengths):
        return _numpy.run("sequence_mask", (lengths,), maxlen, time_major)[0]
    from . import _operators

    return _operators.sequence_mask(lengths, maxlen, time_major)


def sequence_mask(lengths: Array, *, maxlen: SupportsIndex | None = None) -> Array:
    """A bool `[*lengths.shape, maxlen]` that is true at the first `lengths[i]` positions of row i.

    Args:
        lengths: integers, none of them negative.
        maxlen: by default the longest length. With it CUDA does not wait.
    """
    return _sequence_mask("sequence_mask", lengths, maxlen, False)


def sequence_mask_time_major(lengths: Array, *, maxlen: SupportsIndex | None = None) -> Array:
    """As `sequence_mask`, but `[maxlen, *lengths.shape]`."""
    return _sequence_mask("sequence_mask_time_major", lengths, maxlen, True)


def _check_factors(x: Any, weights: Any, index: Any) -> None:
    fits = x.ndim == 2 and weights.ndim == 3 and index.ndim == 1
    if not (fits and x.shape[0] == index.shape[0] and x.shape[1] == weights.shape[1]):
        raise ValueError(
            "gather_mm: x, weights and index must be [n, inputs], [count, inputs, outputs] and [n], "
            f"not {list(x.shape)}, {list(weights.shape)} and {list(index.shape)}"
        )
    if x.dtype != weights.dtype:
        dtypes = f"{_arrays.dtype_name(x)} and {_arrays.dtype_name(weights)}"
        raise TypeError(f"gather_mm: x and weights must have one dtype, not {dtypes}")
    if not _arrays.is_integer(index):
        raise TypeError(f"gather_mm: index must hold integers, not {_arrays.dtype_name(index)}")


def gather_mm(x: Array, weights: Array, index: Array) -> Array:
    """Row n of the result is `x[n] @ weights[index[n]]`. Rows with equal indices make one matrix product.

    Args:
        x: `[n, inputs]`.
        weights: `[count, inputs, outputs]`, of x's dtype. Under autocast both are cast, as for `torch.mm`.
        index: `[n]` integers, in any order. Negative ones count from the end.
    """
    if _arrays.are_torch("gather_mm", x, weights, index):
        from . import _operators, _torch

        rows, matrices = _torch.autocast(x, weights)
        _check_factors(rows, matrices, index)
        return _operators.gather_mm(rows, matrices, index)
    _check_factors(x, weights, index)
    try:
        return _numpy.run("gather_mm", (x, weights, index))[0]
    except IndexError:
        _arrays.check_index("gather_mm", index, len(weights), from_end=True)
        raise

"""Every way in which winnow differs from PyTorch on purpose. The oracle departs from PyTorch only here.

Besides the functions below, two conventions shape the whole test:

- Positions and dimensions start at 1, and a result with no dimensions is a Lua value.
- An index may be a Lua list, be of any integer dtype and count from the end, in every function.
- An assignment casts its source, whatever the key.
- Indexing gives a live view. So the oracle indexes a tensor of addresses, and reads or writes through that.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


class Refused(RuntimeError):
    """PyTorch would go on, but winnow promises an error."""


def positions(index: Tensor) -> Tensor:
    """Positions in results start at 1."""
    return index + 1


def range_slice(first: int, last: int, step: int, size: int) -> slice:
    """A range includes both ends, clips as string.sub does, and may step backwards."""
    first, last = (end + size + 1 if end < 0 else end for end in (first, last))
    if step > 0:
        return slice(max(first, 1) - 1, max(last, 0), step)
    if first < 1:
        return slice(0, 0)
    return slice(first - 1, last - 2 if last > 1 else None, step)


def check_index(is_in_range: bool) -> None:
    """Every index is checked. PyTorch skips that if the result is empty, and wraps in take_along_dim."""
    if not is_in_range:
        raise Refused("index out of range")


def check_writable(addresses: Tensor, is_codebook: bool) -> None:
    """A view in which two positions share an element is read-only, and so is every view of a codebook."""
    if is_codebook or len(np.unique(addresses.numpy())) < addresses.numel():
        raise Refused("read-only view")


def last_wins(addresses: Tensor) -> Tensor:
    """The writes that stay: among repeated positions the last, where PyTorch promises nothing."""
    latest = {address: at for at, address in enumerate(addresses.flatten().tolist())}
    return torch.tensor(list(latest.values()), dtype=torch.int64)


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Float to integer saturates, NaN giving 0, where PyTorch promises nothing."""
    if not x.is_floating_point() or dtype.is_floating_point or dtype == torch.bool:
        return x.to(dtype)
    limits = torch.iinfo(dtype)
    values = [0 if v != v else int(min(max(v, limits.min), limits.max)) for v in x.flatten().tolist()]
    return torch.tensor(values, dtype=dtype).view(x.shape)


def check_fits(number: object, dtype: torch.dtype) -> None:
    """A Lua integer that is to be stored must fit the dtype. PyTorch agrees, but wraps -1 into uint8."""
    if dtype == torch.uint8 and isinstance(number, int) and number < 0:
        raise Refused("a negative number does not fit uint8")


def comparable(x: Tensor | float, other: Tensor | float) -> Tensor | float:
    """Integers compare exactly: uint8 44 is not 300."""
    if any(v.is_floating_point() if isinstance(v, Tensor) else isinstance(v, float) for v in (x, other)):
        return x
    return x.long() if isinstance(x, Tensor) else x


def whole_divisor(x: Tensor, divisor: object) -> Tensor:
    """A Lua divisor is not wrapped: uint8 by a negative number gives int64. PyTorch takes -1 for 255."""
    return x.long() if x.dtype == torch.uint8 and isinstance(divisor, int) and divisor < 0 else x


def truth(result: Tensor, keepdim: bool) -> Tensor:
    """As a Lua value, any and all are booleans even of uint8, since 0 is true in Lua."""
    return result if result.ndim > 0 or keepdim else result.bool()


def without_trap(divide: Callable[..., Tensor], x: Tensor, divisor: Tensor | float) -> Tensor:
    """The lowest integer over -1 wraps, where PyTorch may stop the process."""
    dtype = torch.result_type(x, divisor)
    if dtype not in (torch.int32, torch.int64):
        return divide(x, divisor)
    wide = torch.as_tensor(divisor).to(dtype)
    return divide(x.to(dtype), torch.where((x == torch.iinfo(dtype).min) & (wide == -1), 1, wide))


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    """A selecting mask equals the leading dimensions, as in x[mask]; it never broadcasts."""
    if mask.shape != x.shape[: mask.ndim]:
        raise Refused("the mask does not match the leading dimensions")
    return x[mask]


def filling_mask(x: Tensor, mask: Tensor) -> Tensor:
    """The mask of masked_fill and masked_softmax has the input's rank, and never enlarges the input."""
    if mask.ndim != x.ndim:
        raise Refused("the mask has another rank")
    return mask.expand(x.shape)


def nonzero(x: Tensor) -> tuple[Tensor, ...]:
    """nonzero gives one vector for each dimension, as NumPy does."""
    return tuple(positions(vector) for vector in x.nonzero(as_tuple=True))


def first_in_order(x: Tensor, k: int, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    """sort, topk and kthvalue are stable, where PyTorch may pick any of several equal values."""
    values, index = x.sort(dim=dim, descending=descending, stable=True)
    if x.ndim > 0:
        values, index = values.narrow(dim, 0, k), index.narrow(dim, 0, k)
    return values, positions(index)


def bincount(x: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    """Value k is counted at position k, so values start at 1."""
    return torch.bincount(x.long() - 1, weights, minlength)


def empty_segments_are_zero(reduced: Tensor, lengths: Tensor) -> Tensor:
    """An empty run of segment_reduce gives 0, not NaN or an infinity."""
    return reduced.index_fill(0, (lengths == 0).nonzero().flatten(), 0)


def arange(first: int, last: int, step: int) -> Tensor:
    """arange includes its end, and is empty if it steps away from it, as Lua's `for` is."""
    return torch.tensor(range(first, last + (1 if step > 0 else -1), step), dtype=torch.int64)


def check_labels(labels: Tensor, shape: list[int]) -> None:
    """Labels have exactly the shape of the batch. PyTorch also takes a vector of one for no batch."""
    if list(labels.shape) != shape:
        raise Refused("the labels have another shape")


def mean_of_nothing_is_zero(loss: Tensor) -> Tensor:
    """The mean loss of finite scores is 0, not NaN, if no label counts."""
    return loss.nan_to_num(0)

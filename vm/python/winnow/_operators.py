"""The fixed functions as PyTorch operators. Each backward is made of these too, and so has a gradient."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _arrays
from ._library import define
from ._torch import run

Gradients = tuple[Tensor | None, ...]


def _size_or_unknown(size: int | None) -> Any:
    return torch.library.get_ctx().new_dynamic_size() if size is None else size


def assert_on_device(holds: Tensor, message: str) -> None:
    """On CUDA the engine reports a bad value only at its next wait, which may never come."""
    torch._assert_async(holds.all(), "winnow." + message)


def _select(x: Tensor, mask: Tensor, mask_len: int | None) -> Tensor:
    rows = run("masked_select", (x, mask), mask_len)[0]
    if mask_len is not None and mask.is_cuda:
        assert_on_device(mask.count_nonzero() == mask_len, "masked_select: mask_len is not the mask's count")
    return rows


def _empty_rows(x: Tensor, mask: Tensor, count: int | None) -> Tensor:
    return x.new_empty((_size_or_unknown(count), *x.shape[mask.ndim :]))


masked_select = define(
    "masked_select(Tensor input, Tensor mask, SymInt? mask_len) -> Tensor",
    _select,
    _empty_rows,
    lambda gradient, needs, x, mask, mask_len: (masked_unselect(gradient, mask),),
    reads_first=False,
)


def _bound_backward(gradient: Tensor, needs: Sequence[bool], x: None, mask: Tensor, bound: int) -> Gradients:
    is_kept = mask & (mask.flatten().cumsum(0) <= bound).view(mask.shape)
    return (masked_unselect(gradient, is_kept),)


masked_select_bound = define(
    "masked_select_bound(Tensor input, Tensor mask, SymInt bound) -> (Tensor, Tensor)",
    lambda x, mask, bound: tuple(run("masked_select_bound", (x, mask), bound)),
    lambda x, mask, bound: (_empty_rows(x, mask, bound), x.new_empty((), dtype=torch.int64)),
    _bound_backward,
    reads_first=False,
)

# Zeros, with the first rows at the mask's true positions.
masked_unselect: Any = define(
    "masked_unselect(Tensor rows, Tensor mask) -> Tensor",
    lambda rows, mask: run("masked_unselect", (rows, mask))[0],
    lambda rows, mask: rows.new_empty((*mask.shape, *rows.shape[1:])),
    lambda gradient, needs, rows, mask: (masked_select_bound(gradient, mask, rows.shape[0])[0],),
)


def _nonzero(mask: Tensor, out_len: int) -> Tensor:
    found = run("nonzero", (mask,), out_len)[0]
    if mask.is_cuda:
        assert_on_device(mask.count_nonzero() == out_len, "nonzero: out_len is not the mask's count")
    return found


nonzero = define(
    "nonzero(Tensor mask, SymInt out_len) -> Tensor",
    _nonzero,
    lambda mask, out_len: mask.new_empty((out_len,), dtype=torch.int64),
)


def _sequence_mask(lengths: Tensor, maxlen: int | None, time_major: bool) -> Tensor:
    mask = run("sequence_mask", (lengths,), maxlen, time_major)[0]
    if lengths.is_cuda:
        assert_on_device(lengths >= 0, "sequence_mask: a length is negative")
    return mask


def _empty_mask(lengths: Tensor, maxlen: int | None, time_major: bool) -> Tensor:
    time = _size_or_unknown(maxlen)
    return lengths.new_empty(
        (time, *lengths.shape) if time_major else (*lengths.shape, time), dtype=torch.bool
    )


sequence_mask = define(
    "sequence_mask(Tensor lengths, SymInt? maxlen, bool time_major) -> Tensor", _sequence_mask, _empty_mask
)


def _gather_mm(x: Tensor, weights: Tensor, index: Tensor) -> Tensor:
    count = len(weights)
    try:
        product = run("gather_mm", (x, weights, index))[0]
    except IndexError:
        _arrays.check_index("gather_mm", index, count, from_end=True)
        raise
    if index.is_cuda:
        assert_on_device(
            (index.long() >= -count) & (index.long() < count), "gather_mm: an index is out of range"
        )
    return product


gather_mm: Any = define(
    "gather_mm(Tensor x, Tensor weights, Tensor index) -> Tensor",
    _gather_mm,
    lambda x, weights, index: x.new_empty((x.shape[0], weights.shape[2])),
    lambda gradient, needs, x, weights, index: (
        gather_mm(gradient, weights.mT, index) if needs[0] else None,
        gather_mm_weights(x, gradient, index, weights.shape[0]) if needs[1] else None,
    ),
)

# Matrix e of the result sums the outer products of the rows of a and b whose index is e.
gather_mm_weights: Any = define(
    "gather_mm_weights(Tensor a, Tensor b, Tensor index, SymInt count) -> Tensor",
    lambda a, b, index, count: run("gather_mm_weights", (a, b, index), count)[0],
    lambda a, b, index, count: a.new_empty((count, a.shape[1], b.shape[1])),
    lambda gradient, needs, a, b, index, count: (
        gather_mm(b, gradient.mT, index) if needs[0] else None,
        gather_mm(a, gradient, index) if needs[1] else None,
    ),
)

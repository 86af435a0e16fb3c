"""The five selections, against RETURNN's."""

import numpy as np
import pytest
import torch
import winnow
from returnn.torch.util import array_ as returnn
from torch.testing import assert_close

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def same(got, wanted):
    assert_close(got, wanted, rtol=0, atol=0)


def pick(choices):
    return choices[torch.randint(len(choices), ())]


def in_some_layout(x):
    backwards = list(reversed(range(x.ndim)))
    layouts = [x, x.permute(backwards).contiguous().permute(backwards), torch.stack([x, x], -1)[..., 1]]
    return pick([*layouts, x[:1].expand(x.shape)])


def random_case(device):
    shape = [pick([0, 1, 2, 3, 3, 7, 7, 40]) for _ in range(pick([1, 2, 3]))] + pick([[], [5]])
    x = (torch.rand(shape) * 100).to(device, pick(DTYPES))
    mask = torch.rand(shape[: pick(range(1, len(shape) + 1))]) < pick([0, 0.1, 0.5, 0.5, 1])
    return in_some_layout(x).requires_grad_(x.is_floating_point()), in_some_layout(mask.to(device))


def same_with_gradient(got, wanted, x):
    same(got, wanted)
    if x.requires_grad:
        cotangent = in_some_layout(torch.randn_like(wanted))
        same(torch.autograd.grad(got, x, cotangent), torch.autograd.grad(wanted, x, cotangent))


def test_masked_select_equals_returnns(device):
    for _ in range(300):
        x, mask = random_case(device)
        mask_len = pick([None, int(mask.sum()), mask.sum()])
        before = x.clone()
        got = winnow.masked_select(x, mask, mask_len=mask_len)
        same_with_gradient(got, returnn.masked_select(x, mask, mask_len=mask_len), x)
        same(x, before)


def test_masked_select_bound_equals_returnns(device):
    for _ in range(300):
        x, mask = random_case(device)
        bound = pick([None, 1, int(mask.sum()) // 2 + 1, int(mask.sum()) + 1, mask.numel() + 3])
        got, count = winnow.masked_select_bound(x, mask, bound=bound)
        same(count, mask.sum())
        if mask.numel() > 0:
            same_with_gradient(got, returnn.masked_select_bound(x, mask, bound=bound)[0], x)
        else:  # RETURNN fails on these.
            same(got, x.new_zeros(bound or 0, *x.shape[mask.ndim :]))


def test_a_bound_of_zero_has_a_gradient_of_zeros(device):
    x = torch.ones(3, 2, device=device, requires_grad=True)
    winnow.masked_select_bound(x, x[:, 0] > 0, bound=0)[0].sum().backward()
    same(x.grad, torch.zeros_like(x))


def test_nonzero_equals_returnns(device):
    for _ in range(100):
        mask = in_some_layout(torch.rand(pick([0, 1, 9, 200, 5000]), device=device) < pick([0, 0.3, 1]))
        out_len = pick([mask.sum(), int(mask.sum())])
        same(winnow.nonzero(mask, out_len=out_len), returnn.nonzero(mask, out_len=out_len))


@pytest.mark.parametrize("name", ["sequence_mask", "sequence_mask_time_major"])
def test_sequence_masks_equal_returnns(name, device):
    for _ in range(100):
        lengths = torch.randint(40, pick([(), (1,), (9,), (3, 5)])).to(device, pick(DTYPES[5:]))
        maxlen = pick([None, 0, 17, 50, lengths.max()])
        same(getattr(winnow, name)(lengths, maxlen=maxlen), getattr(returnn, name)(lengths, maxlen=maxlen))


def test_a_large_selection_is_the_same_on_any_number_of_threads():
    x, mask, before = torch.randn(16, 300, 128), torch.rand(16, 300) < 0.6, torch.get_num_threads()
    try:
        for threads in (1, 3, 2):
            torch.set_num_threads(threads)
            same(winnow.masked_select(x, mask), x[mask])
    finally:
        torch.set_num_threads(before)


def test_numpy_arrays_give_numpy_arrays():
    x = np.arange(24.0).reshape(2, 4, 3)[:, ::-1]
    x.flags.writeable = False
    mask = winnow.sequence_mask(np.array([3, 1]), maxlen=4)
    assert mask.tolist() == [[True, True, True, False], [True, False, False, False]]
    np.testing.assert_array_equal(winnow.sequence_mask_time_major(np.array([3, 1])), mask.T[:3], strict=True)
    np.testing.assert_array_equal(winnow.masked_select(x, mask), x[mask], strict=True)
    np.testing.assert_array_equal(winnow.nonzero(mask.ravel(), out_len=4), np.flatnonzero(mask), strict=True)
    rows, count = winnow.masked_select_bound(x, mask)
    np.testing.assert_array_equal(rows, np.concatenate([x[mask], np.zeros((4, 3))]), strict=True)
    assert (count.shape, count) == ((), 4) and rows.flags.writeable


def test_a_mask_of_numbers_selects_where_it_is_not_zero(device):
    x, mask = torch.arange(4.0, device=device), torch.tensor([0, 2, 0, 1], device=device)
    same(winnow.masked_select(x, mask), returnn.masked_select(x, mask))


def test_a_result_is_its_own_even_if_all_is_selected(device):
    x = torch.ones(4, 3, device=device)
    winnow.masked_select(x, x[:, 0] > 0).zero_()
    assert x.all()


def test_backward_needs_the_mask_unchanged_but_not_the_input(device):
    leaf, mask = (
        torch.ones(3, device=device, requires_grad=True),
        torch.tensor([True, False, True]).to(device),
    )
    x = leaf * 2
    y = winnow.masked_select(x, mask)
    x.zero_()
    y.sum().backward(retain_graph=True)
    assert leaf.grad.tolist() == [2, 0, 2]
    mask.fill_(True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_lazily_negated_tensor_is_read_negated():
    x = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert x.is_neg() and winnow.masked_select(x, torch.tensor([False, True])).tolist() == [-4]


X, MASK = torch.ones(2, 3), torch.tensor([True, False])


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: winnow.masked_select(X.T, MASK), IndexError, r"masked_select: mask \[2\] does not match"),
        (lambda: winnow.masked_select(X, MASK, mask_len=2), ValueError, "mask_len is 2, but .* is 1"),
        (lambda: winnow.masked_select(X, MASK, mask_len=1.0), TypeError, "mask_len must be an integer"),
        (lambda: winnow.masked_select(X, MASK.numpy()), TypeError, "not Tensor and ndarray"),
        (lambda: winnow.masked_select([1, 2], [True, False]), TypeError, "not list and list"),
        (lambda: winnow.masked_select(X.cfloat(), MASK), TypeError, "not complex64"),
        (lambda: winnow.masked_select(np.ones(2, ">f4"), MASK.numpy()), TypeError, "not >f4"),
        (lambda: winnow.masked_select(np.ma.ones(2), MASK.numpy()), TypeError, "MaskedArray"),
        (lambda: winnow.masked_select_bound(X, MASK, bound=-1), ValueError, "bound is -1"),
        (lambda: winnow.masked_select_bound(X, MASK, bound=1 << 45), MemoryError, "out of memory"),
        (lambda: winnow.nonzero(X > 0, out_len=6), ValueError, r"a vector, not bool \[2, 3\]"),
        (lambda: winnow.nonzero(MASK, out_len=2), ValueError, "out_len is 2, but .* is 1"),
        (lambda: winnow.nonzero(MASK, out_len=None), TypeError, "out_len must be an integer"),
        (lambda: winnow.sequence_mask(torch.tensor([2, -1])), ValueError, "length -1 is negative"),
        (lambda: winnow.sequence_mask(X), ValueError, "float32"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()

"""gather_mm, and what PyTorch asks of every operator."""

import numpy as np
import pytest
import torch
import winnow
from torch.testing import assert_close


def routed(device, tokens=7, experts=3, inputs=4, outputs=5, dtype=torch.float64):
    x = torch.randn(tokens, inputs, dtype=dtype, device=device, requires_grad=True)
    w = torch.randn(experts, outputs, inputs, dtype=dtype, device=device).mT.requires_grad_()
    return x, w, torch.randint(-experts, experts, (tokens,), device=device)


def gathered(x, w, index):
    return x[:, None].bmm(w[index])[:, 0]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    "sizes", [(7, 3, 4, 5), (600, 4, 48, 40), (1, 1, 1, 1), (0, 2, 3, 4), (3, 2, 0, 4), (3, 2, 4, 0)]
)
def test_gather_mm_equals_a_gather_and_a_product(sizes, dtype, device):
    x, w, index = routed(device, *sizes, dtype=dtype)
    got, wanted = winnow.gather_mm(x, w, index.int()), gathered(x.double(), w.double(), index).to(dtype)
    cotangent, loose = torch.randn_like(got), {"rtol": 1e-4, "atol": 1e-4} if dtype == torch.float32 else {}
    assert_close(got, wanted, **loose)
    assert_close(
        torch.autograd.grad(got, (x, w), cotangent), torch.autograd.grad(wanted, (x, w), cotangent), **loose
    )


def test_gather_mm_of_numpy_arrays_takes_the_highest_narrow_index():
    x, w, index = np.ones((2, 3)), np.arange(256 * 6.0).reshape(256, 3, 2), np.array([255, 0], np.uint8)
    np.testing.assert_array_equal(winnow.gather_mm(x, w, index), w[index].sum(1), strict=True)


@pytest.mark.parametrize("convert", [torch.as_tensor, np.asarray])
@pytest.mark.parametrize("bad", [3, -4, 2**63 - 1])
def test_a_bad_index_is_named_as_it_was_given(bad, convert):
    with pytest.raises(
        IndexError, match=f"^gather_mm: index {bad} is out of range for dimension 0 of size 3$"
    ):
        winnow.gather_mm(convert(np.ones((2, 4))), convert(np.ones((3, 4, 5))), convert([0, bad]))


def test_gather_mm_refuses_what_does_not_fit():
    x, w, index = routed("cpu")
    with pytest.raises(ValueError, match=r"not \[7, 4\], \[3, 4, 5\] and \[1\]"):
        winnow.gather_mm(x, w, index[:1])
    with pytest.raises(TypeError, match="not float32 and float64"):
        winnow.gather_mm(x.float(), w, index)
    with pytest.raises(TypeError, match="index must hold integers, not bool"):
        winnow.gather_mm(x, w, index > 0)


def test_autocast_casts_a_product_and_leaves_a_selection(device):
    x, w, index = routed(device, dtype=torch.float32)
    with torch.autocast(device, torch.bfloat16):
        got, wanted = winnow.gather_mm(x, w, index), gathered(x, w, index)
        assert winnow.masked_select(x, index > 0).dtype == torch.float32
    assert_close(got, wanted)
    assert_close(*(torch.autograd.grad(y.sum(), (x, w)) for y in (got, wanted)), rtol=0.02, atol=0.02)


def test_first_and_second_derivatives_equal_finite_differences(device):
    x, w, index = routed(device)
    mask = torch.arange(7, device=device) % 3 != 1
    for call, inputs in [
        (lambda x: winnow.masked_select(x, mask), x),
        (lambda x: winnow.masked_select_bound(x, mask)[0], x),
        (lambda x: winnow.masked_select_bound(x, mask, bound=2)[0], x),
        (lambda x, w: winnow.gather_mm(x, w, index), (x, w)),
    ]:
        assert torch.autograd.gradcheck(call, inputs, nondet_tol=1e-12)
        assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True, nondet_tol=1e-12)


def test_forward_mode_is_refused_rather_than_zero():
    x, w, index = routed("cpu")
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: winnow.gather_mm(x, w, index), (x,), (x,))
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: winnow.masked_select(x, index > 0), (x,), (x,))


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("masked_select", lambda x, w, index, mask: (x, mask, None)),
        ("masked_select", lambda x, w, index, mask: (x, mask, 4)),
        ("masked_select_bound", lambda x, w, index, mask: (x, mask, 3)),
        ("nonzero", lambda x, w, index, mask: (mask, 4)),
        ("sequence_mask", lambda x, w, index, mask: (index.abs(), None, False)),
        ("sequence_mask", lambda x, w, index, mask: (index.abs(), 5, True)),
        ("gather_mm", lambda x, w, index, mask: (x, w, index)),
    ],
)
def test_opcheck(name, arguments, device):
    mask = torch.arange(7, device=device) % 2 == 0
    winnow.nonzero(mask, out_len=4)
    torch.library.opcheck(getattr(torch.ops.winnow, name).default, arguments(*routed(device), mask))


def step(x, w, lengths, total, functions):
    mask = functions.sequence_mask(lengths, maxlen=x.shape[1])
    rows = functions.masked_select(x, mask, mask_len=total)
    index = functions.nonzero(mask.flatten(), out_len=total) % len(w)
    padded, count = functions.masked_select_bound(
        x.transpose(0, 1), functions.sequence_mask_time_major(lengths, maxlen=x.shape[1])
    )
    return functions.gather_mm(rows, w, index).square().sum() + padded.sum() / count


def test_compile_makes_one_graph_for_all_sizes(device):
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    w = torch.randn(3, 4, 5, device=device, requires_grad=True)
    for lengths, stance in (([6, 2], "default"), ([1, 9, 3, 0, 2, 4, 4], "fail_on_recompile")):
        x = torch.randn(len(lengths), max(lengths), 4, device=device, requires_grad=True)
        arguments = (x, w, torch.tensor(lengths, device=device), sum(lengths), winnow)
        with torch.compiler.set_stance(stance):
            got = compiled(*arguments)
        wanted = step(*arguments)
        assert_close((got, torch.autograd.grad(got, (x, w))), (wanted, torch.autograd.grad(wanted, (x, w))))


@pytest.mark.filterwarnings("error:.*Dynamo does not know")
def test_compile_takes_unknown_sizes_and_lua_functions(device):
    squares = winnow.function("return function(x) return x:square() end")
    x = torch.randn(9, device=device, requires_grad=True)
    got = torch.compile(lambda x: squares(winnow.masked_select(x * 2, x > 0)).sum(), backend="aot_eager")(x)
    assert_close(torch.autograd.grad(got, x)[0], 8 * x.relu())


def test_inductor_calls_the_operators(device):
    x, w, index = routed(device, dtype=torch.float32)
    compiled = torch.compile(lambda x, w, index: winnow.gather_mm(x, w, index), fullgraph=True)
    got, wanted, cotangent = compiled(x, w, index), gathered(x, w, index), torch.randn(7, 5, device=device)
    assert_close(got, wanted)
    assert_close(torch.autograd.grad(got, (x, w), cotangent), torch.autograd.grad(wanted, (x, w), cotangent))

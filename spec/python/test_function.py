"""winnow.function."""

import copy
import pickle
import weakref

import numpy as np
import pytest
import torch
import winnow
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def lua(parameters, body):
    return winnow.function(f"return function({parameters}) {body} end")


identity = lua("...", "return ...")


@pytest.mark.parametrize(
    "value",
    [None, True, -(2**63), 0.5, 2.0, "ü\0\udcff", [], [1, ["a"]], {"a": {"b": [1]}, 0: False}, {2: 1}],
)
def test_values_come_back_as_they_went(value):
    assert repr(
        sorted(identity(value).items(), key=str) if isinstance(value, dict) else identity(value)
    ) == repr(sorted(value.items(), key=str) if isinstance(value, dict) else value)


def test_results_keywords_and_numbers():
    assert identity() is None
    assert identity(None, (1, 2), np.float32(1.5), None) == (None, [1, 2], 1.5, None)
    assert identity(1, self=2) == (1, {"self": 2})
    assert lua("x", "return x:sum(), x.shape, x:lazy():sum()")(np.ones((2, 3))) == (6, [2, 3], 6)
    assert type(lua("", "return wn.ones(2)")()) is np.ndarray


def test_positions_are_shifted_and_integers_are_not(device):
    x, rows = torch.arange(300.0, device=device), torch.tensor([0, 255, -1, -300], device=device)
    take = lua("x, index", "return x[index]")
    assert_close(take(x, winnow.positions(rows)), x[rows])
    assert take(x, winnow.positions(rows[:2].byte())).tolist() == [0, 255]
    assert_close(identity(winnow.integers(rows.int())), rows.int())
    assert lua("x", "return x:argsort()")(x[:2]).tolist() == [1, 2]
    with pytest.raises(TypeError, match=r"int64 \[4\].*winnow.positions"):
        take(x, {"inner": [rows]})


@pytest.mark.parametrize(
    "result", ["x", "x:t()", "x[x:gt(0)]", "x:lazy() + 0", "x:flip(1)", "kept", "kept:t()"]
)
@pytest.mark.parametrize("size", [2, 600])
def test_a_result_shares_nothing(result, size, device):
    source = f"local kept return function(x) kept = kept or x:clone() return {result} end"
    function, x = winnow.function(source), torch.ones(size, size, device=device)
    function(x).zero_()
    assert x.all() and function(x).all()


def test_two_results_share_nothing():
    whole, row = lua("", "local y = wn.ones(600, 600) return y, y[1]")()
    whole[:] = 0
    assert row.all()


def test_inputs_are_not_copied_and_are_given_back():
    huge = np.broadcast_to(np.float32(3), (1 << 40,))
    assert lua("x", "return x[-1]")(huge) == 3
    for size in (10, 1 << 20):
        x = np.ones(size)
        alive = weakref.ref(x)
        identity(x)
        del x
        assert alive() is None


@pytest.mark.parametrize("write", ["x[1] = 5", "x:t():zero_()", "x[x:gt(0)]:add_(1)", "x:detach():zero_()"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_inputs_are_read_only(write, requires_grad):
    x = torch.ones(2, 2, requires_grad=requires_grad)
    with pytest.raises(ValueError, match="<lua>:1: .*clone"):
        lua("x", write)(x)
    assert (x == 1).all()


def test_gradients_flow_from_every_result_to_every_argument(device):
    function = lua(
        "p, rows, scale",
        """local y = p.table[rows]:lazy() * p.scales[1]
           return {y, sum = y:sum() * scale}, #y, p.table:t(), rows, p.scales[2]:exp()""",
    )
    rows = torch.tensor([2, 0, 2], device=device)

    def call(table, a, b):
        named, count, transposed, shifted, exp = function(
            {"table": table, "scales": [a, b]}, winnow.positions(rows), 3
        )
        assert count == 3 and shifted.tolist() == [3, 1, 3]
        return named[1], named["sum"], transposed, exp

    shapes = [(4, 2), (2,), (1,)]
    table, a, b = (
        torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in shapes
    )
    assert_close(call(table, a, b), (table[rows] * a, (table[rows] * a).sum() * 3, table.T, b.exp()))
    assert torch.autograd.gradcheck(call, (table, a, b), nondet_tol=1e-12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[:1].expand(3, 4),
        lambda x: x.unfold(1, 2, 1),
        lambda x: x[:0],
        lambda x: x[1, 1],
    ],
)
def test_gradients_reach_any_layout_given_twice(view, dtype, device):
    x = torch.arange(12, dtype=dtype, device=device).view(3, 4).requires_grad_()
    y = view(x)
    got = lua("a, b, c", "return (a * b * c):sum()")(y, y, y.detach())
    assert_close(torch.autograd.grad(got, x), torch.autograd.grad((view(x) * view(x) * y.detach()).sum(), x))


def test_a_call_that_needs_gradients_may_give_none():
    x = torch.tensor([2.0, 1.0], requires_grad=True)
    assert lua("x", "return x:sum():item()")(x) == 3
    assert not lua("x", "return x:argsort()")(x).requires_grad
    twice = lua("x", "local y = x * 2 return y, y")(x)
    assert torch.autograd.grad(sum(twice).sum(), x)[0].tolist() == [4, 4]


@pytest.mark.parametrize("size", [3, 1 << 19])
def test_writing_a_result_does_not_change_its_gradient(size):
    x = torch.zeros(size, requires_grad=True)
    lua("x", "return x:exp()")(x).mul_(3).sum().backward()
    assert (x.grad == 3).all()


def test_a_later_call_does_not_change_an_earlier_gradient():
    function = winnow.function("local scale = wn.zeros(1) return function(x) return x * scale:add_(1) end")
    x = torch.ones(2, requires_grad=True)
    first, second = function(x), function(x)
    assert [torch.autograd.grad(y.sum(), x)[0].tolist() for y in (first, second)] == [[1, 1], [2, 2]]


def test_backward_is_refused_where_it_would_be_wrong():
    product, x, constant = lua("a, b", "return a * b"), torch.ones(2, requires_grad=True), torch.ones(2)
    y = product(x, constant)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(y.sum(), x, create_graph=True)
    constant.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(product, (x, x), (x, x))


def test_a_graph_lasts_until_its_last_backward_or_its_result_goes():
    function = lua("x", "if not x then return wn.memory().live end return x:exp():sum()")
    x = torch.zeros(1 << 20, requires_grad=True)
    y = function(x)
    y.backward(retain_graph=True)
    assert function() >= 4 << 20
    y.backward()
    assert (x.grad == 2).all()
    x.grad = None
    assert function() < 1 << 20
    with pytest.raises(RuntimeError, match="a second time"):
        y.backward()
    function(x)
    assert function() < 1 << 20


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(use_reentrant):
    x = torch.randn(5, requires_grad=True)
    checkpoint(lambda x: lua("x", "return x:sin()")(x * 2), x, use_reentrant=use_reentrant).sum().backward()
    assert_close(x.grad, 2 * (2 * x).cos())


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("noise", ["wn.rand(50)", "math.random()"])
def test_checkpointing_repeats_random_numbers(noise, use_reentrant):
    x, noisy = torch.ones(50, requires_grad=True), lua("x", f"return x * {noise}")
    y = checkpoint(lambda x: noisy(noisy(x) * 2).sqrt(), x, use_reentrant=use_reentrant)
    y.sum().backward()
    assert_close(x.grad, y.detach() / 2)


def test_random_numbers_follow_pytorchs_seed_and_only_they_move_it():
    x, noisy, runs = torch.zeros(9), lua("x", "return x + wn.rand(9)"), []
    for _ in range(2):
        torch.manual_seed(5)
        runs.append([noisy(x), noisy(x)])
    assert_close(*runs)
    assert not torch.equal(*runs[0])
    before = torch.get_rng_state()
    identity(x)
    assert torch.equal(torch.get_rng_state(), before)


def test_an_unused_result_adds_nothing_to_the_gradient():
    x = torch.zeros(3, requires_grad=True)
    _, used, _ = lua("x", "return x:sqrt(), x * 3, x:log()")(x)
    used.sum().backward()
    assert x.grad.tolist() == [3, 3, 3]


def test_a_copy_starts_again_from_the_source():
    counter = winnow.function("local n = 0 return function() n = n + 1 return n end")
    assert [counter(), counter(), pickle.loads(pickle.dumps(counter))(), copy.deepcopy(counter)()] == [
        1,
        2,
        1,
        1,
    ]


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: winnow.function("\nreturn function("), SyntaxError, "<lua>:2:"),
        (lambda: winnow.function("return 1"), TypeError, "must return a function, not number"),
        (lambda: winnow.function(print), TypeError, "must be a str"),
        (lambda: lua("", "\n\nerror('mine')")(), RuntimeError, "^<lua>:3: mine$"),
        (lambda: lua("", "pcall(wn.ones, -1) error('mine')")(), RuntimeError, "mine"),
        (lambda: lua("", "error({})")(), RuntimeError, "raised a table"),
        (lambda: lua("", "\nreturn wn.ones(2) + wn.ones(3)")(), ValueError, "^<lua>:2: "),
        (lambda: lua("", "return wn.load('/nowhere/x.npy')")(), OSError, "nowhere"),
        (lambda: lua("", "return wn.ones(1 << 46)")(), MemoryError, "<lua>:1: "),
        (
            lambda: lua("x, i", "return x[i]")(np.ones(5), winnow.positions(np.array([5]))),
            IndexError,
            r"<lua>:1: .*from 0, that is index 5 of dimension 0",
        ),
        (lambda: lua("", "return wn.ones(2), print")(), TypeError, "not a function"),
        (lambda: lua("", "return {[{}] = 1}")(), TypeError, "keys must be"),
        (lambda: lua("", "local t = {} t[1] = t return t")(), ValueError, "holds itself"),
        (lambda: lua("", "return wn.ones(2):to('bfloat16')")(), TypeError, "NumPy cannot hold"),
        (lambda: identity(holding_itself()), ValueError, "holds itself"),
        (lambda: identity([1, None, 3]), TypeError, "cannot hold None"),
        (lambda: identity({(1, 2): 3}), TypeError, "as its keys"),
        (lambda: identity(2**63), OverflowError, "64-bit"),
        (lambda: identity(object()), TypeError, "not object"),
        (lambda: identity(np.ones(1), torch.ones(1)), TypeError, "all of one kind"),
        (lambda: identity(np.ones(1, np.uint32)), TypeError, "not uint32"),
        (lambda: identity(torch.ones([1] * 17)), ValueError, "17 dimensions"),
        (lambda: make_fx(lambda x: identity(x))(torch.ones(2)), RuntimeError, "cannot be traced"),
        (lambda: winnow.positions(torch.ones(2)), TypeError, r"not float32 \[2\]"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert identity(1) == 1

"""Uses an installed package where there is no PyTorch. With --wheel, it must load no library of the system's
but the C runtime's."""

import importlib.util
import re
import sys
from pathlib import Path

import numpy as np
import numpy.testing


def libraries():
    return set(re.findall(r"/\S+\.so\S*", Path("/proc/self/maps").read_text()))


random = np.random.default_rng(0)
before = libraries()
assert importlib.util.find_spec("torch") is None
import winnow  # noqa: E402

assert (
    Path(winnow.__file__).is_relative_to(sys.prefix) and Path(winnow.__file__).with_name("py.typed").exists()
)
x = random.random((200, 200))
np.testing.assert_array_equal(winnow.masked_select(x, x > 0.5), x[x > 0.5])
np.testing.assert_allclose(winnow.gather_mm(x, x[None], np.zeros(200, int)), x @ x)
np.testing.assert_allclose(
    winnow.function("return function(x) return x:exp():matmul(x) end")(x), np.exp(x) @ x
)
# Only this needs LAPACK.
exact = winnow.function("return function(x) return wn.cluster(x, 2, {hessian = wn.eye(200)}) end")(x.round())
np.testing.assert_allclose(exact, x.round(), atol=1e-5)

loaded = libraries() - before
assert any("winnow/libopenblas" in path for path in loaded), loaded
if "--wheel" in sys.argv:
    runtime = r"/lib(c|m|dl|rt|z|pthread|gcc_s)\.so|/lib-dynload/"
    foreign = {path for path in loaded if not path.startswith(sys.prefix) and not re.search(runtime, path)}
    assert not foreign, foreign

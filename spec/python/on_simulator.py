"""Runs the extension's operations on CUDA capsules and a stream of their own, as PyTorch would.

PyTorch cannot run on the simulator, so Lua moves the arrays. Marks on standard error divide its trace.
"""

import ctypes
import os

import numpy as np
from winnow import _core, _numpy

NON_BLOCKING = 1
stream = ctypes.c_void_p()
assert ctypes.CDLL("libcudart.so.13").cudaStreamCreateWithFlags(ctypes.byref(stream), NON_BLOCKING) == 0
state = _core.open_lua("return {move = function(request) return request[1]:to(request[2]) end}")


def move(capsule, device):
    return _core.call_lua(state, "move", [(0,), device], [capsule], None, stream.value)[1][0]


def on_cuda(name, arrays, *integers, marked=False):
    capsules = tuple(move(_numpy.lend(array), b"cuda") for array in arrays)
    os.write(2, b"BEGIN\n" * marked)
    result = _core.run(name, capsules, integers, None, stream.value)[0]
    os.write(2, b"END\n" * marked)
    return _numpy.take(move(result, b"cpu"))


random = np.random.default_rng(0)
x, w, mask, index = (
    random.random((4, 6)),
    random.random((3, 6, 5)),
    np.array([1, 0, 1, 1], bool),
    np.array([2, 0, -1, 1]),
)
on_cuda("masked_select", (x, mask), 3)  # The first checked call sets the context up.
for mask_len in (3, None):
    np.testing.assert_array_equal(on_cuda("masked_select", (x, mask), mask_len, marked=True), x[mask])

codes = np.concatenate([random.integers(256, size=15), np.zeros(_core.CODES_MARGIN)]).astype(np.uint8)
codebook, layout = (random.random((3, 16)), codes), (5, 6, 2)
for name, arrays, integers in [
    ("masked_select_bound", (x, mask), [2]),
    ("masked_unselect", (x, mask), []),
    ("nonzero", (mask,), [3]),
    ("sequence_mask", (abs(index),), [3, True]),
    ("gather_mm", (x, w, index), []),
    ("gather_mm_weights", (x, x, index), [3]),
    ("codebook_mm", (*codebook, x), [*layout, True]),
    ("codebook_mm_centroids", (*codebook, x[:, :5], x), layout),
    ("codebook_rows", (*codebook, abs(index)), layout),
    ("codebook_rows_centroids", (*codebook, abs(index), x), layout),
]:
    np.testing.assert_allclose(
        on_cuda(name, arrays, *integers), _numpy.run(name, arrays, *integers)[0], err_msg=name
    )

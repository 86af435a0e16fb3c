"""Products with a packed matrix, and lookups in one, as PyTorch operators.

Each takes the matrix as its centroids, its codes and a `layout` of rows, columns and rows to a codebook.
Each backward is made of these too, so it can be differentiated.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from . import _arrays
from ._library import define
from ._operators import Gradients, assert_on_device
from ._torch import run

Layout = Sequence[int]


def _product_backward(
    gradient: Tensor,
    needs: Sequence[bool],
    centroids: Tensor,
    codes: Tensor,
    x: Tensor,
    layout: Layout,
    transposed: bool,
) -> Gradients:
    a, b = (gradient, x) if transposed else (x, gradient)
    return (
        product_centroids(centroids.detach(), codes, a, b, layout) if needs[0] else None,
        None,
        product(centroids, codes, gradient, layout, not transposed) if needs[2] else None,
    )


# The matrix x times the packed one, or its transpose.
product = define(
    "codebook_mm(Tensor centroids, Tensor codes, Tensor x, int[] layout, bool transposed) -> Tensor",
    lambda centroids, codes, x, layout, transposed: run(
        "codebook_mm", (centroids, codes, x), *layout, transposed
    )[0],
    lambda centroids, codes, x, layout, transposed: x.new_empty((x.shape[0], layout[0 if transposed else 1])),
    _product_backward,
)

# Sums the elements of a' b by code. `like` gives only the shape and dtype of the centroids.
product_centroids = define(
    "codebook_mm_centroids(Tensor like, Tensor codes, Tensor a, Tensor b, int[] layout) -> Tensor",
    lambda like, codes, a, b, layout: run("codebook_mm_centroids", (like, codes, a, b), *layout)[0],
    lambda like, codes, a, b, layout: like.new_empty(like.shape),
    lambda gradient, needs, like, codes, a, b, layout: (
        None,
        None,
        product(gradient, codes, b, layout, True) if needs[2] else None,
        product(gradient, codes, a, layout, False) if needs[3] else None,
    ),
    reads_first=False,
)


def _rows(centroids: Tensor, codes: Tensor, ids: Tensor, layout: Layout) -> Tensor:
    try:
        found = run("codebook_rows", (centroids, codes, ids), *layout)[0]
    except IndexError:
        _arrays.check_index("embedding", ids, layout[0], from_end=False)
        raise
    if ids.is_cuda:
        assert_on_device((ids >= 0) & (ids < layout[0]), "embedding: an index is out of range")
    return found


# The rows at a vector of ids.
rows = define(
    "codebook_rows(Tensor centroids, Tensor codes, Tensor ids, int[] layout) -> Tensor",
    _rows,
    lambda centroids, codes, ids, layout: centroids.new_empty((ids.shape[0], layout[1])),
    lambda gradient, needs, centroids, codes, ids, layout: (
        rows_centroids(centroids.detach(), codes, ids, gradient, layout),
    ),
)

# Sums the elements of `values` by the codes of those rows.
rows_centroids: Any = define(
    "codebook_rows_centroids(Tensor like, Tensor codes, Tensor ids, Tensor values, int[] layout) -> Tensor",
    lambda like, codes, ids, values, layout: run(
        "codebook_rows_centroids", (like, codes, ids, values), *layout
    )[0],
    lambda like, codes, ids, values, layout: like.new_empty(like.shape),
    lambda gradient, needs, like, codes, ids, values, layout: (
        None,
        None,
        None,
        rows(gradient, codes, ids, layout),
    ),
    reads_first=False,
)

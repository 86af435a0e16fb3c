"""A packed matrix that stands where a layer's `weight` stood. Its state is plain tensors, so that pickle,
state_dict, `to` and DistributedDataParallel need to know nothing of it."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import _arrays, _torch
from . import _codebook_operators as operators


class Codebook(nn.Module):
    """A matrix of packed codes into trainable centroids, made by `winnow.cluster` and `winnow.load`.

    `F.linear`, `F.embedding` and `torch.addmm` read it packed. Other functions of torch get `dense()`.

    Attributes:
        centroids: the parameter, `[k]` or `[groups, k]`.
        codes: a buffer of bytes, in a private format.
    """

    codes: Tensor

    def __init__(self, centroids: nn.Parameter, codes: Tensor, layout: list[int]) -> None:
        super().__init__()
        self.centroids = centroids
        self.register_buffer("codes", codes)
        self._layout = layout

    @property
    def shape(self) -> torch.Size:
        return torch.Size(self._layout[:2])

    @property
    def ndim(self) -> int:
        return 2

    @property
    def dtype(self) -> torch.dtype:
        return self.centroids.dtype

    @property
    def device(self) -> torch.device:
        return self.centroids.device

    @property
    def requires_grad(self) -> bool:
        return self.centroids.requires_grad

    @requires_grad.setter
    def requires_grad(self, is_wanted: bool) -> None:
        self.centroids.requires_grad = is_wanted

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "data":
            raise TypeError("data: a clustered weight cannot be written; change its centroids")
        super().__setattr__(name, value)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def dense(self) -> Tensor:
        """The whole matrix, as a new tensor whose gradient flows to the centroids."""
        return _embedding(torch.arange(self._layout[0], device=self.device), self)

    def extra_repr(self) -> str:
        rows, columns, group = self._layout
        return f"[{rows}, {columns}], bits={self.centroids.shape[-1].bit_length() - 1}, group={group or None}"

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self._layout, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        if state.tolist() != self._layout:
            raise RuntimeError(
                f"a codebook's rows, columns and group are {self._layout}, but {state.tolist()} in the "
                "state_dict; winnow.load takes a file of any layout"
            )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        codes = state_dict.get(f"{prefix}codes", self.codes)
        if codes.dtype != torch.uint8:
            raise TypeError(
                f"{prefix}codes must be uint8, not {_arrays.dtype_name(codes)}: they are packed bits, "
                "so average or convert only the centroids"
            )
        super()._load_from_state_dict(state_dict, prefix, *rest)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.linear and len(args) >= 2 and isinstance(args[0], Tensor):
            if isinstance(args[1], Codebook):
                return _linear(*args, **kwargs)
        elif func is F.embedding and isinstance(args[1], Codebook):
            return _embedding(*args, **kwargs)
        elif func is torch.addmm and len(args) == 3 and isinstance(args[2], Codebook) and not kwargs:
            return _linear(args[1], args[2], args[0], transposed=False)
        name = getattr(func, "__name__", "")
        writes_first = (
            name.endswith("_") and not name.endswith("__") and not (args and isinstance(args[0], Tensor))
        )
        if writes_first or kwargs.get("inplace") or isinstance(kwargs.get("out"), Codebook):
            raise TypeError(f"{name}: a clustered weight cannot be written; change its centroids")
        return func(*_expanded(args), **{key: _expanded(value) for key, value in kwargs.items()})


def _expanded(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)([_expanded(item) for item in value])
    return value.dense() if isinstance(value, Codebook) else value


def _linear(x: Tensor, weight: Codebook, bias: Tensor | None = None, *, transposed: bool = True) -> Tensor:
    x, centroids = _torch.autocast(x, weight.centroids)
    outputs, inputs = weight._layout[:2] if transposed else weight._layout[1::-1]
    if x.ndim == 0 or x.shape[-1] != inputs or x.dtype != centroids.dtype:
        wanted = f"{_arrays.dtype_name(centroids)} [..., {inputs}]"
        raise RuntimeError(f"linear: the input must be {wanted}, not {_arrays.describe(x)}")
    y = operators.product(centroids, weight.codes, x.reshape(-1, inputs), weight._layout, transposed)
    return (y if bias is None else y + bias.to(y.dtype)).view(*x.shape[:-1], outputs)


def _embedding(
    ids: Tensor,
    weight: Codebook,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    if max_norm is not None or scale_grad_by_freq or sparse:
        raise ValueError(
            "embedding: a clustered weight takes none of max_norm, scale_grad_by_freq and sparse"
        )
    if ids.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"embedding: the indices must be int32 or int64, not {_arrays.dtype_name(ids)}")
    flat = ids.reshape(-1)
    found = operators.rows(weight.centroids, weight.codes, flat, weight._layout)
    if padding_idx is not None and found.requires_grad:
        found = torch.where((flat == padding_idx % weight._layout[0])[:, None], found.detach(), found)
    return found.view(*ids.shape, weight._layout[1])

"""What NumPy's arrays and PyTorch's tensors have in common. Nothing here imports PyTorch."""

import sys
from typing import Any

import numpy as np

_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
_DTYPES = ("bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64")


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return is_torch(value) or isinstance(value, np.ndarray)


def are_torch(label: str, *arrays: object) -> bool:
    """True if all are PyTorch's, and false if all are NumPy's."""
    torch = sys.modules.get("torch")
    kind = torch.Tensor if torch is not None and isinstance(arrays[0], torch.Tensor) else np.ndarray
    for array in arrays:
        if not isinstance(array, kind):
            given = " and ".join([type(each).__name__ for each in arrays])
            raise TypeError(f"{label}: takes PyTorch tensors or NumPy arrays, all of one kind, not {given}")
    return kind is not np.ndarray


def dtype_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def describe(array: Any) -> str:
    return f"{dtype_name(array)} {list(array.shape)}"


def is_integer(array: Any) -> bool:
    return dtype_name(array) in _INTEGERS


def check_dtypes(label: str, arrays: Any) -> None:
    for array in arrays:
        if dtype_name(array) not in _DTYPES:
            raise TypeError(f"{label}: takes {', '.join(_DTYPES)}, not {dtype_name(array)}") from None


def check_index(label: str, index: Any, size: int, *, from_end: bool) -> None:
    """For use once the engine has refused the index, since its own message counts from 1."""
    for value in (int(index.max()), int(index.min())):
        if not (-size if from_end else 0) <= value < size:
            raise IndexError(
                f"{label}: index {value} is out of range for dimension 0 of size {size}"
            ) from None

"""Lending NumPy's arrays to the engine, and taking its results as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _arrays, _core, _threads

_CPU = (1, 0)


class _Result:
    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def __dlpack__(self, **_options: object) -> object:
        return self.capsule


def lend(array: Any) -> object:
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError("winnow would ignore a MaskedArray's mask; pass its filled() or its data")
    return array.__dlpack__(max_version=(1, 0))


def take(capsule: object) -> Any:
    try:
        return np.from_dlpack(_Result(capsule))
    except (RuntimeError, BufferError) as error:
        raise TypeError(
            "NumPy cannot hold a result that is bfloat16 or on CUDA; convert it with to()"
        ) from error


def stream_for(arrays: Sequence[Any]) -> None:
    return None


def run(name: str, arrays: Sequence[Any], *integers: int | None) -> list[Any]:
    try:
        results = _core.run(name, tuple(map(lend, arrays)), integers, _threads.count(), None)
    except (ValueError, BufferError):
        _arrays.check_dtypes(name, arrays)
        raise
    return list(map(take, results))

"""A Lua state that runs one of the package's Lua files, and the form in which values reach it."""

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from . import _arrays, _core, _threads

_MOST_DEPTH = 100
_BAD_INDEX = re.compile(r"index (-?[1-9]\d*) is out of range for (?:dimension (\d+))?")


def encode(value: Any, place: Callable[[Any], Any], depth: int = 0) -> Any:
    """The value as values.h takes it. `place` gives a tensor's stand-in, and refuses anything else."""
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError(f"{value} does not fit Lua's 64-bit integers")
    if value is None or isinstance(value, (int, float, bytes)):
        return value
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if depth > _MOST_DEPTH:
        raise ValueError(f"an argument holds itself, or is over {_MOST_DEPTH} levels deep")
    if isinstance(value, (list, tuple)):
        if any(item is None for item in value):
            raise TypeError("a list for Lua cannot hold None, which would end it")
        return [encode(item, place, depth + 1) for item in value]
    if isinstance(value, Mapping):
        if not all(isinstance(key, (str, int, np.integer)) for key in value):
            raise TypeError(f"a dict for Lua must have strings or integers as its keys, not {list(value)}")
        return {encode(key, place): encode(item, place, depth + 1) for key, item in value.items()}
    return place(value)


def decode(value: Any, tensors: Sequence[Any]) -> Any:
    if isinstance(value, tuple):
        return tensors[value[0]]
    if isinstance(value, list):
        return [decode(item, tensors) for item in value]
    if isinstance(value, dict):
        return {key: decode(item, tensors) for key, item in value.items()}
    return value


def _counted_from_zero(message: str) -> str:
    found = _BAD_INDEX.search(message)
    if not found:
        return message
    index, dimension = int(found[1]), f" of dimension {int(found[2]) - 1}" if found[2] else ""
    return f"{message} (counted from 0, that is index {index - (index > 0)}{dimension})"


class State:
    """One thread at a time is in it, and only in the process that made it."""

    def __init__(self, file: str) -> None:
        self._state = _core.open_lua(Path(__file__).with_name(file).read_text(encoding="utf-8"))
        self.lock = threading.RLock()
        self._is_busy = False
        self._unwanted: list[int] = []
        self.pid = os.getpid()

    def call(self, entry: str, value: Any, arrays: Sequence[Any], kind: ModuleType) -> tuple[Any, list[Any]]:
        """Takes and gives an encoded value and its tensors. `kind` is _torch or _numpy."""
        if self.pid != os.getpid():
            raise RuntimeError("a winnow.function's result cannot be differentiated in a forked process")
        _arrays.check_dtypes("function", arrays)
        try:
            value, results = self._enter(entry, value, list(map(kind.lend, arrays)), kind.stream_for(arrays))
        except IndexError as error:
            raise IndexError(_counted_from_zero(str(error))) from None
        finally:
            self._tidy()
        return value, list(map(kind.take, results))

    def _enter(self, entry: str, value: Any, capsules: list[Any], stream: int | None) -> tuple[Any, Any]:
        with self.lock:
            if self._is_busy:
                raise RuntimeError("a signal handler or a finalizer called a winnow.function that is running")
            try:
                self._is_busy = True
                return _core.call_lua(self._state, entry, value, capsules, _threads.count(), stream)
            finally:
                self._is_busy = False

    def forget(self, graph: int) -> None:
        """Frees a graph now, or when the running call ends. It never waits, so a finalizer may call it."""
        self._unwanted.append(graph)
        self._tidy()

    def _tidy(self) -> None:
        if not self._unwanted or self.pid != os.getpid() or not self.lock.acquire(blocking=False):
            return
        try:
            while self._unwanted and not self._is_busy:
                self._enter("forget", self._unwanted.pop(), [], None)
        finally:
            self.lock.release()

    def run(self, entry: str, value: Any, kind: ModuleType) -> Any:
        """As `call`, for the package's own values, whose tensors stand in them and need no care."""
        arrays: list[Any] = []

        def place(array: Any) -> tuple[int]:
            arrays.append(array)
            return (len(arrays) - 1,)

        return decode(*self.call(entry, encode(value, place), arrays, kind))

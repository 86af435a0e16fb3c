"""Lua functions as Python callables."""

from __future__ import annotations

import os
import random
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from . import _arrays, _lua, _numpy


@dataclass(frozen=True, eq=False)
class Integers:
    """An integer tensor, and whether it holds positions. `positions` and `integers` make one."""

    array: Any
    are_positions: bool


def _marked(label: str, array: Any, are_positions: bool) -> Integers:
    if not (_arrays.is_array(array) and _arrays.is_integer(array)):
        given = _arrays.describe(array) if _arrays.is_array(array) else type(array).__name__
        raise TypeError(f"{label}: takes a tensor or an array of uint8 or signed integers, not {given}")
    return Integers(array, are_positions)


def positions(array: Any) -> Integers:
    """Marks an argument of a `function` as positions from 0. Lua gets them from 1, as an int64 copy.

    Negative ones count from the end on both sides, and so stay as they are.
    """
    return _marked("positions", array, True)


def integers(array: Any) -> Integers:
    """Marks an argument of a `function` as plain integers, such as lengths. Lua gets them as they are."""
    return _marked("integers", array, False)


class _Arguments:
    """Collects the tensors of a call, as they are to be lent."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []

    def place(self, value: Any) -> tuple[int]:
        if isinstance(value, Integers):
            array = value.array
            value = _kind_of([array]).run("shift", [array])[0] if value.are_positions else array
        elif not _arrays.is_array(value):
            raise TypeError(
                f"function: takes tensors, numbers, strings, lists and dicts, not {type(value).__name__}"
            )
        elif _arrays.is_integer(value):
            raise TypeError(
                f"function: an argument is {_arrays.describe(value)}, and Lua counts positions from 1; "
                "wrap it in winnow.positions(), which shifts it, or in winnow.integers(), which does not"
            )
        self.arrays.append(value)
        return (len(self.arrays) - 1,)


def _kind_of(arrays: list[Any]) -> ModuleType:
    if not (arrays and _arrays.are_torch("function", *arrays)):
        return _numpy
    from . import _torch

    return _torch


class Function:
    """A Lua function with a Lua state of its own; see `function`.

    Attributes:
        source: the Lua code that it was made from.
    """

    def __init__(self, source: str) -> None:
        if not isinstance(source, str):
            raise TypeError(f"function: source must be a str of Lua code, not {type(source).__name__}")
        self.source = source
        self._state = self._start()

    def _start(self) -> _lua.State:
        state = _lua.State("function.lua")
        problem = state.run("start", [self.source, random.SystemRandom().getrandbits(63)], _numpy)
        if problem:
            raise {"syntax": SyntaxError, "result": TypeError}[problem[0]](problem[1])
        return state

    def __reduce__(self) -> tuple[type[Function], tuple[str]]:
        return Function, (self.source,)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            return torch.compiler.disable(self._call)(arguments, keywords)
        return self._call(arguments, keywords)

    def _call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        # Another thread may have been in the parent's state, and children must not repeat its random numbers.
        if self._state.pid != os.getpid():
            self._state = self._start()
        found = _Arguments()
        values = [
            _lua.encode(value, found.place) for value in (*arguments, *([keywords] if keywords else []))
        ]
        request, kind = {b"arguments": values, b"count": len(values)}, _kind_of(found.arrays)
        if kind is _numpy:
            reply, tensors = self._state.call("call", request, found.arrays, kind)
        else:
            from . import _autograd

            reply, tensors = _autograd.call(self._state, request, found.arrays)
        results = [_lua.decode(boxed[0], tensors) if boxed else None for boxed in reply["results"]]
        return tuple(results) if len(results) > 1 else results[0] if results else None


def function(source: str) -> Function:
    """A callable, made from Lua source that returns a function. winnow is the global `wn` there.

        mean_of = winnow.function("return function(x, rows) return x[rows]:mean(1) end")
        mean = mean_of(x, winnow.positions(rows))

    It takes and returns tensors, numbers, booleans, strings, None, lists and dicts. Keywords arrive as a
    trailing table, and several results make a tuple. Gradients flow from every float tensor that it returns.

    Input tensors are read-only inside. Positions there are Lua's, so an integer tensor must be wrapped in
    `positions` or `integers`. Results are never shifted.

    Threads that call it take turns. A pickled, copied or forked one starts again from its source.
    """
    return Function(source)

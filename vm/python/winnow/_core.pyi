"""The extension. Tensors are versioned DLPack capsules, which a call uses up.

`threads` is None for winnow's own count, and `stream` None unless some tensor is on CUDA.
"""

from typing import Any

VERSION: str
CODES_MARGIN: int

def run(
    name: str, tensors: tuple[Any, ...], integers: tuple[Any, ...], threads: int | None, stream: int | None, /
) -> tuple[Any, ...]:
    """Runs one of operations.c."""

def open_lua(source: str, /) -> object:
    """A new Lua state, in which `source` has run and returned a table of entry points."""

def call_lua(
    state: object, entry: str, value: Any, tensors: list[Any], threads: int | None, stream: int | None, /
) -> tuple[Any, tuple[Any, ...]]:
    """Calls an entry point with one value, and gives its one result. values.h has their form."""

def use_openmp_of(library: bytes, /) -> None:
    """Runs later work on the OpenMP threads of a loaded library, if it has any."""

def empty_cache() -> None: ...

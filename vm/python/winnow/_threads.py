"""In a process that has PyTorch, winnow takes its thread count and runs on its threads.

PyTorch's threads spin for milliseconds after each operation, and would take the cores from any others.
"""

import functools
import os
import sys
from pathlib import Path

from . import _core

# Linux's flag for a process that has forked and run no new program.
_FORKED = 0x40


def _is_forked() -> bool:
    try:
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED)
    except OSError:
        return True


@functools.cache
def _share_threads() -> None:
    # OpenMP hangs in a child whose parent has used it.
    if not _is_forked():
        _core.use_openmp_of(os.fsencode(sys.modules["torch._C"].__file__ or ""))


def count() -> int | None:
    """PyTorch's count of threads, or None if it has not been imported."""
    get_num_threads = getattr(sys.modules.get("torch"), "get_num_threads", None)
    if get_num_threads is None:
        return None
    _share_threads()
    return int(get_num_threads())

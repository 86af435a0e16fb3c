"""Prints PyTorch's best time in milliseconds for one row of rows.lua, having checked each spelling's result.

Usage: torch_rows.py KIND INPUTS.npz DEVICE REPEATS
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch

Work = Callable[[], torch.Tensor]

# More than any card's cache.
FLUSH_BYTES = 256 << 20


def spellings(kind: str, inputs: dict[str, torch.Tensor]) -> list[Work]:
    absent = torch.empty(0)
    x, mask, lengths = (inputs.get(name, absent) for name in ("x", "mask", "lengths"))
    index = inputs.get("index", absent) - 1
    return {
        "masked_select": [lambda: x.masked_select(mask), lambda: x[mask]],
        "nonzero": [lambda: mask.nonzero()[:, 0]],
        "pack": [lambda: x[mask], lambda: x.flatten(0, 1).index_select(0, mask.flatten().nonzero()[:, 0])],
        "index_select": [lambda: x.index_select(0, index), lambda: x[index]],
        "gather": [lambda: x.gather(1, index.expand(len(x), -1)), lambda: x.index_select(1, index)],
        "take": [lambda: x.take(index), lambda: x[index]],
        "sequence_mask": [lambda: torch.arange(4096, device=lengths.device) < lengths[:, None]],
        "fill": [lambda: x.masked_fill_(mask, 1)],
        "masked_sum": [lambda: x[mask].sum(0, keepdim=True), lambda: (x * mask).sum(0, keepdim=True)],
        "indexed_sum": [
            lambda: x[index].sum(0),
            lambda: torch.nn.functional.embedding_bag(index[None], x, mode="sum")[0],
        ],
    }[kind]


def milliseconds(work: Work, device: str) -> float:
    if device == "cpu":
        began = time.perf_counter()
        work()
        return (time.perf_counter() - began) * 1000
    start, stop = (torch.Event(device=device, enable_timing=True) for _ in range(2))
    torch.zeros(FLUSH_BYTES, dtype=torch.uint8, device=device)
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop))


def main() -> None:
    kind, path, device, repeats = sys.argv[1:]
    with np.load(path) as arrays:
        inputs = {name: torch.from_numpy(arrays[name]).to(device) for name in arrays}
    expected = inputs["expected"] - 1 if kind == "nonzero" else inputs["expected"]
    rtol, atol = (1e-3, 1e-1) if "sum" in kind else (0, 0)
    medians = []
    for work in spellings(kind, inputs):
        torch.testing.assert_close(work(), expected, rtol=rtol, atol=atol)
        medians.append(statistics.median(milliseconds(work, device) for _ in range(int(repeats))))
    print(min(medians))


if __name__ == "__main__":
    main()

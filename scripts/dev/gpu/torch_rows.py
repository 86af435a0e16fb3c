"""Times PyTorch's best spelling, and RETURNN's function if it is installed, on the rows in a folder.

Each spelling's result is checked first. A row that fails is reported, and the others go on.
Usage: torch_rows.py FOLDER DEVICE REPEATS
"""

import importlib
import importlib.util
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

Work = Callable[[], torch.Tensor]

# More than any card's cache.
FLUSH_BYTES = 256 << 20


def gradient_of_squares(f: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> Work:
    def work() -> torch.Tensor:
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(f(leaf).square().sum(), leaf)[0]

    return work


def segment_softmax(x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    ids = torch.repeat_interleave(lengths, output_size=len(x))
    powers = (x - torch.segment_reduce(x, "max", lengths=lengths, unsafe=True)[ids]).exp()
    return powers / torch.segment_reduce(powers, "sum", lengths=lengths, unsafe=True)[ids]


def spellings(kind: str, inputs: dict[str, torch.Tensor]) -> list[Work]:
    absent = torch.empty(0)
    x, mask, lengths = (inputs.get(name, absent) for name in ("x", "mask", "lengths"))
    index = inputs.get("index", absent) - 1
    codes = inputs.get("codes", absent).long() - 1
    sizes: list[int] = lengths.tolist()

    def bags(table: torch.Tensor) -> torch.Tensor:
        return F.embedding_bag(index, table, per_sample_weights=inputs["w"], mode="sum")

    def looped(q: torch.Tensor) -> torch.Tensor:
        parts = (each.transpose(0, 1)[None].split(sizes, 2) for each in (q, inputs["k"], inputs["v"]))
        return torch.cat(
            [F.scaled_dot_product_attention(*qkv)[0].transpose(0, 1) for qkv in zip(*parts, strict=True)]
        )

    def padded(q: torch.Tensor) -> torch.Tensor:
        real = torch.arange(max(sizes), device=q.device) < lengths[:, None]
        pad = torch.nn.utils.rnn.pad_sequence
        q, k, v = (
            pad(list(each.split(sizes)), batch_first=True).transpose(1, 2)
            for each in (q, inputs["k"], inputs["v"])
        )
        return F.scaled_dot_product_attention(q, k, v, real[:, None, None]).transpose(1, 2)[real]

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
            lambda: F.embedding_bag(index[None], x, mode="sum")[0],
        ],
        "masked_update": [
            lambda: torch.where(mask, x.abs(), x, out=x),
            lambda: x.index_put_((mask,), x[mask].abs()),
        ],
        "row_update": [
            lambda: torch.where(mask[:, None], x.abs(), x, out=x),
            lambda: x.index_put_((mask,), x[mask].abs()),
        ],
        "broadcast": [lambda: x + inputs["bias"]],
        "transpose": [lambda: x.t().contiguous()],
        "cumsum": [lambda: x.view(-1).cumsum(0)],
        "softmax": [lambda: x.softmax(1)],
        "topk": [lambda: x.topk(5).values],
        "distance": [
            lambda: (x - inputs["y"]).square().sum(0, keepdim=True),
            lambda: F.mse_loss(x, inputs["y"], reduction="sum")[None],
        ],
        "bags": [lambda: bags(x)],
        "bags_gradient": [gradient_of_squares(bags, x)],
        "packed_norm": [
            lambda: F.rms_norm(
                x[torch.arange(x.shape[1], device=x.device) < lengths[:, None]], x.shape[2:], eps=1e-6
            )
        ],
        "segment_softmax": [lambda: segment_softmax(x, lengths)],
        "attention": [lambda: looped(x), lambda: padded(x)],
        "attention_gradient": [gradient_of_squares(looped, x), gradient_of_squares(padded, x)],
        "linear": [lambda: F.linear(x, inputs["w"])],
        "centroid_gradient": [
            gradient_of_squares(lambda c: F.linear(x, c.gather(1, codes)), inputs.get("centroids", absent))
        ],
    }[kind]


def returnn_spellings(kind: str, inputs: dict[str, torch.Tensor]) -> list[Work]:
    if not importlib.util.find_spec("returnn"):
        return []
    arrays, length = importlib.import_module("returnn.torch.util.array_"), len(inputs["expected"])
    known: dict[str, list[Work]] = {
        "masked_select": [lambda: arrays.masked_select(inputs["x"], inputs["mask"], mask_len=length)],
        "nonzero": [lambda: arrays.nonzero(inputs["mask"], out_len=length)],
        "sequence_mask": [lambda: arrays.sequence_mask(inputs["lengths"], maxlen=4096)],
    }
    return known.get("masked_select" if kind == "pack" else kind, [])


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


def time_row(path: Path, device: str, repeats: int) -> None:
    number, kind, _ = path.name.split(".")
    with np.load(path) as arrays:
        inputs = {name: torch.from_numpy(arrays[name]).to(device) for name in arrays}
    expected = inputs["expected"] - 1 if kind == "nonzero" else inputs["expected"]
    # Twice winnow's, since PyTorch accumulates in float32.
    slack = 2 * float(inputs["tolerance"]) * float(expected.double().abs().max())
    for name, works in (("torch", spellings(kind, inputs)), ("returnn", returnn_spellings(kind, inputs))):
        medians = []
        for work in works:
            torch.testing.assert_close(work(), expected, rtol=0, atol=slack)
            medians.append(statistics.median(milliseconds(work, device) for _ in range(repeats)))
        if medians:
            with (path.parent / f"{number}.times").open("a") as times:
                print(name, min(medians), file=times)


def main() -> None:
    folder, device, repeats = sys.argv[1:]
    print(
        f"PyTorch {torch.__version__}, {'with' if importlib.util.find_spec('returnn') else 'without'} RETURNN"
    )
    failures = 0
    for path in sorted(Path(folder).glob("*.npz")):
        try:
            time_row(path, device, int(repeats))
        except Exception:
            failures += 1
            print(f"{path.name}:\n{traceback.format_exc(limit=-1)}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()

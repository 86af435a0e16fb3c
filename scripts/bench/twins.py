"""The examples in PyTorch, as their oracle and their peer. TWINS maps a name to (make_inputs, function).

Run as a script, it writes NAME.inputs.safetensors and NAME.outputs.safetensors for each into a folder.
In those files, tensors whose names end in "_ids" count from 1, ready for jobs.lua.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]
SIZES = ("small", "realistic")


def begin(size: str, small: tuple[int, ...], realistic: tuple[int, ...]) -> tuple[int, ...]:
    """Seeds the generator and picks the sizes."""
    torch.manual_seed(0)
    return (small, realistic)[SIZES.index(size)]


def sequence_mask(lengths: torch.Tensor, maxlen: int) -> torch.Tensor:
    return torch.arange(maxlen) < lengths[:, None]


def transducer_inputs(size: str) -> Tensors:
    batch, frames, labels, width, vocabulary = begin(size, (3, 6, 4, 8, 5), (16, 250, 50, 512, 128))
    return {
        "audio": torch.randn(batch, frames, width),
        "audio_lengths": torch.randint(frames // 4, frames + 1, (batch,)),
        "text": torch.randn(batch, labels, width),
        "text_lengths": torch.randint(labels // 4, labels + 1, (batch,)),
        "weight": torch.randn(vocabulary, width) / width**0.5,
        "bias": torch.randn(vocabulary),
    }


def transducer(x: Tensors) -> Tensors:
    frames = sequence_mask(x["audio_lengths"], x["audio"].size(1))
    labels = sequence_mask(x["text_lengths"], x["text"].size(1))
    b, t, u = (frames[:, :, None] & labels[:, None, :]).nonzero(as_tuple=True)
    hidden = x["audio"][b, t].add_(x["text"][b, u]).relu_()
    return {"scores": F.linear(hidden, x["weight"], x["bias"]).log_softmax(1)}


def experts_inputs(size: str) -> Tensors:
    count, width, number = begin(size, (24, 8, 4), (16384, 256, 16))
    return {
        "tokens": torch.randn(count, width),
        "router": torch.randn(width, number) / width**0.5,
        "experts": torch.randn(number, width, width) / width**0.5,
        "capacity": torch.tensor(2 * count // number),
    }


def experts(x: Tensors) -> Tensors:
    tokens, capacity = x["tokens"], int(x["capacity"])
    scores, choices = (tokens @ x["router"]).topk(2, dim=1)
    gates = scores.softmax(1)
    output, dropped = torch.zeros_like(tokens), 0
    for e, weight in enumerate(x["experts"]):
        rank, token = (choices.T == e).nonzero(as_tuple=True)
        dropped += max(len(token) - capacity, 0)
        rank, token = rank[:capacity], token[:capacity]
        output.index_add_(0, token, (tokens.index_select(0, token) @ weight).mul_(gates[token, rank, None]))
    return {"output": output, "dropped": torch.tensor(dropped)}


def beam_search_inputs(size: str) -> Tensors:
    vocabulary, width, beams, steps = begin(size, (20, 8, 4, 7), (1000, 1024, 16, 200))
    return {
        "embedding": torch.randn(vocabulary, width),
        "positions": torch.randn(steps, width),
        "head": torch.randn(width, vocabulary) * 16 / width**0.5,
        "beams": torch.tensor(beams),
    }


def beam_search(x: Tensors) -> Tensors:
    embedding, beams, steps = x["embedding"], int(x["beams"]), len(x["positions"])
    vocabulary, width = embedding.shape
    cache, spare = torch.empty(2, steps, beams, width)
    tokens = torch.empty(beams, steps, dtype=torch.int64)
    latest = torch.zeros(beams, dtype=torch.int64)
    scores = torch.where(torch.arange(beams) == 0, 0, -torch.inf)
    for step in range(steps):
        cache[step] = embedding[latest] + x["positions"][step]
        history = cache[: step + 1].transpose(0, 1)
        attention = (cache[step, :, None] @ history.mT).div_(width).softmax(2)
        totals = ((attention @ history).squeeze(1) @ x["head"]).log_softmax(1).add_(scores[:, None])
        scores, best = totals.flatten().topk(beams)
        parents, latest = best // vocabulary, best % vocabulary
        torch.index_select(cache[: step + 1], 1, parents, out=spare[: step + 1])
        cache, spare = spare, cache
        tokens = tokens[parents]
        tokens[:, step] = latest
    return {"token_ids": tokens, "scores": scores}


def embedding_bag_inputs(size: str) -> Tensors:
    vocabulary, width, bags, longest = begin(size, (20, 6, 8, 4), (200000, 128, 8192, 80))
    lengths = torch.randint(0, longest + 1, (bags,))
    return {
        "embedding": torch.randn(vocabulary, width),
        "row_ids": torch.randint(0, vocabulary, (int(lengths.sum()),)),
        "lengths": lengths,
    }


def embedding_bag(x: Tensors) -> Tensors:
    offsets = x["lengths"].cumsum(0) - x["lengths"]
    return {"means": F.embedding_bag(x["row_ids"], x["embedding"], offsets, mode="mean")}


def pruning_inputs(size: str) -> Tensors:
    shape = begin(size, (8, 12), (4096, 4096))
    return {"weight": torch.randn(shape), "sparsity": torch.tensor(0.75)}


def pruning(x: Tensors) -> Tensors:
    magnitude = x["weight"].abs()
    threshold = magnitude.flatten().kthvalue(int(magnitude.numel() * float(x["sparsity"]))).values
    return {"pruned": torch.where(magnitude > threshold, x["weight"], 0)}


def cross_entropy_inputs(size: str) -> Tensors:
    batch, time, vocabulary = begin(size, (4, 6, 9), (32, 256, 8000))
    return {
        "logits": torch.randn(batch, time, vocabulary),
        "target_ids": torch.randint(0, vocabulary, (batch, time)),
        "lengths": torch.randint(time // 4, time + 1, (batch,)),
    }


def cross_entropy(x: Tensors) -> Tensors:
    real = sequence_mask(x["lengths"], x["logits"].size(1))
    return {"loss": F.cross_entropy(x["logits"][real], x["target_ids"][real])}


def nms_inputs(size: str) -> Tensors:
    count, field = begin(size, (40, 60), (3000, 600))
    corners = torch.rand(count, 2) * field
    return {
        "boxes": torch.cat([corners, corners + 40 + torch.rand(count, 2) * 40], dim=1),
        "scores": torch.rand(count),
        "threshold": torch.tensor(0.5),
    }


def overlaps(rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    a, b = rows.T.contiguous()[:, :, None], columns.T.contiguous()
    width, height = (
        torch.minimum(a[i + 2], b[i + 2]).sub_(torch.maximum(a[i], b[i])).relu_() for i in (0, 1)
    )
    intersection = width.mul_(height)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return intersection.div_(areas.sub_(intersection))


def nms(x: Tensors) -> Tensors:
    """The example's blocks, which on the realistic input beat torchvision's C++ loop too."""
    boxes, threshold, kept = x["boxes"], x["threshold"].item(), []
    order = x["scores"].argsort(descending=True, stable=True)
    while len(order):
        best, rest = order[:256], order[256:]
        suppresses = (overlaps(boxes[best], boxes[best]) > threshold).triu_(1).view(torch.uint8)
        keep = suppresses.amax(0) == 0
        while not torch.equal(settled := suppresses[keep].amax(0) == 0, keep):
            keep = settled
        kept.append(best[keep])
        order = rest[overlaps(boxes[kept[-1]], boxes[rest]).amax(0) <= threshold]
    return {"kept_ids": torch.cat(kept)}


def message_passing_inputs(size: str) -> Tensors:
    nodes, width, edges = begin(size, (9, 4, 14), (100000, 64, 1000000))
    return {
        "nodes": torch.randn(nodes, width),
        "from_ids": torch.randint(0, nodes, (edges,)),
        "to_ids": torch.randint(0, nodes, (edges,)),
        "weights": torch.rand(edges),
    }


def message_passing(x: Tensors) -> Tensors:
    nodes, to = x["nodes"], x["to_ids"]
    senders = nodes.index_select(0, x["from_ids"])
    gates = nodes.index_select(0, to).mul_(senders).mean(1).sigmoid_().mul_(x["weights"])
    sums = torch.zeros_like(nodes).index_add_(0, to, senders.mul_(gates[:, None]))
    totals = torch.zeros(len(nodes)).index_add_(0, to, gates)
    return {"updated": sums.div_(totals.clamp_(min=1e-12)[:, None])}


TWINS: dict[str, tuple[Callable[[str], Tensors], Callable[[Tensors], Tensors]]] = {
    "transducer": (transducer_inputs, transducer),
    "experts": (experts_inputs, experts),
    "beam_search": (beam_search_inputs, beam_search),
    "embedding_bag": (embedding_bag_inputs, embedding_bag),
    "pruning": (pruning_inputs, pruning),
    "cross_entropy": (cross_entropy_inputs, cross_entropy),
    "message_passing": (message_passing_inputs, message_passing),
    "nms": (nms_inputs, nms),
}


def save_for_lua(tensors: Tensors, path: Path) -> None:
    save_file(
        {name: (x + 1 if name.endswith("_ids") else x).contiguous() for name, x in tensors.items()}, path
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, (make_inputs, function) in TWINS.items():
        inputs = make_inputs(arguments.size)
        save_for_lua(inputs, arguments.folder / f"{name}.inputs.safetensors")
        save_for_lua(function(inputs), arguments.folder / f"{name}.outputs.safetensors")


if __name__ == "__main__":
    main()

"""Times whole models that stay packed beside padded PyTorch: MiniLM's embeddings, and a training step.

Arguments pick "minilm" or "training". `fixture FOLDER` writes the training spec's inputs and outputs instead.
"""

import itertools
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import Winnow, measure, report, show_time, table, take_rested_turns, timer
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

Tensors = dict[str, Tensor]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = 256
BATCH_SIZES = (8, 16, 32, 64)
EXAMPLES = Path(__file__).parents[1] / "examples"


def sentences() -> list[str]:
    """Prose of mixed length that every Python has: sentences from the language's own reference."""
    from pydoc_data.topics import topics

    paragraphs = (part for text in topics.values() for part in text.split("\n\n") if part[:1].isalpha())
    found = {
        text for part in paragraphs for text in " ".join(part.split()).split(". ") if 10 < len(text) < 400
    }
    return np.random.default_rng(1).choice(sorted(found), SENTENCES, replace=False).tolist()


def embed_padded(network: torch.nn.Module, batches: list[Tensors]) -> Tensor:
    sums = [(network(**x).last_hidden_state * x["attention_mask"][..., None]).sum(1) for x in batches]
    return functional.normalize(torch.cat(sums))


def once(work: Callable[[], object]) -> float:
    return timer(work)(1)


@torch.inference_mode()
def race_minilm() -> None:
    """Both sides start from token numbers. PyTorch gets the batch size that suits it best."""
    folder = snapshot_download(MINILM, allow_patterns=["*.json", "model.safetensors", "vocab.txt"])
    tokenizer = AutoTokenizer.from_pretrained(folder)
    network = AutoModel.from_pretrained(folder, add_pooling_layer=False)
    pieces = tokenizer(sentences(), truncation=True, max_length=256)["input_ids"]

    def in_batches(rows: list[list[int]], size: int) -> list[Tensors]:
        return [
            tokenizer.pad({"input_ids": rows[i : i + size]}, return_tensors="pt")
            for i in range(0, len(rows), size)
        ]

    winnow = Winnow()
    listed = json.dumps([[piece + 1 for piece in row] for row in pieces]).replace("[", "{").replace("]", "}")
    winnow.run(f"bert, pieces = dofile('{EXAMPLES}/minilm/bert.lua'), {listed}")
    winnow.run(f"model = bert.load('{folder}/config.json', '{folder}/model.safetensors', 'cpu')")
    expected = embed_padded(network, in_batches(pieces, 32)).numpy()
    np.testing.assert_allclose(winnow.take("bert.embed(model, pieces)"), expected, 0, 1e-4)

    rivals = {"padded, in batches of 32": in_batches(pieces, 32)}
    for name, rows in (("padded", pieces), ("sorted by length", sorted(pieces, key=len))):
        best = min(BATCH_SIZES, key=lambda size: once(partial(embed_padded, network, in_batches(rows, size))))
        rivals[f"{name}, in batches of {best}"] = in_batches(rows, best)
    turns = [partial(once, partial(embed_padded, network, batches)) for batches in rivals.values()]
    ours, *theirs = take_rested_turns([partial(winnow.timer("bert.embed(model, pieces)"), 1), *turns])
    winnow.close()
    lines = [["winnow, packed", f"{sum(map(len, pieces)):,}", show_time(ours), ""]]
    for (name, batches), seconds in zip(rivals.items(), theirs, strict=True):
        tokens = sum(x["input_ids"].numel() for x in batches)
        lines.append([f"`transformers`, {name}", f"{tokens:,}", show_time(seconds), f"{seconds / ours:.2f}"])
    report("minilm", table([f"MiniLM on {SENTENCES} sentences", "Tokens", "Time", "× winnow's time"], lines))


def training_inputs(is_small: bool) -> tuple[Tensors, Tensors]:
    """Parameters by their dotted names in Lua, and a batch of which half is padding."""
    words, tags, width, layers, heads, batch, time = (
        (11, 5, 8, 2, 2, 4, 9) if is_small else (2000, 64, 256, 4, 4, 16, 256)
    )
    torch.manual_seed(1)
    model = {"words": torch.randn(words, width), "positions": torch.randn(time, width)}
    sizes = {"norm": [width], "head": [tags, width]}
    for layer in range(1, layers + 1):
        own = {"norm1": [width], "qkv": [3 * width, width], "out": [width, width], "norm2": [width]}
        own |= {"up": [4 * width, width], "down": [width, 4 * width]}
        sizes |= {f"layers.{layer}.{name}": shape for name, shape in own.items()}
    for name, shape in sizes.items():
        model[f"{name}.weight"] = torch.randn(shape) / shape[-1] ** 0.5 + (len(shape) == 1)
        model[f"{name}.bias"] = torch.randn(shape[0]) / 10
    return model, {
        "token_ids": torch.randint(words, (batch, time)),
        "tag_ids": torch.randint(tags, (batch, time)),
        "lengths": torch.linspace(1, time, batch).round().long()[torch.randperm(batch)],
        "heads": torch.tensor(heads),
    }


def padded_step(model: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
    """The twin of examples/packed_training.lua. It too leaves padding out of the last norm and head."""
    p = {name: value.detach().requires_grad_() for name, value in model.items()}

    def linear(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, p[f"{name}.weight"], p[f"{name}.bias"])

    def norm(name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], p[f"{name}.weight"], p[f"{name}.bias"])

    real = torch.arange(batch["token_ids"].shape[1]) < batch["lengths"][:, None]
    x = functional.embedding(batch["token_ids"], p["words"]) + p["positions"]
    for layer in (name.removesuffix("qkv.bias") for name in p if name.endswith("qkv.bias")):
        qkv = linear(f"{layer}qkv", norm(f"{layer}norm1", x)).unflatten(2, (3, int(batch["heads"]), -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, real[:, None, None])
        x = x + linear(f"{layer}out", mixed.transpose(1, 2).flatten(2))
        x = x + linear(f"{layer}down", functional.gelu(linear(f"{layer}up", norm(f"{layer}norm2", x))))
    loss = functional.cross_entropy(linear("head", norm("norm", x[real])), batch["tag_ids"][real])
    return loss.detach(), dict(zip(p, torch.autograd.grad(loss, list(p.values())), strict=True))


def peak_bytes(work: Callable[[], object]) -> int:
    """The most bytes that PyTorch's tensors take during a call, beyond what they took before."""
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(itertools.accumulate(event.nbytes() for event in sorted(events, key=lambda e: e.start_ns())))


def save_training(folder: Path, model: Tensors, batch: Tensors) -> None:
    save_file(model, folder / "packed_training.model.safetensors")
    from_one = {name: value + name.endswith("_ids") for name, value in batch.items()}
    save_file(from_one, folder / "packed_training.inputs.safetensors")


def race_training() -> None:
    model, batch = training_inputs(is_small=False)
    winnow, twin = Winnow(), partial(padded_step, model, batch)
    save_training(Path(winnow.folder.name), model, batch)
    prefix, call = (
        f"{winnow.folder.name}/packed_training",
        "step(model, x.token_ids, x.tag_ids, x.lengths, x.heads:item())",
    )
    winnow.run(f"model = wn.tree.unflatten(wn.load('{prefix}.model.safetensors'))")
    winnow.run(f"x = wn.load('{prefix}.inputs.safetensors')")
    winnow.run(f"step = loadfile('{EXAMPLES}/packed_training.lua')('as a module')")
    winnow.run(f"loss, gradients = {call} gradients = wn.tree.flatten(gradients)")
    loss, gradients = twin()
    np.testing.assert_allclose(winnow.take("loss"), loss.numpy(), 1e-5)
    for name, expected in gradients.items():
        got = winnow.take(f"gradients['{name}']")
        np.testing.assert_allclose(got, expected.numpy(), 0, 1e-4 * float(expected.abs().max()), err_msg=name)

    times = take_rested_turns(
        [partial(measure, each, batches=1) for each in (winnow.timer(call), timer(twin))]
    )
    peaks = [int(winnow.run(f"return peak_bytes(function() return {call} end)").split()[0]), peak_bytes(twin)]
    winnow.close()
    rows = [
        ["Time", *map(show_time, times), f"{times[0] / times[1]:.2f}"],
        ["Peak memory", *(f"{peak / 2**20:.0f} MiB" for peak in peaks), f"{peaks[0] / peaks[1]:.2f}"],
    ]
    report("training", table(["A training step", "winnow, packed", "PyTorch, padded", "Share"], rows))


def write_fixture(folder: Path) -> None:
    model, batch = training_inputs(is_small=True)
    loss, gradients = padded_step(model, batch)
    save_training(folder, model, batch)
    save_file(gradients | {"loss": loss}, folder / "packed_training.outputs.safetensors")


if __name__ == "__main__":
    if sys.argv[1:2] == ["fixture"]:
        write_fixture(Path(sys.argv[2]))
    else:
        races = {"minilm": race_minilm, "training": race_training}
        for chosen in sys.argv[1:] or races:
            races[chosen]()

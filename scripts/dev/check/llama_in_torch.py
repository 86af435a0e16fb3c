"""Loads SmolLM2 into transformers from a file of cluster.lua, and holds it to the expanded model.

Usage: llama_in_torch.py INTERPRETER
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import winnow
from llama import SMOL, check, download, results
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = ["The capital of France is", "def fibonacci(n):", "Once upon a time"]
TOKENS = 32


def bytes_of(model: nn.Module) -> int:
    return sum(x.untyped_storage().nbytes() for x in (*model.parameters(), *model.buffers()))


def greedy(name: str, model: nn.Module, prompts: list[Tensor]) -> list[list[int]]:
    start = time.perf_counter()
    options = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS, "do_sample": False}
    tokens = [model.generate(ids, **options)[0].tolist() for ids in prompts]
    print(f"       {name}: {TOKENS * len(prompts) / (time.perf_counter() - start):.0f} tokens a second")
    return tokens


def check_tuning(model: nn.Module, ids: Tensor) -> None:
    optimizer = torch.optim.Adam([x for name, x in model.named_parameters() if "centroids" in name], lr=3e-4)
    losses = []
    for _ in range(4):
        loss = model(ids, labels=ids).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    check(
        losses[-1] < 0.9 * losses[0],
        f"tuning the centroids takes the loss from {losses[0]:.2f} to {losses[-1]:.2f}",
    )


def main(interpreter: str, folder: Path) -> None:
    smol, small, expanded = download(SMOL), folder / "small.safetensors", folder / "expanded.safetensors"
    for words in ((smol / "model.safetensors", small), (small, expanded, "--expand")):
        subprocess.run([interpreter, "scripts/cluster.lua", *words], check=True, stdout=subprocess.DEVNULL)
    tokenizer = AutoTokenizer.from_pretrained(smol)
    prompts = [tokenizer(text, return_tensors="pt").input_ids for text in PROMPTS]

    for dtype in (torch.bfloat16, torch.float32):
        model = winnow.load(AutoModelForCausalLM.from_pretrained(smol, dtype=dtype), small)
        held, size = bytes_of(model), small.stat().st_size
        check(
            held <= 1.1 * size, f"in {dtype} it holds {held / 1e6:.2f} MB, for a file of {size / 1e6:.2f} MB"
        )
    dense = AutoModelForCausalLM.from_pretrained(smol, dtype=torch.float32)
    dense.load_state_dict(load_file(expanded), strict=False)
    tokens = greedy("packed", model, prompts)
    check(
        tokens == greedy("expanded", dense, prompts),
        f"greedy tokens are equal: {tokenizer.decode(tokens[0])!r}",
    )
    check_tuning(model, tokenizer("Winnowing parts the grain from the chaff.", return_tensors="pt").input_ids)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
    print(f"llama-in-torch: {sum(results)} passed, {len(results) - sum(results)} failed")
    sys.exit(not all(results))

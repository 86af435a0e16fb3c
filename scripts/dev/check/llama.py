"""Runs SmolLM2 in winnow against transformers, and holds clustered language models to their size and quality.

Usage: llama.py INTERPRETER FOLDER [PART...]. The texts and the clustered models stay in FOLDER.
"""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import texts
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
WINDOW, WINDOWS = 512, 4
AWKWARD = "Ça coûte 15 €,  ½\u3000東京 🙂\r\n\n  it's<|im_end|>\tx  "

results: list[bool] = []


def check(holds: bool, text: str) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {text}", flush=True)
    results.append(holds)


def download(name: str) -> Path:
    return Path(
        snapshot_download(name, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="*/*")
    )


def tokens_of(model: Path, text: str) -> list[int]:
    """Not AutoTokenizer, which drops the step of SmolLM2's tokenizer.json that splits digits."""
    return list(Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids)


class Checks:
    def __init__(self, interpreter: str, folder: Path) -> None:
        self.interpreter, self.folder, self.smol = interpreter, folder, download(SMOL)
        self.jargon, self.history = texts.fetch(texts.JARGON, folder), texts.fetch(texts.HISTORY, folder)

    def run(self, *words: object) -> str:
        command = [self.interpreter, *map(str, words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def score(self, *words: object) -> list[float]:
        """The perplexity, and with other weights the KL divergence and the dense perplexity."""
        output = self.run("scripts/examples/llama.lua", self.smol, "--score", self.history, *words)
        return [float(number) for number in re.findall(r"\d+\.\d+", output)]

    def perplexity_in_torch(self, model: Path, weights: Path | None = None) -> float:
        ids = tokens_of(model, self.history.read_text(encoding="utf-8"))
        network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        if weights:
            given = load_file(weights)
            network.load_state_dict(
                {name: given[name] for name, _ in network.named_parameters()}, strict=False
            )
        windows = torch.tensor(ids[: WINDOWS * WINDOW]).view(WINDOWS, 1, WINDOW)
        with torch.no_grad():
            return math.exp(sum(network(window, labels=window).loss.item() for window in windows) / WINDOWS)

    def tokens(self) -> None:
        text, path = self.jargon.read_text(encoding="utf-8") + AWKWARD, self.folder / "tokens.txt"
        path.write_bytes(text.encode())
        script = f"""package.path = "scripts/examples/?.lua"
            local tokenizer = require("llama.tokenizer").load({json.dumps(str(self.smol / "tokenizer.json"))})
            print(table.concat(tokenizer:encode(io.open({json.dumps(str(path))}):read("a")), " "))"""
        ids = [int(word) - 1 for word in self.run("-e", script).split()]
        check(
            ids == tokens_of(self.smol, text),
            f"{len(ids)} tokens are Hugging Face's",
        )

    def dense(self) -> None:
        (ours,), theirs = self.score(), self.perplexity_in_torch(self.smol)
        check(
            abs(ours / theirs - 1) < 1e-3, f"the dense perplexity is {ours:.3f}, and {theirs:.3f} in PyTorch"
        )

    def hold(self, path: Path, most_megabytes: int, most_divergence: float) -> None:
        size, (perplexity, divergence, dense) = path.stat().st_size / 1e6, self.score("--weights", path)
        figures = f"{size:.2f} MB (at most {most_megabytes}), KL {divergence:.3f} (at most {most_divergence})"
        check(
            size <= most_megabytes and divergence <= most_divergence,
            f"{path.stem}: {figures}, perplexity {perplexity:.2f} from {dense:.2f}",
        )

    def default(self) -> None:
        path = self.folder / "default.safetensors"
        self.run("scripts/cluster.lua", self.smol / "model.safetensors", path)
        self.hold(path, 90, 0.12)

    def calibrated(self) -> None:
        path = self.folder / "calibrated.safetensors"
        print(self.run("scripts/calibrate.lua", self.smol, self.jargon, path, "--size", 76), end="")
        self.hold(path, 76, 0.11)

    def gpt2(self) -> None:
        model, path = download(GPT2), self.folder / "gpt2.safetensors"
        self.run("scripts/cluster.lua", model / "model.safetensors", path)
        size = path.stat().st_size / 1e6
        self.run("scripts/cluster.lua", path, path, "--expand")
        small, dense = self.perplexity_in_torch(model, path), self.perplexity_in_torch(model)
        path.unlink()
        check(
            small <= 1.1 * dense,
            f"distilgpt2: {size:.1f} MB, perplexity {small:.2f} from {dense:.2f} (at most 10% more)",
        )


def main() -> None:
    checks = Checks(sys.argv[1], Path(sys.argv[2]))
    for part in sys.argv[3:] or ["tokens", "dense", "default", "gpt2", "calibrated"]:
        getattr(checks, part)()
    print(f"\nllama: {sum(results)} passed, {len(results) - sum(results)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()

"""Runs all-MiniLM-L6-v2 in winnow, dense and clustered, against PyTorch and the exact k-means optimum."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import kmeans1d
import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from safetensors.torch import load_file as load_for_torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ["config.json", "model.safetensors", "vocab.txt", "tokenizer.json", "tokenizer_config.json"]
SENTENCES = [
    "A man is playing a guitar on the stage.",
    "Someone performs music for an audience.",
    "The cat sleeps in a patch of sunlight.",
    "Interest rates rose by half a point in March.",
    "How do I reset my password?",
    "I can't log in to my account!",
    "Photosynthesis turns light into chemical energy.",
    "The train to Zürich leaves at 7:45, from platform 12.",
    "Stir the onions until they are soft, then add the rice.",
    "She scored twice in the second half.",
    "The compiler rejects the program because a semicolon is missing.",
    "Heavy snow closed the mountain pass overnight.",
    "Thanks.",
    "The treaty ended thirty years of war, although neither side got what it had asked for.",
    "Take two tablets a day with water.",
    "This hotel was noisy, overpriced and far from the beach.",
]
AWKWARD_TEXTS = [
    "",
    "Ça coûte 5 € — «très» CHER… naïve Ångström, İstanbul, Straße, Łódź, Tiếng Việt",
    "e\u0301 zero\u200bwidth\u00a0space\ttab\nline soft\u00adhyphen \x07bell \ufffd",
    "Ἀθῆναι ΟΔΟΣ Ёлка й مَرْحَبًا שָׁלוֹם नमस्ते สวัสดี",
    "東京タワーがある。中文，한국어 \uff21\uff22\uff23 🙂",
    "don't e-mail a.b@c.org $3.50 (50%) x^2 `code` snake_case " + "z" * 101,
    "antidisestablishmentarianism " * 60,
]
ONE_CODEBOOK = ("--bits", 4, "--group", 100_000)
OPTIONS = [(), ("--bits", 8), ("--bits", 6), ("--bits", 5), ("--bits", 4), ONE_CODEBOOK]

failures: list[str] = []
passes: list[str] = []


def check(holds: bool, text: str) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {text}", flush=True)
    (passes if holds else failures).append(text)


class Runner:
    def __init__(self, interpreter: str, model: Path, scratch: Path) -> None:
        self.interpreter, self.model, self.scratch = interpreter, model, scratch

    def run(self, *words: object) -> str:
        command = [self.interpreter, *map(str, words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def embed(self, weights: Path, texts: list[str]) -> np.ndarray:
        out = self.scratch / "embeddings.npy"
        self.run("scripts/examples/minilm.lua", self.model, "--weights", weights, "--save", out, *texts)
        return np.load(out)

    def loaded_bytes(self, weights: Path) -> int:
        return int(self.run("-e", f"weights = wn.load({json.dumps(str(weights))}) print(wn.memory().live)"))

    def cluster(self, *options: object) -> Path:
        out = self.scratch / "clustered.safetensors"
        self.run("scripts/cluster.lua", self.model / "model.safetensors", out, *options)
        return out


def embed_in_torch(model: Path, weights: Path, texts: list[str]) -> np.ndarray:
    tokenizer = AutoTokenizer.from_pretrained(model)
    batch = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
    network = AutoModel.from_pretrained(model)
    if network.load_state_dict(load_for_torch(weights), strict=False).missing_keys:
        raise SystemExit(f"{weights} lacks some of the model's tensors")
    with torch.no_grad():
        tokens = network(**batch).last_hidden_state * batch["attention_mask"][..., None]
    return torch.nn.functional.normalize(tokens.sum(1)).numpy()


def check_embeddings(runner: Runner, weights: Path, dense_weights: Path, title: str) -> None:
    texts = SENTENCES + AWKWARD_TEXTS
    difference = np.abs(
        runner.embed(weights, texts) - embed_in_torch(runner.model, dense_weights, texts)
    ).max()
    check(difference <= 1e-4, f"{title} embeddings differ from PyTorch's by {difference:.1e} (at most 1e-4)")


def check_four_bits(runner: Runner, dense: Path) -> None:
    clustered, expanded = runner.cluster(*ONE_CODEBOOK), runner.scratch / "expanded.safetensors"
    on_disk = dense.stat().st_size / clustered.stat().st_size
    loaded = runner.loaded_bytes(dense) / runner.loaded_bytes(clustered)
    check(on_disk >= 7.5, f"4 bits are {on_disk:.2f} times smaller on disk (at least 7.5)")
    check(loaded >= 7.5, f"4 bits are {loaded:.2f} times smaller when loaded (at least 7.5)")
    runner.run("scripts/cluster.lua", clustered, expanded, "--expand")
    check_embeddings(runner, clustered, expanded, "4-bit")


def check_optimum(runner: Runner, title: str, values: np.ndarray, k: int) -> None:
    path = runner.scratch / "values.npy"
    np.save(path, values)
    quoted = json.dumps(str(path))
    runner.run("-e", f"wn.save({quoted}, wn.cluster(wn.load({quoted}), {k}))")
    exact = values.astype(np.float64)
    labels, centroids = kmeans1d.cluster(exact, k)
    excess = np.square(np.load(path) - exact).sum() / np.square(np.array(centroids)[labels] - exact).sum() - 1
    check(-1e-6 <= excess <= 0.005, f"{title}, k = {k}: {excess:.4%} above the optimum (at most 0.5%)")


def check_optima(runner: Runner, dense: Path) -> None:
    weights = load_file(dense)["embeddings.word_embeddings.weight"].ravel()[:1_000_000]
    random = np.random.default_rng(0)
    with_outliers = np.concatenate([weights[:199_995], [-900, -40, 7, 55, 3000]]).astype(np.float32)
    check_optimum(runner, "a million weights", weights, 16)
    check_optimum(runner, "50,000 weights", weights[:50_000], 256)
    check_optimum(runner, "one row", weights[-384:], 16)
    check_optimum(runner, "weights with outliers", with_outliers, 16)
    check_optimum(runner, "Student's t, 2 degrees", random.standard_t(2, 200_000).astype(np.float32), 16)
    check_optimum(runner, "Cauchy", random.standard_cauchy(200_000).astype(np.float32), 16)


def print_sizes_and_cosines(runner: Runner, dense: Path) -> None:
    reference = runner.embed(dense, SENTENCES)
    print("\n| Options | File, MB | Times smaller | Mean cosine | Least cosine |\n" + "|---" * 5 + "|")
    print(f"| dense | {dense.stat().st_size / 1e6:.2f} | | | |")
    least = {}
    for options in OPTIONS:
        clustered = runner.cluster(*options)
        cosines, size = (runner.embed(clustered, SENTENCES) * reference).sum(1), clustered.stat().st_size
        title = f"`{' '.join(map(str, options))}`" if options else "none"
        sizes, least[title] = f"{size / 1e6:.2f} | {dense.stat().st_size / size:.2f}", cosines.min()
        print(f"| {title} | {sizes} | {cosines.mean():.4f} | {cosines.min():.4f} |", flush=True)
    check(least["none"] > 0.97, f"with no options the least cosine is {least['none']:.4f} (above 0.97)")


def main(interpreter: str) -> None:
    model = Path(snapshot_download(MODEL, allow_patterns=FILES))
    dense = model / "model.safetensors"
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(interpreter, model, Path(scratch))
        check_embeddings(runner, dense, dense, "dense")
        check_four_bits(runner, dense)
        check_optima(runner, dense)
        print_sizes_and_cosines(runner, dense)
    print(f"\nminilm: {len(passes)} passed, {len(failures)} failed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(sys.argv[1])

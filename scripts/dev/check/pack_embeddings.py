"""Packs a real model's token embeddings with pack.lua, and compares the bytes with NumPy's x[mask]."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUBJECTS = [
    "Rain",
    "The old ferry",
    "A surprisingly stubborn goat",
    "Nobody",
    "The committee for weights and measures",
]
ACTIONS = [
    "stops",
    "crosses the river",
    "waits outside",
    "ignores every warning",
    "returns",
    "changes course twice",
]
ENDINGS = [
    "",
    " today",
    " at dawn",
    " without a word",
    " in 1887",
    " because the bridge is closed for repairs",
    ", again",
]
ENDINGS += [
    " while the whole village looks on",
    " (or so they say)",
    " as the light fades over the northern hills",
]


def token_embeddings() -> tuple[np.ndarray, np.ndarray]:
    sentences = [f"{s} {a}{e}." for s, a, e in itertools.product(SUBJECTS, ACTIONS, ENDINGS)]
    batch = AutoTokenizer.from_pretrained(MODEL)(sentences, padding=True, return_tensors="pt")
    with torch.no_grad():
        embeddings = AutoModel.from_pretrained(MODEL)(**batch).last_hidden_state
    return embeddings.numpy(), batch["attention_mask"].numpy().astype(bool)


def main(interpreter: str) -> None:
    x, mask = token_embeddings()
    cases = [
        ([], x, x[mask]),
        (["--time-major"], x.swapaxes(0, 1), x.swapaxes(0, 1)[mask.T]),
        (["--unpack"], x[mask], np.where(mask[..., None], x, 0)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, lengths, out = (str(Path(folder, name)) for name in ("in.npy", "lengths.npy", "out.npy"))
        np.save(lengths, mask.sum(1))
        for flags, given, expected in cases:
            np.save(source, given)
            subprocess.run([interpreter, "scripts/pack.lua", *flags, source, lengths, out], check=True)
            got = np.load(out)
            if (got.shape, got.dtype, got.tobytes()) != (expected.shape, expected.dtype, expected.tobytes()):
                raise SystemExit(f"pack.lua {' '.join(flags)} differs from NumPy")
    print(f"pack: {len(cases)} passed, 0 failed")


if __name__ == "__main__":
    main(sys.argv[1])

"""SmolLM2 in winnow and in llama.cpp: size, quality and tokens a second.

Usage: llama_race.py INTERPRETER FOLDER [quality] [speed], where FOLDER holds what `make check-llama` wrote.
"""

import ctypes
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gguf
import llama_cpp as cpp
import ml_dtypes  # noqa: F401  (gives NumPy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THREADS = len(os.sched_getaffinity(0))
WINDOW, DECODED, ROUNDS = 512, 64, 7
# Each has a type, whether the embedding has it too, and whether the importance matrix is used.
FORMATS = {
    "Q4_0": (cpp.LLAMA_FTYPE_MOSTLY_Q4_0, False, False),
    "IQ4_NL": (cpp.LLAMA_FTYPE_MOSTLY_IQ4_NL, False, True),
    "IQ4_NL-pure": (cpp.LLAMA_FTYPE_MOSTLY_IQ4_NL, True, True),
}


def gguf_name(name: str, config: dict) -> str:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    return str(names.get_name(name, try_suffixes=(".weight",)))


def convert(model: Path, config: dict, path: Path) -> None:
    """As float32, with no tokenizer. llama.cpp turns neighbouring features, not a head's two halves."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, x in load_file(model / "model.safetensors").items():
        is_turned = "q_proj" in name or "k_proj" in name
        ordered = x.reshape(-1, 2, half, x.shape[1]).swapaxes(1, 2).reshape(x.shape) if is_turned else x
        writer.add_tensor(gguf_name(name, config), ordered.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(dense: Path, path: Path, importance: dict[str, np.ndarray]) -> None:
    params = cpp.llama_model_quantize_default_params()
    params.ftype, params.pure, is_calibrated = FORMATS[path.stem]
    floats = ctypes.POINTER(ctypes.c_float)
    entries = [(name.encode(), x.ctypes.data_as(floats), x.size) for name, x in importance.items()]
    table = (cpp.llama_model_imatrix_data * (len(entries) + 1))(*entries)
    if is_calibrated:
        params.imatrix = table
    if cpp.llama_model_quantize(bytes(dense), bytes(path), ctypes.byref(params)) != 0:
        raise SystemExit(f"llama.cpp could not write {path}")


class Peer:
    def __init__(self, path: Path) -> None:
        model = cpp.llama_model_load_from_file(bytes(path), cpp.llama_model_default_params())
        params = cpp.llama_context_default_params()
        params.n_ctx, params.n_threads, params.n_threads_batch = WINDOW, THREADS, THREADS
        self.context = cpp.llama_init_from_model(model, params)
        self.vocabulary = cpp.llama_vocab_n_tokens(cpp.llama_model_get_vocab(model))
        self.batch = cpp.llama_batch_init(WINDOW, 0, 1)

    def logits(self, ids: list[int], first: int, wanted: int) -> np.ndarray:
        """Of the last `wanted` tokens, which follow `first` others."""
        if first == 0:
            cpp.llama_memory_clear(cpp.llama_get_memory(self.context), False)
        batch = self.batch
        batch.n_tokens = len(ids)
        for i, token in enumerate(ids):
            batch.token[i], batch.pos[i], batch.logits[i] = token, first + i, i >= len(ids) - wanted
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
        if cpp.llama_decode(self.context, batch) != 0:
            raise SystemExit("llama.cpp could not decode")
        return np.ctypeslib.as_array(cpp.llama_get_logits(self.context), (wanted, self.vocabulary))

    def predict(self, window: np.ndarray) -> np.ndarray:
        logits = self.logits(window[:-1].tolist(), 0, len(window) - 1)
        logits = logits - logits.max(1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(1, keepdims=True)))

    def time(self, job: str) -> float:
        ids, steps = (list(range(WINDOW)), 1) if job == "prompt" else ([0], DECODED)
        start = time.perf_counter()
        for step in range(steps):
            ids = [int(self.logits(ids, step, 1).argmax())]
        return (WINDOW if job == "prompt" else DECODED) / (time.perf_counter() - start)


def print_quality(folder: Path, windows: np.ndarray) -> None:
    dense = Peer(folder / "dense.gguf")
    wanted = [dense.predict(window) for window in windows]
    print("| llama.cpp | MB | KL | Perplexity |\n|---|---|---|---|")
    for name in ["dense", *FORMATS]:
        path = folder / f"{name}.gguf"
        predicted = wanted if name == "dense" else map(Peer(path).predict, windows)
        losses, divergences = [], []
        for window, got, want in zip(windows, predicted, wanted, strict=True):
            losses.append(-got[np.arange(len(got)), window[1:]].mean())
            divergences.append((np.exp(want) * (want - got)).sum(1).mean())
        scores = f"{np.mean(divergences):.3f} | {np.exp(np.mean(losses)):.2f}"
        print(f"| {name} | {path.stat().st_size / 1e6:.1f} | {scores} |", flush=True)


def winnow_timer(interpreter: str, model: Path, weights: Path) -> Callable[[str], float]:
    command = [interpreter, "scripts/bench/llama_worker.lua", "time", str(model), str(weights)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(job: str) -> float:
        assert process.stdin and process.stdout
        print(job, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return run


def print_speeds(interpreter: str, model: Path, folder: Path) -> None:
    """The best of several rounds, in which the rivals take turns."""
    timers: dict[str, Callable[[str], float]] = {
        f"llama.cpp {name}": Peer(folder / f"{name}.gguf").time for name in FORMATS
    }
    timers["winnow, dense"] = winnow_timer(interpreter, model, model / "model.safetensors")
    for name in ("default", "calibrated"):
        timers[f"winnow, {name}"] = winnow_timer(interpreter, model, folder / f"{name}.safetensors")
    best = {(name, job): 0.0 for name in timers for job in ("decode", "prompt")}
    for job in ["decode"] * ROUNDS + ["prompt"] * 2:
        for name, timer in timers.items():
            time.sleep(0.05)  # the last one's threads stop spinning
            best[name, job] = max(best[name, job], timer(job))
    print(f"| Tokens a second, {THREADS} threads | Decoding | A prompt of {WINDOW} |\n|---|---|---|")
    for name in timers:
        print(f"| {name} | {best[name, 'decode']:.0f} | {best[name, 'prompt']:.0f} |")


@cpp.llama_log_callback
def ignore_log(level: int, text: bytes, data: ctypes.c_void_p) -> None:
    pass


def main(interpreter: str, folder: Path, parts: list[str]) -> None:
    model = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    config, prepared = json.loads((model / "config.json").read_text()), folder / "importance.safetensors"
    cpp.llama_log_set(ignore_log, ctypes.c_void_p())
    cpp.llama_backend_init()
    if not prepared.exists():
        texts = [folder / "jargon-text.txt", folder / "debian-history.txt"]
        subprocess.run(
            [interpreter, "scripts/bench/llama_worker.lua", "prepare", model, *texts, prepared], check=True
        )
    importance = load_file(prepared)
    windows = importance.pop("windows")
    if not (folder / "dense.gguf").exists():
        convert(model, config, folder / "dense.gguf")
    for path in (folder / f"{name}.gguf" for name in FORMATS):
        if not path.exists():
            quantize(
                folder / "dense.gguf", path, {gguf_name(name, config): x for name, x in importance.items()}
            )
    if "quality" in parts:
        print_quality(folder, windows)
    if "speed" in parts:
        print_speeds(interpreter, model, folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:] or ["quality", "speed"])

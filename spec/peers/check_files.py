"""Passes files between winnow and NumPy, PyTorch and safetensors, both ways. Usage: check_files.py WINNOW"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax.numpy
import numpy as np
import safetensors.torch
import torch
from safetensors import safe_open

ROOT = Path(__file__).resolve().parents[2]
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
WIDENED = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}
SHAPES = [(), (0, 3), (5,), (3, 4, 5), (700, 401)]
RANDOM = np.random.default_rng(0)

Lua = Callable[[str], None]


def sample(dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    """Random bits, so that floats include subnormals and NaNs with payloads."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = RANDOM.integers(0, 2 if dtype == "bool" else 256, size, dtype="uint8").view(dtype)
    return (raw >> np.uint64(1) if dtype == "uint64" else raw).reshape(shape)


def samples() -> dict[str, np.ndarray]:
    return {
        f"{dtype}-{i}": sample(dtype, shape)
        for dtype in [*DTYPES, *WIDENED]
        for i, shape in enumerate(SHAPES)
    }


def expect(got: np.ndarray, sent: np.ndarray, what: str) -> None:
    want = sent.astype(WIDENED.get(sent.dtype.name, sent.dtype.name))
    if (got.dtype, got.shape, got.tobytes()) != (want.dtype, want.shape, want.tobytes()):
        sys.exit(f"{what}: winnow gave {got!r}, not {want!r}")


def check_npy(folder: Path, lua: Lua) -> int:
    arrays = {}
    for name, array in samples().items():
        arrays[name] = array
        arrays[name + "-fortran"] = array.copy(order="F")
        arrays[name + "-big"] = array.astype(array.dtype.newbyteorder(">"))
    for i, (name, array) in enumerate(arrays.items()):
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=(1 + i // 3 % 3, 0))
    lua(
        "\n".join(
            f"wn.save('{name}-back.npy', wn.load('{name}.npy', {{mmap = {i} % 2 == 0}}))"
            for i, name in enumerate(arrays)
        )
    )
    for name, array in arrays.items():
        expect(np.load(folder / f"{name}-back.npy"), array, name + ".npy")
    return len(arrays)


def check_npz(folder: Path, lua: Lua) -> int:
    arrays: dict[str, Any] = samples() | {name: sample("int8", (2,)) for name in ("a/é", "\x01\t\x1b")}
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "deflated.npz", **arrays)
    lua(
        "wn.save('a.npz', wn.load('stored.npz'), {compress = true}) wn.save('b.npz', wn.load('deflated.npz'))"
    )
    for path in ("a.npz", "b.npz"):
        with np.load(folder / path) as back:
            assert back.files == sorted(arrays)
            for name, array in arrays.items():
                expect(back[name], array, f"{name} in {path}")
    return 2 * len(arrays)


def check_safetensors(folder: Path, lua: Lua) -> int:
    arrays, halves = samples(), sample("int16", (9, 7))
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    tensors["bfloat16"] = torch.from_numpy(halves).view(torch.bfloat16)
    metadata = {"format": "pt", "é\n": '"\\\U0001f600'}
    safetensors.torch.save_file(tensors, folder / "a.safetensors", metadata)
    lua("local all, metadata = wn.load('a.safetensors') wn.save('b.safetensors', all, {metadata = metadata})")
    with safe_open(folder / "b.safetensors", "pt") as back:
        assert back.metadata() == metadata and sorted(back.keys()) == sorted(tensors)
        assert back.get_tensor("bfloat16").dtype == torch.bfloat16
        expect(back.get_tensor("bfloat16").view(torch.int16).numpy(), halves, "bfloat16")
        for name, array in arrays.items():
            expect(back.get_tensor(name).numpy(), array, name + " in .safetensors")
    return len(tensors)


def check_float8(folder: Path, lua: Lua) -> int:
    codes = torch.arange(256, dtype=torch.uint8)
    tensors = {str(dtype): codes.clone().view(dtype) for dtype in (torch.float8_e4m3fn, torch.float8_e5m2)}
    safetensors.torch.save_file(tensors, folder / "a.safetensors")
    lua("wn.save('b.safetensors', (wn.load('a.safetensors')))")
    for name, back in safetensors.torch.load_file(folder / "b.safetensors").items():
        got, want = (x.nan_to_num(7.25, torch.inf, -torch.inf) for x in (back, tensors[name].bfloat16()))
        expect(got.view(torch.int16).numpy(), want.view(torch.int16).numpy(), name)
    return len(tensors)


def check_raw_bfloat16(folder: Path, lua: Lua) -> int:
    halves = sample("int16", (9, 7))
    np.savez(folder / "a.npz", w=halves.view(jax.numpy.bfloat16), format=np.bytes_("csr"))
    lua("wn.save('b.safetensors', (wn.load('a.npz', {dtype = 'bfloat16', names = {'w'}})))")
    back = safetensors.torch.load_file(folder / "b.safetensors")["w"]
    assert back.dtype == torch.bfloat16
    expect(back.view(torch.int16).numpy(), halves, "JAX's bfloat16")
    return 1


def check_shards(folder: Path, lua: Lua) -> int:
    arrays = samples()
    shard_of = {name: f"model-0000{i % 3 + 1}-of-00003.safetensors" for i, name in enumerate(arrays)}
    for shard in set(shard_of.values()):
        part = {name: torch.from_numpy(array) for name, array in arrays.items() if shard_of[name] == shard}
        safetensors.torch.save_file(part, folder / shard, {"format": "pt"})
    index = {"metadata": {"total_size": sum(a.nbytes for a in arrays.values())}, "weight_map": shard_of}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    lua("wn.save('b.npz', (wn.load('model.safetensors.index.json', {mmap = true})))")
    with np.load(folder / "b.npz") as back:
        assert back.files == sorted(arrays)
        for name, array in arrays.items():
            expect(back[name], array, name + " in a shard")
    return len(arrays)


def check_txt(folder: Path, lua: Lua) -> int:
    array, delimiters = RANDOM.standard_normal((50, 2)), [" ", "\t", ",", ", ", ";"]
    for delimiter in delimiters:
        np.savetxt(
            folder / "a.txt", array, delimiter=delimiter, header=f"x{delimiter}y", footer="the very end"
        )
        lua("wn.save('a.npy', (wn.load('a.txt', {columns = {'x', 'y'}})))")
        expect(np.load(folder / "a.npy"), array, f"savetxt with {delimiter!r}")
    return len(delimiters)


def check_csv(folder: Path, lua: Lua) -> int:
    arrays = {dtype: sample(dtype, (2000, 3)) for dtype in DTYPES}
    for dtype, array in arrays.items():
        is_float = array.dtype.kind == "f"
        if is_float:
            array[np.isnan(array)] = np.nan
        np.savetxt(folder / "a.csv", array, fmt="%.18e" if is_float else "%d", header="x y z")
        lua(
            f"local x, names = wn.load('a.csv', {{dtype = '{dtype}'}})"
            "wn.save('a.npy', x) wn.save('b.csv', x, {columns = names})"
        )
        expect(np.load(folder / "a.npy"), array, dtype + " from savetxt")
        expect(np.loadtxt(folder / "b.csv", dtype, delimiter=",", skiprows=1), array, dtype + " to loadtxt")
    return 2 * len(arrays)


def documented_code() -> str:
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/files.md").read_text(), re.DOTALL)
    return str(code)


def documented_decoder() -> Any:
    names: dict[str, Any] = {}
    exec(documented_code(), names)
    return names["decode"]


def check_codebooks(folder: Path, lua: Lua) -> int:
    decode, counts = documented_decoder(), [1, 2, 3, 8, 16, 17, 64, 100, 256, 257, 65536]
    for k in counts:
        centroids, codes = RANDOM.standard_normal((3, k), dtype="float32"), RANDOM.integers(0, k, (11, 7))
        np.savez(folder / "parts.npz", centroids=centroids, codes=codes + 1)
        lua("""
            local parts = wn.load("parts.npz")
            local w = wn.codebook(parts.centroids, parts.codes, {group = 4})
            local plain = wn.codebook(parts.centroids[2], parts.codes)
            wn.save("w.safetensors", {plain = plain, grouped = w, view = w:narrow(1, 3, 6):t()})""")
        grouped = centroids[np.arange(11)[:, None] // 4, codes]
        for name, want in {"plain": centroids[1][codes], "grouped": grouped, "view": grouped[2:8].T}.items():
            expect(decode(folder / "w.safetensors", name), want, f"the {name} codebook of {k}")
    lua("""wn.save("w.safetensors", {w = wn.codebook(wn.tensor({-1.5, 3}):to("bfloat16"), {2, 1, 2})})""")
    # In a process of its own, where nothing but the manual's code has taught NumPy that dtype.
    script = documented_code() + "\nassert decode('w.safetensors', 'w').tolist() == [3, -1.5, 3]"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return 3 * len(counts) + 1


def main() -> None:
    winnow = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:

        def lua(script: str) -> None:
            subprocess.run([winnow, "-"], input=script, text=True, cwd=folder, check=True)

        for check in (
            check_npy,
            check_npz,
            check_safetensors,
            check_float8,
            check_raw_bfloat16,
            check_shards,
            check_txt,
            check_csv,
            check_codebooks,
        ):
            count = check(Path(folder), lua)
            print(f"{check.__name__.removeprefix('check_')}: {count} arrays agree bit for bit")


if __name__ == "__main__":
    main()

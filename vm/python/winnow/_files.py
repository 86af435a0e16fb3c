"""winnow.save and winnow.load. A load checks the whole file against the module before it changes anything."""

import os
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from . import _arrays, _core, _lua, _torch
from ._codebook import Codebook
from ._weights import Weight, parts_of, weights_of

Stored: TypeAlias = Tensor | dict[str, Any]


def _checked_path(label: str, path: Any, *endings: str) -> bytes:
    if not os.fsdecode(path).lower().endswith(endings):
        raise ValueError(f"{label}: the path must end in {' or '.join(endings)}, not {os.fsdecode(path)!r}")
    return os.fsencode(path)


def save(module: nn.Module, path: Any) -> None:
    tensors: dict[str, Stored] = {}
    for weight in weights_of("save", module):
        value = weight.value
        _arrays.check_dtypes(f"save: {weight.names[0]}", [value])
        tensors[weight.names[0]] = parts_of(value) if isinstance(value, Codebook) else value.detach().cpu()
    request = {"path": _checked_path("save", path, ".safetensors"), "tensors": tensors}
    _lua.State("models.lua").run("save", request, _torch)


def _are_equal(a: Stored, b: Stored) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return all(_are_equal(a[key], b[key]) for key in a)
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return torch.equal(a, b)
    return type(a) is type(b) and a == b


def _problem(weight: Weight, found: dict[str, Stored]) -> str | None:
    (name, stored), *others = found.items()
    shape = list(stored["shape"] if isinstance(stored, dict) else stored.shape)
    if shape != list(weight.value.shape):
        return f"{name} is {shape} in the file, but {list(weight.value.shape)} in the module"
    for other_name, other in others:
        if not _are_equal(stored, other):
            return f"{name} and {other_name} are tied in the module, but differ in the file"
    return None


def _listed(title: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return [f"{title} {', '.join(names[:5])}{more} (strict=False allows that)"] if names else []


def _store_codebook(weight: Weight, new: Codebook) -> None:
    """In place where it can, since an optimiser may hold the centroids."""
    old = weight.value
    fits = isinstance(old, Codebook) and old._layout == new._layout and not old.centroids.is_meta
    if fits and old.centroids.shape == new.centroids.shape:
        old.centroids.copy_(new.centroids)
        old.codes = new.codes
    else:
        weight.replace(new)


def _check_buffers(module: nn.Module) -> None:
    """No file holds a buffer that is not persistent, so one with no values would stay so."""
    for path, layer in module.named_modules():
        for name in layer._non_persistent_buffers_set:
            if getattr(layer._buffers.get(name), "is_meta", False):
                raise ValueError(
                    f"load: the buffer {f'{path}.{name}'.lstrip('.')} is on the meta device, and no file "
                    "holds it; put only the parameters there, as accelerate's init_empty_weights does"
                )


def _store(weight: Weight, stored: Stored) -> None:
    old = weight.value
    if isinstance(stored, dict):
        _store_codebook(weight, weight.codebook_of(stored))
    elif isinstance(old, Tensor) and not old.is_meta:
        old.copy_(stored)
    else:
        new = stored.to(weight.device(), old.dtype, copy=True)
        weight.replace(
            nn.Parameter(new, old.requires_grad) if isinstance(old, (nn.Parameter, Codebook)) else new
        )


@torch.no_grad()
def load(module: nn.Module, path: Any, strict: bool) -> None:
    weights = weights_of("load", module)
    _check_buffers(module)
    request = {
        "path": _checked_path("load", path, ".safetensors", ".safetensors.index.json"),
        "packable": {name: True for weight in weights if weight.can_be_packed() for name in weight.names},
    }
    tensors = _lua.State("models.lua").run("load", request, _torch) or {}
    found = [{name: tensors.pop(name) for name in weight.names if name in tensors} for weight in weights]
    pairs = list(zip(weights, found, strict=True))
    problems = [problem for weight, stored in pairs if stored and (problem := _problem(weight, stored))]
    if strict:
        problems += _listed("the file lacks", [weight.names[0] for weight, stored in pairs if not stored])
        problems += _listed("the module lacks", sorted(tensors))
    elif not any(found):
        problems.append("the file and the module have no name in common")
    if problems:
        raise ValueError(f"load: {os.fsdecode(path)}: {'; '.join(problems[:5])}")
    for weight, stored in pairs:
        if stored:
            _store(weight, next(iter(stored.values())))
        stored.clear()
    _core.empty_cache()

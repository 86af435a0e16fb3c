"""Finding a module's weights, and exchanging them for codebooks. Tied weights are one, and stay tied."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from . import _core
from ._codebook import Codebook


@dataclass
class Weight:
    """A parameter, buffer or codebook, with all its names and the places that hold it."""

    value: Tensor | Codebook
    names: list[str] = field(default_factory=list)
    places: list[tuple[nn.Module, str]] = field(default_factory=list)

    def is_only_of(self, *kinds: type) -> bool:
        """Whether it is a trainable matrix, and nothing but the `weight` of layers of these kinds."""
        return isinstance(self.value, (nn.Parameter, Codebook)) and all(
            name == "weight" and isinstance(layer, kinds) and _is_plain(layer) for layer, name in self.places
        )

    def can_be_packed(self) -> bool:
        """transformers' Conv1D is a Linear with its weight transposed."""
        transposed = [type(layer) for layer, _ in self.places if type(layer).__name__ == "Conv1D"]
        return self.value.ndim == 2 and self.is_only_of(nn.Linear, nn.Embedding, *transposed)

    def device(self) -> torch.device:
        return torch.device("cpu") if self.value.device.type == "meta" else self.value.device

    def replace(self, value: Tensor | Codebook) -> None:
        for layer, name in self.places:
            if isinstance(value, Codebook) != isinstance(self.value, Codebook):
                delattr(layer, name)
            setattr(layer, name, value)

    def codebook_of(self, parts: dict[str, Any]) -> Codebook:
        """From what models.lua gives. The engine wants a centroid for every code, used or not."""
        centroids, device = parts["centroids"].to(self.value.dtype), self.device()
        count = centroids.shape[-1]
        wanted = 1 << (16 if count > 256 else max(1, (count - 1).bit_length()))
        centroids = centroids[..., torch.arange(wanted, device="cpu").clamp(max=count - 1)]
        codes = torch.nn.functional.pad(parts["codes"], (0, _core.CODES_MARGIN))
        trained = nn.Parameter(centroids.to(device), self.value.requires_grad)
        codebook = Codebook(trained, codes.to(device), [*parts["shape"], parts["group"]])
        return codebook.train(self.places[0][0].training)


def _is_plain(layer: nn.Module) -> bool:
    """Some embeddings rewrite their rows, or need a gradient for each."""
    return not isinstance(layer, nn.Embedding) or not (
        layer.max_norm or layer.scale_grad_by_freq or layer.sparse
    )


def parts_of(codebook: Codebook) -> dict[str, Any]:
    """For models.lua."""
    *shape, group = codebook._layout
    return {
        "centroids": codebook.centroids.detach().cpu(),
        "codes": codebook.codes.cpu(),
        "shape": shape,
        "group": group,
    }


def weights_of(label: str, module: nn.Module) -> list[Weight]:
    """All that a state_dict would hold, in its order, but with each codebook whole."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"{label}: takes a torch.nn.Module, not {type(module).__name__}")
    weights: dict[int, Weight] = {}
    for path, layer in module.named_modules(remove_duplicate=False):
        if isinstance(layer, Codebook):
            continue
        codebooks = {name: child for name, child in layer._modules.items() if isinstance(child, Codebook)}
        for name, value in {**codebooks, **layer._parameters, **layer._buffers}.items():
            if value is not None and name not in layer._non_persistent_buffers_set:
                weight = weights.setdefault(id(value), Weight(value))
                weight.names.append(f"{path}.{name}" if path else name)
                if not any(layer is known and name == its for known, its in weight.places):
                    weight.places.append((layer, name))
    return list(weights.values())

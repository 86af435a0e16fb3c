"""Trains scripts/examples/train_experts.lua's model beside a PyTorch twin, on the same weights and data."""

import gzip
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

TEXT = Path("/usr/share/doc/jargon-text/jargon.txt.gz")
STEPS, ROUNDS = 100, 5

# Saves the start and the batches, then prints the losses and the seconds of a step in one run.
DRIVER = """
package.path = "scripts/examples/?.lua;" .. package.path
local model, folder, steps = require("train_experts"), %r, %d
wn.manual_seed(0)
local text, params, optimizer, batches = model.read(folder .. "/text"), model.new(), model.optimizer(), {}
for step = 1, steps do batches[step] = model.batch(text, step) end
wn.save(folder .. "/start.safetensors", wn.tree.flatten({ params = params, batches = wn.stack(batches) }))
local seconds = {}
for step = 1, steps do
  local started = wn.clock()
  print(model.step(params, optimizer, batches[step]))
  seconds[step] = wn.clock() - started
end
print(wn.tensor(seconds):median())
"""


def twin_loss(p: dict[str, torch.Tensor], windows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    contexts, labels = windows[:, :-1], windows[:, -1]
    h = F.embedding_bag(contexts + torch.arange(contexts.shape[1]) * 256, p["table"], mode="sum")
    shares = F.linear(h, p["router"]).softmax(1)
    gate, expert = shares.max(1)
    order = expert.argsort(stable=True)
    groups = h.index_select(0, order).split(expert.bincount(minlength=len(p["router"])).tolist())
    pieces = zip(groups, p["experts.up"].unbind(), p["experts.down"].unbind(), strict=True)
    mixed = torch.cat([(x @ up).relu_() @ down for x, up, down in pieces])
    h = h.index_add(0, order, mixed * gate.index_select(0, order)[:, None])
    loss = F.cross_entropy(F.linear(h, p["head.weight"], p["head.bias"]), labels)
    return loss + shares.mean(0).square().sum() * (0.01 * shares.shape[1]), loss


def run_twin(start: dict[str, torch.Tensor]) -> tuple[list[float], float]:
    p = {name[7:]: x.clone().requires_grad_() for name, x in start.items() if name.startswith("params.")}
    optimizer = torch.optim.Adam(p.values(), lr=4e-3, fused=True)
    losses, seconds = [], []
    for windows in start["batches"] - 1:
        started = time.perf_counter()
        optimizer.zero_grad()
        total, loss = twin_loss(p, windows)
        total.backward()
        torch.nn.utils.clip_grad_norm_(p.values(), 1.0, foreach=True)
        optimizer.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - started)
    return losses, statistics.median(seconds)


def resumes_exactly(interpreter: str, folder: Path) -> bool:
    def train(name: str, *flags: str) -> bytes:
        script = [interpreter, "scripts/examples/train_experts.lua", str(folder / "text")]
        subprocess.run([*script, "--checkpoint", str(folder / name), *flags], check=True, capture_output=True)
        return (folder / name).read_bytes()

    train("broken.safetensors", "--steps", "37")
    return train("broken.safetensors", "--steps", "100", "--resume") == train(
        "whole.safetensors", "--steps", "100"
    )


def main(interpreter: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "text").write_bytes(gzip.decompress(TEXT.read_bytes()))
        ours, theirs = [], []
        for _ in range(ROUNDS):
            output = subprocess.check_output([interpreter, "-e", DRIVER % (name, STEPS)], text=True)
            *losses, seconds = map(float, output.split())
            wanted, twin_seconds = run_twin(load_file(folder / "start.safetensors"))
            ours.append(seconds)
            theirs.append(twin_seconds)
            time.sleep(0.3)  # PyTorch's threads spin for a while
        gap = max(abs(a - b) for a, b in zip(losses, wanted, strict=True))
        resumes = resumes_exactly(interpreter, folder)
    print(f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}, at most {gap:.1e} from PyTorch's.")
    print(
        f"A step took {min(ours) * 1e3:.2f} ms, and PyTorch's {min(theirs) * 1e3:.2f}: "
        f"{min(theirs) / min(ours):.2f} times as fast."
    )
    print(f"A resumed run {'equals' if resumes else 'DIFFERS FROM'} an unbroken one.")
    return int(gap > 1e-3 or not resumes)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

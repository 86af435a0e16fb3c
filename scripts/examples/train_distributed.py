"""Trains experts on the real frames of padded batches, in one process or in several:

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 scripts/examples/train_distributed.py OUT.safetensors

Each worker takes its share of every batch, so all reach the weights that one process reaches alone.
"""

import os
import sys

import torch
import torch.distributed as dist
import winnow
from torch import Tensor, nn

SEQUENCES, TIME, WIDTH, EXPERTS, CLASSES, STEPS = 16, 12, 32, 4, 32, 50


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS)
        self.experts = nn.Parameter(torch.randn(EXPERTS, WIDTH, WIDTH) / WIDTH**0.5)
        self.pool = winnow.function(
            'return function(x, lengths) return x:segment_reduce("mean", {lengths = lengths}) end'
        )
        self.head = winnow.cluster(nn.Linear(WIDTH, CLASSES), bits=4)

    def forward(self, padded: Tensor, lengths: Tensor) -> Tensor:
        frames = winnow.masked_select(padded, winnow.sequence_mask(lengths, maxlen=TIME))
        gates, chosen = self.router(frames).softmax(1).max(1)
        states = frames + winnow.gather_mm(frames, self.experts, chosen) * gates[:, None]
        return self.head(self.pool(states, winnow.integers(lengths)))


def batch() -> tuple[Tensor, Tensor, Tensor]:
    """Noisy frames, in which the feature of the sequence's class stands out."""
    labels = torch.randint(CLASSES, (SEQUENCES,))
    padded = torch.randn(SEQUENCES, TIME, WIDTH) + 4 * torch.eye(CLASSES, WIDTH)[labels, None]
    return padded, torch.randint(1, TIME + 1, (SEQUENCES,)), labels


def main(path: str) -> None:
    rank, workers = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if SEQUENCES % workers:
        sys.exit(f"The number of workers must divide {SEQUENCES}.")
    torch.manual_seed(0)
    model = Classifier()
    trained: nn.Module = model
    if workers > 1:
        dist.init_process_group("gloo")
        trained = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(STEPS):
        padded, lengths, labels = (x[rank::workers] for x in batch())
        loss = nn.functional.cross_entropy(trained(padded, lengths), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0 and step in (0, STEPS - 1):
            print(f"step {step}: loss {loss.item():.3f}")
    if rank == 0:
        winnow.save(model, path)
    if workers > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])

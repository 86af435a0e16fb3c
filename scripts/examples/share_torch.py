"""Lends a PyTorch tensor to a Lua function, with no copy. Run `pip install .` first; see docs/python.md."""

import torch
import winnow

SCRIPT = """
return function(batch, lengths)
  local is_real = wn.sequence_mask(lengths, {maxlen = batch:size(2)})
  return batch:masked_fill(~is_real, 0), batch[is_real]
end
"""


def main() -> None:
    batch, lengths = torch.arange(1, 10).reshape(3, 3), torch.tensor([2, 1, 3])
    batch, packed = winnow.function(SCRIPT)(winnow.integers(batch), winnow.integers(lengths))
    print("batch:", batch.tolist())
    print("packed:", packed.tolist())


if __name__ == "__main__":
    main()

"""What only a GPU can show. `make gpu-check` runs these."""

import pytest
import torch
import winnow
from torch.testing import assert_close

# About half a second of the GPU's clock.
LONG = 1 << 30


@pytest.fixture
def stream(device):
    if device != "cuda":
        pytest.skip("it needs a GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        yield torch.cuda.current_stream()


def test_a_promised_selection_follows_the_stream_and_never_waits(stream):
    x, mask = torch.zeros(64, 8, device="cuda", requires_grad=True), torch.arange(64, device="cuda") % 4 == 0

    def select():
        rows = winnow.masked_select(x + 1, mask, mask_len=16)
        return rows, torch.autograd.grad(rows.sum(), x)[0]

    select()  # The driver may wait as it loads a kernel.
    x.data.fill_(2)
    stream.synchronize()
    torch.cuda._sleep(LONG)
    rows, gradient = select()
    assert not stream.query()
    assert_close((rows, gradient), (torch.full_like(rows, 3), mask[:, None].expand_as(x).float()))

"""Clustered modules. The oracle is PyTorch on dense weights, which `cluster.lua --expand` writes."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
import transformers
import winnow
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close


def tied_network():
    network = nn.Sequential(
        nn.Embedding(300, 32, padding_idx=7), nn.Linear(32, 32), nn.LayerNorm(32), nn.Linear(32, 300)
    )
    network[3].weight = network[0].weight
    return network


def llama():
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(
        vocab_size=200, tie_word_embeddings=True, initializer_range=0.3, **sizes
    )
    return transformers.LlamaForCausalLM(config).eval()


def gpt2():
    sizes = {"n_embd": 48, "n_head": 2, "n_layer": 1, "n_positions": 32, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=200, **sizes)).eval()


def bytes_of(module):
    return sum(x.untyped_storage().nbytes() for x in (*module.parameters(), *module.buffers()))


IDS = torch.tensor([[5, 7, 199, 0], [7, 1, 1, 2]])


@pytest.fixture
def script(interpreter, root):
    return lambda *words: interpreter(root / "scripts/cluster.lua", *words)


@pytest.fixture
def expanded(script, tmp_path):
    def weights_of(module):
        winnow.save(module, tmp_path / "saved.safetensors")
        script(tmp_path / "saved.safetensors", tmp_path / "expanded.safetensors", "--expand")
        return load_file(tmp_path / "expanded.safetensors")

    return weights_of


@pytest.mark.parametrize("make", [llama, gpt2])
def test_a_file_of_cluster_lua_generates_and_trains_in_transformers(make, script, tmp_path, device):
    small, dense_path = tmp_path / "small.safetensors", tmp_path / "dense.safetensors"
    make().save_pretrained(tmp_path)
    script(tmp_path / "model.safetensors", small, "--bits", "4")
    script(small, dense_path, "--expand")
    model, dense, ids = winnow.load(make(), small).to(device), make().to(device), IDS.to(device)
    assert dense.load_state_dict(load_file(dense_path), strict=False).missing_keys == ["lm_head.weight"]
    assert bytes_of(model) <= 1.1 * small.stat().st_size < bytes_of(dense) / 4
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert_close(model(ids).logits, dense(ids).logits, rtol=1e-4, atol=1e-4)
    assert_close(*(each.generate(ids[:1], max_new_tokens=8, do_sample=False) for each in (model, dense)))

    optimizer, losses = (
        torch.optim.Adam([p for n, p in model.named_parameters() if "centroids" in n], 1e-3),
        [],
    )
    for _ in range(4):
        losses.append(model(ids, labels=ids).loss)
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    winnow.save(model, small)
    assert_close(winnow.load(make().to(device), small)(ids).logits, model(ids).logits, rtol=0, atol=0)


@pytest.mark.parametrize("bits", [None, 3])
def test_cluster_makes_what_cluster_lua_makes(bits, script, expanded, tmp_path):
    model, paths = llama(), [tmp_path / f"{name}.safetensors" for name in ("model", "small", "dense")]
    model.save_pretrained(tmp_path)
    script(*paths[:2], *(["--bits", str(bits)] if bits else []))
    script(*paths[1:], "--expand")
    assert winnow.cluster(model, bits=bits) is model
    assert_close(expanded(model), load_file(paths[2]), rtol=0, atol=0)


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_a_centroids_gradient_is_the_sum_of_its_weights(bits, expanded, device):
    network, dense = winnow.cluster(tied_network().to(device), bits=bits), tied_network()
    dense.load_state_dict(expanded(network), strict=False)
    for each, ids in ((network, IDS.to(device)), (dense, IDS)):
        each(ids).sin().sum().backward()
    assert_close(network[2].weight.grad.cpu(), dense[2].weight.grad, rtol=1e-4, atol=1e-4)
    for layer in (0, 1):
        centroids, weight = network[layer].weight.centroids, dense[layer].weight
        sums = [weight.grad[weight == value].sum() for value in centroids.flatten().tolist()]
        assert_close(centroids.grad.flatten().cpu(), torch.stack(sums), rtol=1e-4, atol=1e-3)


def test_first_and_second_derivatives_equal_finite_differences(device):
    weight = winnow.cluster(nn.Linear(40, 50).double(), bits=1).to(device).weight
    x, ids = (
        torch.randn(2, 3, 40, dtype=torch.float64, device=device),
        torch.tensor([49, 0, 49], device=device),
    )
    assert weight.centroids.ndim == 2

    def call(_centroids, x):
        return F.linear(x, weight), F.embedding(ids, weight)

    inputs = (weight.centroids, x.requires_grad_())
    assert torch.autograd.gradcheck(call, inputs, fast_mode=True, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True, nondet_tol=1e-12)


def test_calibration_lowers_the_error_on_such_inputs():
    layer, mixing = nn.Sequential(nn.Dropout(), nn.Linear(128, 64)), torch.randn(16, 128)
    batches = [torch.randn(50, 16) @ mixing, (torch.randn(5, 10, 16) @ mixing,), {"input": mixing}]
    plain = winnow.cluster(copy.deepcopy(layer), bits=3)
    fitted = winnow.cluster(copy.deepcopy(layer), bits=3, calibration=iter(batches))
    assert fitted[0].training
    x = torch.randn(100, 16) @ mixing
    assert F.mse_loss(fitted[1](x), layer[1](x)) < F.mse_loss(plain[1](x), layer[1](x)) / 10


def test_it_is_an_ordinary_module(tmp_path):
    network = winnow.cluster(tied_network(), bits=4)
    wanted = network(IDS)
    restored = winnow.cluster(tied_network(), bits=4)
    torch.save(network.state_dict(), tmp_path / "state.pt")
    restored.load_state_dict(torch.load(tmp_path / "state.pt"))
    for other in (pickle.loads(pickle.dumps(network)), copy.deepcopy(network), restored):
        assert_close(other(IDS), wanted, rtol=0, atol=0)
        assert other[0].weight is other[3].weight
        other[1].weight.centroids.data.zero_()
    assert_close(network(IDS), wanted, rtol=0, atol=0)
    assert "[300, 32], bits=4" in repr(network)
    assert_close(torch.compile(network, fullgraph=True, backend="aot_eager")(IDS), wanted)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(network(IDS), wanted.bfloat16(), rtol=0.05, atol=0.3)
    assert network(IDS[:0]).shape == (0, 4, 300)
    assert_close(network.double()(IDS), wanted.double(), rtol=1e-4, atol=1e-4)
    assert_close(network.bfloat16()(IDS), wanted.bfloat16(), rtol=0.05, atol=0.3)


def test_layers_that_read_a_weight_themselves_get_its_values(expanded):
    layer, x = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True).eval(), torch.randn(2, 5, 32)
    clustered = winnow.cluster(copy.deepcopy(layer), bits=4)
    layer.load_state_dict(expanded(clustered))
    assert_close(clustered.linear1.weight.dense(), layer.linear1.weight)
    with torch.no_grad():
        assert_close(clustered(x), layer(x))


def test_what_cannot_be_packed_stays_dense():
    network = nn.ModuleList(
        [nn.Linear(8, 8), nn.Embedding(64, 64, max_norm=1), nn.Linear(64, 64), nn.Linear(64, 64)]
    )
    network.shared = network[2].weight
    network[3].requires_grad_(False)
    winnow.cluster(network)
    assert [isinstance(layer.weight, nn.Parameter) for layer in network] == [True, True, True, False]
    assert not network[3].weight.centroids.requires_grad


@pytest.mark.parametrize(
    "codebook",
    [
        "wn.cluster(w, 5, {group = 7})",
        "wn.cluster(w, 300)",
        "wn.cluster(w, 1)",
        "wn.cluster(w:t(), 4, {group = 2}):t()",
    ],
)
def test_any_codebook_of_wn_save_loads(codebook, interpreter, tmp_path):
    path = tmp_path / "layer.safetensors"
    interpreter(
        "-e",
        f"""local wn = require "winnow" local w = wn.randn(31, 33) local c = {codebook}
        wn.save("{path}", {{weight = c, bias = wn.cluster(wn.ones(31), 2)}})
        wn.save("{path}.safetensors", {{w = c:clone()}})""",
    )
    layer, x = winnow.load(nn.Linear(33, 31, device="meta"), path), torch.randn(3, 33)
    assert_close(layer(x), x @ load_file(f"{path}.safetensors")["w"].T + 1)


def test_an_optimiser_keeps_its_centroids_through_a_load(tmp_path):
    saved, network = (winnow.cluster(tied_network(), bits=4) for _ in range(2))
    winnow.save(saved, tmp_path / "checkpoint.safetensors")
    held = list(network.parameters())
    winnow.load(network, tmp_path / "checkpoint.safetensors")
    assert list(map(id, network.parameters())) == list(map(id, held))
    assert_close(network(IDS), saved(IDS), rtol=0, atol=0)


def test_the_meta_device_may_hold_parameters_but_no_buffer_that_a_file_lacks(tmp_path):
    model, path = winnow.cluster(llama(), bits=4), tmp_path / "small.safetensors"
    winnow.save(model, path)
    with torch.device("meta"):
        empty = llama()
    with pytest.raises(ValueError, match=r"the buffer model\.rotary_emb\..* is on the meta device"):
        winnow.load(empty, path)
    empty.model.rotary_emb = model.model.rotary_emb
    assert_close(winnow.load(empty, path)(IDS).logits, model(IDS).logits, rtol=0, atol=0)


def test_a_dense_file_makes_a_clustered_module_dense_again(tmp_path):
    network, path = tied_network(), tmp_path / "dense.safetensors"
    winnow.save(network, path)
    other = winnow.load(winnow.cluster(tied_network()), path)
    assert_close(other.state_dict(), network.state_dict(), rtol=0, atol=0)
    assert other[0].weight is other[3].weight


@pytest.mark.parametrize(
    "change, message",
    [
        ({"1.bias": None}, "the file lacks 1.bias"),
        ({"extra": torch.ones(1)}, "the module lacks extra"),
        ({"3.bias": torch.ones(1)}, r"3.bias is \[1\] in the file, but \[300\]"),
        ({"3.weight": torch.ones(300, 32)}, "tied in the module, but differ"),
    ],
)
def test_a_file_that_does_not_fit_changes_nothing(change, message, tmp_path):
    network, path = tied_network(), tmp_path / "other.safetensors"
    before, tensors = copy.deepcopy(network.state_dict()), {**tied_network().state_dict(), **change}
    save_file({name: x.clone() for name, x in tensors.items() if x is not None}, path)
    with pytest.raises(ValueError, match=message):
        winnow.load(network, path)
    assert_close(network.state_dict(), before, rtol=0, atol=0)
    if "lacks" in message:
        assert_close(winnow.load(network, path, strict=False)[1].weight, tensors["1.weight"])


def test_bad_use_is_refused(tmp_path):
    network = tied_network()
    with pytest.raises(ValueError, match="bits must be 1 to 8, 16 or None, not 9"):
        winnow.cluster(network, bits=9)
    with pytest.raises(ValueError, match="calibration is empty"):
        winnow.cluster(network, calibration=[])
    with pytest.raises(OSError, match="absent"):
        winnow.load(network, tmp_path / "absent.safetensors")
    with pytest.raises(ValueError, match="must end in .safetensors"):
        winnow.save(network, tmp_path / "expanded.npz")
    network[1].weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="1.weight holds NaN"):
        winnow.cluster(network)
    assert isinstance(network[0].weight, nn.Parameter)

    network = winnow.cluster(tied_network(), bits=4)
    for bad in (-1, -2, 300):
        with pytest.raises(
            IndexError, match=f"embedding: index {bad} is out of range for dimension 0 of size 300"
        ):
            network(torch.tensor([0, bad]))
    with pytest.raises(RuntimeError, match=r"must be float32 \[..., 32\], not float32 \[2, 16\]"):
        network[1](torch.ones(2, 16))
    with pytest.raises(TypeError, match="cannot be written"):
        nn.init.normal_(network[1].weight)
    with pytest.raises(TypeError, match="cannot be written"):
        network[1].weight.data = torch.zeros(32, 32)
    with pytest.raises(TypeError, match="0.weight.codes must be uint8, not float32"):
        network.load_state_dict({name: (x + x) / 2 for name, x in network.state_dict().items()})
    with pytest.raises(RuntimeError, match="rows, columns and group"):
        winnow.cluster(nn.Linear(16, 64, False), bits=4).load_state_dict(
            winnow.cluster(nn.Linear(64, 16, False), bits=4).state_dict()
        )
    network[1].weight.codes = network[1].weight.codes[:-1]
    with pytest.raises(ValueError, match="the codes must be"):
        network(IDS)

"""Writes spec/fixtures/llama/: a tiny random model, tokenizers of each kind, and Hugging Face's results."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from transformers import LlamaConfig, LlamaForCausalLM

FOLDER = Path("spec/fixtures/llama")
VOCABULARY = 320
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEXTS = [
    "The cat's kittens aren't here; they'll be there in 12345 days.",
    "  two  spaces,\ttab\n\n\nlines \r\n and the end   ",
    "<s>the</s> the<s></s>",
    "Ça coûte 5€, ½ or ²; 東京\u3000и\u00a0مَرْحَبًا 🙂 IT'S",
    "aaaaaaa",
    "",
]
CONFIG = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 32,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": True,
    "eos_token_id": 1,
}
LLAMA3_ROPE = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}
VARIANTS = {
    "plain": {"rope_theta": 100},
    "linear": {"rope_parameters": {"rope_type": "linear", "rope_theta": 100, "factor": 2.0}},
    "llama3": {
        "rope_theta": 20,
        "rope_scaling": {"rope_type": "llama3", **LLAMA3_ROPE},
        "tie_word_embeddings": False,
    },
}


def train(kind: str) -> Tokenizer:
    is_bytes = kind in ("tokenizer", "llama3")
    tokenizer = Tokenizer(models.BPE(byte_fallback=not is_bytes, ignore_merges=kind == "llama3"))
    tokenizer.pre_tokenizer = {
        "tokenizer": pre.Sequence(
            [pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]
        ),
        "llama3": pre.Sequence([pre.Split(Regex(LLAMA3), "isolated"), pre.ByteLevel(False, use_regex=False)]),
    }.get(kind, pre.Metaspace())
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY if is_bytes else 60,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre.ByteLevel.alphabet() if is_bytes else [],
        show_progress=False,
    )
    tokenizer.train_from_iterator(TEXTS if is_bytes else [TEXTS[0], TEXTS[4]], trainer)
    if kind != "tokenizer":
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    if is_bytes:
        return tokenizer
    tokenizer.pre_tokenizer = (
        pre.Metaspace(prepend_scheme="first", split=False) if kind == "metaspace" else None
    )
    if kind == "llama2":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    file = json.loads(tokenizer.to_str())
    file["model"]["vocab"] |= {f"<0x{byte:02X}>": 60 + byte for byte in range(256)}
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
    (FOLDER / f"{kind}.json").write_text(json.dumps(file, separators=(",", ":")) + "\n")
    return Tokenizer.from_str(json.dumps(file))


def predict(weights: dict[str, torch.Tensor], variant: dict, ids: list[int]) -> dict:
    model = LlamaForCausalLM(LlamaConfig(**json.loads(json.dumps(CONFIG | variant)))).eval()
    embedding = weights["model.embed_tokens.weight"]
    model.load_state_dict(
        weights | {"lm_head.weight": embedding if model.config.tie_word_embeddings else embedding.flip(0)}
    )
    tokens = torch.tensor([ids])
    with torch.no_grad():
        output = model(tokens, labels=tokens)
        continued = model.generate(tokens[:, :3], max_new_tokens=12, do_sample=False)
    return {
        "config": json.dumps(CONFIG | variant),
        "logits": output.logits[0, -1, :8].tolist(),
        "perplexity": output.loss.exp().item(),
        "continued": continued[0, 3:].tolist(),
    }


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    ids = {}
    for kind in ("tokenizer", "llama3", "llama2", "metaspace"):
        tokenizer = train(kind)
        if kind in ("tokenizer", "llama3"):
            (FOLDER / f"{kind}.json").write_text(tokenizer.to_str() + "\n")
        ids[kind] = [tokenizer.encode(text).ids for text in TEXTS]
    torch.manual_seed(0)
    shapes = {name: x.shape for name, x in LlamaForCausalLM(LlamaConfig(**CONFIG)).named_parameters()}
    weights = {
        name: (torch.randn(shape) * 0.25 + (len(shape) == 1)).bfloat16() for name, shape in shapes.items()
    }
    save_file(weights, FOLDER / "model.safetensors")
    (FOLDER / "config.json").write_text(json.dumps(CONFIG | VARIANTS["plain"]) + "\n")
    variants = {
        name: predict(weights, variant, ids["tokenizer"][0][:32]) for name, variant in VARIANTS.items()
    }
    (FOLDER / "expected.json").write_text(
        json.dumps({"texts": TEXTS, "ids": ids, "variants": variants}) + "\n"
    )


if __name__ == "__main__":
    main()

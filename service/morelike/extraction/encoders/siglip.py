"""The SigLIP family on OpenVINO. Its two towers put pictures and words in one space."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from morelike.extraction.encoders.checkpoint import Checkpoint, Tokens
from morelike.extraction.encoders.graphs import Layers, compiled, ops, patches_of
from morelike.tables import Array, unit

# A config names only what differs from these.
_DEFAULTS = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
    "patch_size": 16,
}
_POSITIONS = "embeddings.position_embedding.weight"
_VOCABULARY = "embeddings.token_embedding.weight"
_END_TOKEN = 1


def _encoder(layers: Layers, config: Mapping[str, Any], x: Any) -> Any:
    x = ops.add(x, layers.weights[_POSITIONS])
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layers.{index}"
        normed = layers.normed(x, f"{layer}.layer_norm1")
        attended = layers.attention(normed, normed, [f"{layer}.self_attn.{p}_proj" for p in "qkv"])
        x = ops.add(x, layers.linear(attended, f"{layer}.self_attn.out_proj"))
        x = ops.add(x, layers.perceptron(layers.normed(x, f"{layer}.layer_norm2"), f"{layer}.mlp"))
    return x


class ImageTower:
    def __init__(self, checkpoint: Checkpoint, threads: int = 1) -> None:
        config = _DEFAULTS | checkpoint.config.get("vision_config", checkpoint.config)
        layers = Layers(checkpoint.weights, config, threads, "embeddings.patch_embedding.weight")
        for kind in ("weight", "bias"):
            parts = np.split(layers.weights[f"head.attention.in_proj_{kind}"], 3)
            layers.weights |= {f"{p}.{kind}": part for p, part in zip("qkv", parts, strict=True)}
        self._side = config["patch_size"]
        count = len(layers.weights[_POSITIONS])
        patches = ops.parameter([1, count, 3 * self._side**2], np.float32)
        x = _encoder(layers, config, layers.linear(patches, "embeddings.patch_embedding"))
        tokens = layers.normed(x, "post_layernorm")
        x = layers.attention(ops.constant(layers.weights["head.probe"]), tokens, "qkv")
        x = layers.linear(x, "head.attention.out_proj")
        x = ops.add(x, layers.perceptron(layers.normed(x, "head.layernorm"), "head.mlp"))
        self._run = compiled([x, tokens], [patches], threads)

    def __call__(self, pixels: Array) -> Tokens:
        pooled, tokens = self._run(patches_of(pixels, self._side))
        rows, columns = pixels.shape[0] // self._side, pixels.shape[1] // self._side
        return Tokens(pooled[0, 0], tokens.reshape(rows, columns, -1))


class TextTower:
    """For one thread. SigLIP 2's vocabulary takes 786 MB, so each word is read from the file."""

    def __init__(self, checkpoint: Checkpoint, tokenizer: Path, threads: int = 1) -> None:
        config = _DEFAULTS | checkpoint.config.get("text_config", {})
        layers = Layers(checkpoint.weights, config, threads, _VOCABULARY, left_out=_VOCABULARY)
        self._weights = checkpoint.weights
        length, width = layers.weights[_POSITIONS].shape
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.encode_special_tokens = True  # A caller's "</s>" is text.
        self._tokenizer.enable_truncation(length)
        if not self._tokenizer.padding:
            self._tokenizer.enable_padding(pad_id=_END_TOKEN, length=length)
        words = ops.parameter([1, length, width], np.float32)
        last = ops.gather(_encoder(layers, config, words), np.array([length - 1]), np.array(1))
        x = layers.linear(layers.normed(last, "final_layer_norm"), "head")
        self._run = compiled([x], [words], threads)

    def __call__(self, text: str) -> Array:
        ids = self._tokenizer.encode(text.lower()).ids  # It has learned from lower case alone.
        with safe_open(self._weights, "numpy") as file:
            vocabulary = file.get_slice(f"text_model.{_VOCABULARY}")
            words = np.concatenate([vocabulary[id : id + 1] for id in ids])
        return unit(self._run(words[None])[0][0, 0])

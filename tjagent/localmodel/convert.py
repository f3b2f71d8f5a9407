"""Makes an 8-bit GGUF file from the safetensors weights of a dense Granite 4 model.

llama.cpp's own converter knows every architecture, but needs PyTorch: over a gigabyte.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

SOURCE_FILES = ("config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors")
Q8 = gguf.GGMLQuantizationType.Q8_0

Weights = NDArray[np.float32]


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "granite")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, source)
    for name, weights in _rearranged(config, _read_bfloat16(source / "model.safetensors")):
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, Q8), raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    kinds = [gguf.TokenType.NORMAL] * len(vocabulary)
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        kinds[token["id"]] = kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for this tokenizer's splitting rule.
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((source / "chat_template.jinja").read_text(encoding="utf-8"))


def _read_bfloat16(path: Path) -> Iterator[tuple[str, Weights]]:
    """The safetensors package cannot give NumPy a bfloat16, which is the top half of a float32."""
    raw = np.memmap(path, mode="r")
    body = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    for name, tensor in json.loads(raw[8:body].tobytes()).items():
        if name != "__metadata__":
            start, end = tensor["data_offsets"]
            halves = np.asarray(raw[body + start : body + end]).view(np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])


def _rearranged(
    config: dict[str, Any], tensors: Iterator[tuple[str, Weights]]
) -> Iterator[tuple[str, Weights]]:
    """Each tensor under llama.cpp's name, and in its layout."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in tensors:
        module, part = name.removesuffix(".weight").rsplit(".", 1)
        layer = module.rpartition(".")[0]
        if part in heads:
            # Rotary pairs lie half a head apart in the source, and side by side in llama.cpp.
            paired = weights.reshape(heads[part], 2, -1, weights.shape[1]).swapaxes(1, 2)
            parts = {f"{module}.{part}": paired.reshape(weights.shape)}
        elif part == "input_linear":
            gate, up = np.split(weights, 2)
            parts = {f"{layer}.mlp.gate_proj": gate, f"{layer}.mlp.up_proj": up}
        elif part == "output_linear":
            parts = {f"{layer}.mlp.down_proj": weights}
        else:
            parts = {f"{module}.{part}": weights}
        yield from ((f"{names.get_name(key)}.weight", value) for key, value in parts.items())

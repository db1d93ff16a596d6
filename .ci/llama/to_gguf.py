"""Writes a SmolLM2 model as an 8-bit GGUF file for llama.cpp, without the torch that its own converter needs.

Usage: to_gguf.py MODEL_FOLDER OUTPUT
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
import safetensors

QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def interleaved(weights: npt.NDArray[np.float32], heads: int) -> npt.NDArray[np.float32]:
    """llama.cpp rotates neighbouring pairs of a head, where Hugging Face pairs its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], stored: bytes) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in safetensors.deserialize(stored):
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        weights = bits.view(np.float32).reshape(tensor["shape"])
        if heads := rotated.get(name.split(".")[-2]):
            weights = interleaved(weights, heads)
        new_name = names.get_name(name, try_suffixes=(".weight",)) or name
        if weights.ndim == 2:
            writer.add_tensor(new_name, gguf.quants.quantize(weights, QUANTISATION), raw_dtype=QUANTISATION)
        else:
            writer.add_tensor(new_name, weights)


def main(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_vocabulary(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    add_weights(writer, config, (folder / "model.safetensors").read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

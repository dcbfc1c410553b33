"""Writes a SmolLM2 model from the Hugging Face hub as a GGUF file: `to_gguf.py REPOSITORY FILE`.

conda-forge's llama.cpp comes without its converter, so this uses the `gguf` library on which that is built.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import deserialize

repository, target = sys.argv[1:]


def download(name: str) -> bytes:
    return Path(hf_hub_download(repository, name)).read_bytes()


def widened(bfloat16: bytes) -> NDArray[np.float32]:
    return (np.frombuffer(bfloat16, np.uint16).astype(np.uint32) << 16).view(np.float32)


def interleaved(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """llama.cpp rotates neighbouring rows of a head, where transformers rotates its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


config: dict[str, Any] = json.loads(download("config.json"))
writer = gguf.GGUFWriter(target, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

tokenizer = json.loads(download("tokenizer.json"))
vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.__getitem__)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges(tokenizer["model"]["merges"])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(json.loads(download("tokenizer_config.json"))["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
for source, tensor in deserialize(download("model.safetensors")):  # type: ignore[no-untyped-call]
    name = names[source.removesuffix(".weight")] + ".weight"
    weights = widened(tensor["data"]).reshape(tensor["shape"])
    if heads := rotated.get(source.split(".")[-2]):
        weights = interleaved(weights, heads)
    kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

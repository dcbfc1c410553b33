"""Fetches all-MiniLM-L6-v2 as ONNX (90 MB) into Hugging Face's cache, and prints its folder."""

from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

hf_hub_download(REPOSITORY, "onnx/model.onnx")
print(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).parent)

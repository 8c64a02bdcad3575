"""Prints the path of a model's weights, from Hugging Face."""

import sys

from huggingface_hub import hf_hub_download

print(hf_hub_download(sys.argv[1], "model.safetensors"))

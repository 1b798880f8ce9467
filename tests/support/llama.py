"""This module serves a real model, SmolLM2-135M-Instruct, with llama.cpp on loopback."""

import json
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from sandbox import conda
from sandbox.cache import build_once
from tests.support.stack import DIRECT
from tests.support.waiting import wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
TEMPLATE = Path(__file__).with_name("tool_calling.jinja")


@contextmanager
def serving(cache_dir, log, *, window):
    """Yield the address of a server with two slots, each with a context of `window` tokens."""
    weights = _weights(cache_dir)
    program = conda.install(["llama.cpp * cpu*"], cache_dir) / "bin" / "llama-server"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {2 * window} --parallel 2 --threads 1"
    command = [program, "--model", weights, "--chat-template-file", TEMPLATE, *options.split()]
    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output)

    def healthy():
        assert server.poll() is None, log.read_text()
        try:
            with DIRECT.open(f"http://127.0.0.1:{port}/health", timeout=5):
                return True
        except OSError:
            return False

    try:
        wait_for(healthy, timeout=120)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def _weights(cache_dir):
    def build(folder):
        try:
            source = huggingface_hub.snapshot_download(
                MODEL, allow_patterns=FILES, cache_dir=cache_dir / "hub"
            )
        except (HfHubHTTPError, LocalEntryNotFoundError) as error:
            pytest.skip(f"The download of {MODEL} was refused: {error}")
        _convert(Path(source), folder / "model.gguf")

    return build_once(cache_dir / "models" / "smollm2-135m-q8", build) / "model.gguf"


def _convert(source, target):
    config = json.loads((source / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, source, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in _tensors(source / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, and transformers its two halves.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 else "F32"]
        new_name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(new_name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, source, config):
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    settings = json.loads((source / "tokenizer_config.json").read_text())
    writer.add_chat_template(settings["chat_template"])


def _tensors(path):
    """Yield a safetensors file's bfloat16 tensors, widened to float32."""
    data = memoryview(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    index = json.loads(bytes(data[8:start]))
    index.pop("__metadata__", None)
    for name, entry in index.items():
        assert entry["dtype"] == "BF16", entry
        begin, end = entry["data_offsets"]
        halves = np.frombuffer(data[start + begin : start + end], "<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])

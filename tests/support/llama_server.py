"""A real llama-server on loopback, serving SmolLM2-135M."""

import shutil
import socket
import subprocess
import time
from http.client import HTTPConnection, HTTPException

import numpy as np
import pytest
from filelock import FileLock

MODEL = "smollm2-135m"
SLOTS = 4
TOKENS_PER_SLOT = 4096
START_SECONDS = 120


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The server's base URL, ending in /v1. It answers to any model name."""
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("llama-server is not on PATH: install conda-forge's llama.cpp")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = {
        "--model": gguf_file(),
        "--alias": MODEL,
        "--host": "127.0.0.1",
        "--port": port,
        "--parallel": SLOTS,
        "--ctx-size": SLOTS * TOKENS_PER_SLOT,
        "--threads": 1,
    }
    command = [program, *(str(part) for option in options.items() for part in option)]
    log = tmp_path_factory.mktemp("llama-server") / "log.txt"
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def _is_ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def gguf_file():
    """The model in llama.cpp's format, converted once."""
    from leeboard.models.local.checkpoint import locate
    from leeboard.models.local.conversion import cache_folder

    path = cache_folder() / "tests" / f"{MODEL}-q8_0.gguf"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _convert(locate(MODEL), path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
    return path


def _convert(checkpoint, path):
    import gguf

    from leeboard.models.local.conversion import Tensors

    config = checkpoint.settings("config.json")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = checkpoint.settings("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    specials = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if t in specials else kinds.NORMAL for t in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(checkpoint.settings("tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in Tensors(checkpoint.weight_files()).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring channels, where the checkpoint pairs a head's halves.
            halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
            tensor = np.ascontiguousarray(halves.swapaxes(1, 2)).reshape(tensor.shape)
        new_name = names.get_name(f"model.{name}", try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(new_name, tensor)
        else:
            writer.add_tensor(new_name, gguf.quantize(tensor, eight_bit), raw_dtype=eight_bit)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

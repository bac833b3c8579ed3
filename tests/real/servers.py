"""Real Ollama and llama-server on free loopback ports, with a small real model."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

MODEL = "smollm2-135m"
MODELFILE = '''FROM ./weights
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
'''
WEIGHTS = (
    "model.safetensors config.json generation_config.json tokenizer.json tokenizer_config.json special_tokens_map.json"
)


@dataclass(frozen=True)
class RealServer:
    url: str
    model: str


def program(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH. Install conda-forge's ollama and llama.cpp.")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, health_path, folder, environment):
    url, log_path = f"http://127.0.0.1:{port}", folder / "server.log"
    with log_path.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
        try:
            deadline = time.monotonic() + 90
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if httpx.get(url + health_path, trust_env=False).is_success:
                        break
                time.sleep(0.2)
            else:
                pytest.fail(f"{command[0]} did not start:\n{log_path.read_text(errors='replace')[-2000:]}")
            yield url
        finally:
            process.terminate()


@contextmanager
def running_ollama(folder):
    from huggingface_hub import hf_hub_download

    binary, port = program("ollama"), free_port()
    (folder / "weights").mkdir()
    for name in WEIGHTS.split():
        shutil.copyfile(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name), folder / "weights" / name)
    (folder / "Modelfile").write_text(MODELFILE)
    own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    environment = os.environ | own | {"OLLAMA_NO_CLOUD": "1"}
    # In one conda environment with llama.cpp, Ollama would load that package's ggml and crash.
    if (own_ggml := Path(binary).resolve().parents[1] / "lib/ollama/libggml-base.so.0").exists():
        environment["LD_PRELOAD"] = str(own_ggml)
    with serving([binary, "serve"], port, "/api/version", folder, environment) as url:
        subprocess.run([binary, "create", MODEL], cwd=folder, env=environment, check=True, capture_output=True)
        shutil.rmtree(folder / "weights")
        yield RealServer(url, f"{MODEL}:latest")
    shutil.rmtree(folder / "models")


def quantised(ollama, folder):
    """Ollama's conversion of the model, quantised because that runs four times as fast."""
    modelfile = httpx.post(f"{ollama.url}/api/show", json={"model": MODEL}, trust_env=False, timeout=60).json()
    blob = re.search("^FROM (.+)$", modelfile["modelfile"], re.MULTILINE)[1]
    path = folder / f"{MODEL}.gguf"
    subprocess.run([program("llama-quantize"), blob, path, "Q8_0"], check=True, capture_output=True)
    return path


def llama_server(folder, *arguments):
    port = free_port()
    command = [program("llama-server"), *arguments, "--offline", "--host", "127.0.0.1", "--port", str(port)]
    own = {"LLAMA_CACHE": str(folder), "HF_HUB_CACHE": str(folder)}
    return serving([*command, "-t", "1", "-c", "1024"], port, "/health", folder, os.environ | own)

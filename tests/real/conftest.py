import pytest

from tests.real.servers import MODEL, RealServer, llama_server, quantised, running_ollama


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    with running_ollama(tmp_path_factory.mktemp("ollama")) as server:
        yield server


@pytest.fixture(scope="session")
def gguf(ollama, tmp_path_factory):
    return quantised(ollama, tmp_path_factory.mktemp("gguf"))


@pytest.fixture(scope="session")
def llama_single(gguf, tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama"), "-m", gguf) as url:
        yield RealServer(url, gguf.name)


@pytest.fixture(scope="session")
def llama_router(gguf, tmp_path_factory):
    gguf.with_stem("other").hardlink_to(gguf)
    with llama_server(tmp_path_factory.mktemp("llama"), "--models-dir", gguf.parent) as url:
        yield RealServer(url, MODEL)

"""An Ollama that remembers what is installed and loaded."""

import asyncio
from collections import defaultdict

from tests.fakes.chat import ChatServer, echo, prompt_tokens, tokens
from tests.fakes.server import Reply, encoded


def line(chunk):
    return encoded(chunk) + b"\n"


def full_name(model):
    return model if ":" in model else f"{model}:latest"


class FakeOllama(ChatServer):
    """`log` holds ("pull" | "load" | "unload" | "delete", name) in order. An eviction is logged as an unload.

    Only the models in `pullable` can be pulled, and those in `broken` fail to load. `sizes` and `digests` go by name.
    """

    chat_path = "/api/chat"
    content_type = "application/x-ndjson"

    def __init__(self, reply=echo, *, installed=(), loaded=(), pullable=(), broken=(), one_at_a_time=False, **options):
        super().__init__(reply, **options)
        self.installed, self.loaded, self.pullable, self.broken = (
            [full_name(model) for model in models] for models in (installed, loaded, pullable, broken)
        )
        self.one_at_a_time = one_at_a_time
        self.log = []
        self.sizes = defaultdict(lambda: 300)
        self.digests = defaultdict(lambda: "8cf1a3db")
        self.load_seconds = 0
        self.routes = {
            "GET /api/tags": lambda call: self._listing(self.installed),
            "GET /api/ps": lambda call: self._listing(self.loaded),
            "POST /api/generate": self._generate,
            "POST /api/pull": self._pull,
            "DELETE /api/delete": self._delete,
        } | self.routes

    def error(self, status, message):
        return Reply(status=status, body={"error": message})

    async def chat(self, call):
        return await self._load(call.body["model"]) or await super().chat(call)

    def fragments(self, reply):
        yield from (line({"message": {"thinking": token}, "done": False}) for token in tokens(reply.reasoning))
        yield from (line({"message": {"content": token}, "done": False}) for token in tokens(reply.text))

    def ending(self, reply, body, output_tokens):
        counts = {"prompt_eval_count": prompt_tokens(body), "eval_count": output_tokens} | reply.usage
        return line({"message": {"content": ""}, "done": True, "done_reason": reply.finish_reason} | counts)

    def _listing(self, names):
        details = {"parameter_size": "134.52M", "quantization_level": "F16"}
        return {
            "models": [
                {"name": name, "size": self.sizes[name], "digest": self.digests[name], "details": details}
                for name in names
            ]
        }

    async def _load(self, model):
        name = full_name(model)
        if name not in self.installed:
            return self.error(404, f"model '{model}' not found")
        if name in self.broken:
            return self.error(500, f"unable to load model: {name}")
        if name not in self.loaded:
            for other in list(self.loaded) if self.one_at_a_time else ():
                self._unload(other)
            await asyncio.sleep(self.load_seconds)
            self.loaded.append(name)
            self.log.append(("load", name))
        return None

    def _unload(self, name):
        if name in self.loaded:
            self.loaded.remove(name)
            self.log.append(("unload", name))

    async def _generate(self, call):
        if full_name(call.body["model"]) not in self.installed:
            return Reply(wire="ollama-error-unknown-model.404.json")
        if call.body.get("keep_alive") == 0:
            self._unload(full_name(call.body["model"]))
            return Reply(wire="ollama-unload.200.json")
        return await self._load(call.body["model"]) or Reply(wire="ollama-load.200.json")

    def _pull(self, call):
        name = full_name(call.body["model"])
        if name not in self.pullable:
            return Reply(body=line({"error": "pull model manifest: file does not exist"}))
        self.log.append(("pull", name))
        if name not in self.installed:
            self.installed.append(name)
        steps = [
            {"status": "pulling manifest"},
            {"status": "pulling a", "digest": "sha256:a", "total": 200},
            {"status": "pulling a", "digest": "sha256:a", "total": 200, "completed": 200},
            {"status": "pulling b", "digest": "sha256:b", "total": 100, "completed": 100},
            {"status": "success"},
        ]
        return Reply(body=map(line, steps))

    def _delete(self, call):
        name = full_name(call.body["model"])
        if name not in self.installed:
            return Reply(wire="ollama-error-delete-unknown.404.json")
        self.installed.remove(name)
        self.log.append(("delete", name))
        return Reply(body=b"")

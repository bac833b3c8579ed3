"""An OpenAI-compatible server.

with FakeOpenAI(reply=lambda body: Reply("Paris", cost=0.01)) as server:
    ...  # server.url, server.requests, server.stop(), server.start()
"""

from tests.fakes.chat import ChatServer, echo, in_turn, prompt_tokens, tokens
from tests.fakes.server import Reply, encoded

__all__ = ["DONE", "FakeOpenAI", "Reply", "delta", "echo", "event", "in_turn"]

DONE = b"data: [DONE]\n\n"


def event(chunk):
    return b"data: " + encoded(chunk) + b"\n\n"


def delta(finish_reason=None, **fields):
    choice = {"finish_reason": finish_reason, "index": 0, "delta": fields}
    return event({"choices": [choice], "id": "chatcmpl-1", "object": "chat.completion.chunk"})


class FakeOpenAI(ChatServer):
    """With `models` None, it has no listing. With a `key`, it refuses any other and echoes what it was sent."""

    chat_path = "/v1/chat/completions"
    content_type = "text/event-stream"

    def __init__(self, reply=echo, *, models=("model",), **options):
        super().__init__(reply, **options)
        if models is not None:
            listing = {"object": "list", "data": [{"id": model, "object": "model"} for model in models]}
            self.routes.setdefault("GET /v1/models", listing)

    def fragments(self, reply):
        yield from (delta(reasoning_content=token) for token in tokens(reply.reasoning))
        yield from (delta(content=token) for token in tokens(reply.text))

    def ending(self, reply, body, output_tokens):
        usage = {"prompt_tokens": prompt_tokens(body), "completion_tokens": output_tokens} | reply.usage
        if reply.cost is not None:
            usage["cost"] = reply.cost
        return delta(reply.finish_reason) + event({"choices": [], "usage": usage}) + DONE

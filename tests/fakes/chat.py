"""What the fakes that answer chats share."""

import re
from dataclasses import replace

from tests.fakes.server import FakeServer, Reply, resolved


def echo(body):
    return body["messages"][-1]["content"]


def in_turn(*replies):
    """A reply function that gives these one by one, and then the last for ever."""
    waiting = list(replies)
    return lambda body: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def tokens(text):
    return re.findall(r"\s*\S+|\s+", text)


def prompt_tokens(body):
    return sum(len(message["content"].split()) for message in body["messages"])


class ChatServer(FakeServer):
    """`reply` is a text, a Reply, or a function (it may be async) from the request's body to either."""

    chat_path = ""
    content_type = ""

    def __init__(self, reply=echo, **options):
        super().__init__(**options)
        self.reply = reply
        self.in_flight = 0
        """Chats being answered, the one given to `reply` included."""
        self.most_in_flight = 0
        self.routes.setdefault(f"POST {self.chat_path}", self.chat)

    @property
    def requests(self):
        """The body of every chat request."""
        return [call.body for call in self.calls if call.path == self.chat_path]

    async def handle(self, call, reader, writer):
        is_chat = call.path == self.chat_path
        self.in_flight += is_chat
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await super().handle(call, reader, writer)
        finally:
            self.in_flight -= is_chat

    async def chat(self, call):
        reply = await resolved(self.reply(call.body)) if callable(self.reply) else self.reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        if reply.wire or reply.body is not None:
            return reply
        if reply.status != 200:
            return replace(reply, body=self.error(reply.status, reply.text or "Scripted error").body)
        pieces = list(self.fragments(reply))
        if not reply.cut and not reply.hang:
            pieces.append(self.ending(reply, call.body, len(pieces)))
        headers = {"Content-Type": self.content_type} | reply.headers
        return replace(reply, headers=headers, body=pieces if reply.gap else b"".join(pieces))

    def fragments(self, reply):
        raise NotImplementedError

    def ending(self, reply, body, output_tokens):
        raise NotImplementedError

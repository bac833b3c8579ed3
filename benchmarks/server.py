"""A loopback OpenAI-compatible server that costs as little as it can. It streams a chunk a word, if asked to stream."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.work import ROOT, answer_to

_VERDICT = '{"reason": "It is on topic.", "pass": true, "score": 1}'


@contextmanager
def serving(*, delay_seconds: float = 0, most_in_flight: int = 0, words: int = 30) -> Iterator[str]:
    """Yields its address. Past `most_in_flight` requests it answers 429."""
    command = [sys.executable, "-m", "benchmarks.server", str(delay_seconds), str(most_in_flight), str(words)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def _reply(status: int, content_type: str, body: str) -> bytes:
    # Without Retry-After, promptfoo takes twelve minutes over the rate-limited row, which would flatter us.
    wait = "Retry-After: 1\r\n" if status == 429 else ""
    head = f"HTTP/1.1 {status} -\r\n{wait}Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def _completion(request: dict, words: int) -> bytes:
    content = request["messages"][-1]["content"]
    question = content if isinstance(content, str) else content[0]["text"]
    text = _VERDICT if request["model"] == "judge" else answer_to(question, words)
    # Plausible, or a long prompt would count as truncated.
    prompt_tokens = sum(len(str(message["content"])) for message in request["messages"]) // 4 + 1
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": words, "total_tokens": prompt_tokens + words}
    facts = {"id": "chatcmpl-1", "created": 1, "model": request["model"]}
    if not request.get("stream"):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        whole = facts | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return _reply(200, "application/json", json.dumps(whole))
    start = f'data: {json.dumps(facts | {"object": "chat.completion.chunk"})[:-1]}, "choices": '
    pieces = json.dumps(text)[1:-1].replace(" ", "\n ").split("\n")
    events = [f'{start}[{{"index": 0, "delta": {{"content": "{piece}"}}}}]}}' for piece in pieces]
    events.append(start + '[{"index": 0, "delta": {}, "finish_reason": "stop"}]}')
    events += [f'{start}[], "usage": {json.dumps(usage)}}}', "data: [DONE]", ""]
    return _reply(200, "text/event-stream", "\n\n".join(events))


async def _serve(delay_seconds: float, most_in_flight: int, words: int) -> None:
    in_flight = 0

    async def respond(head: bytes, body: bytes) -> bytes:
        nonlocal in_flight
        if head.startswith(b"GET"):
            return _reply(200, "application/json", '{"data": [{"id": "model"}]}')
        if most_in_flight and in_flight >= most_in_flight:
            return _reply(429, "application/json", '{"error": {"message": "Rate limit reached"}}')
        if delay_seconds:
            in_flight += 1
            await asyncio.sleep(delay_seconds)
            in_flight -= 1
        return _completion(json.loads(body), words)

    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
                writer.write(await respond(head, await reader.readexactly(int(length or 0))))
        except asyncio.IncompleteReadError, ConnectionError:
            writer.close()

    server = await asyncio.start_server(connection, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))

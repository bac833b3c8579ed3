"""Cases as the desktop app writes them. They stay plain JSON here, which keeps a large import quick."""

from collections import Counter
from dataclasses import dataclass

from cannonade.exchange.importing.checks import Document
from cannonade.exchange.importing.choices import strip_options
from cannonade.exchange.importing.entries import Entry, conversation
from cannonade.formats.text import one_line

_NAME_WIDTH = 60


@dataclass(frozen=True)
class SystemPrompt:
    text: str = ""
    link: tuple[str, int | str] | None = None
    """A prompt's id and version. `text` is then a copy of it."""


def usual_system_prompt(cases: list[Document]) -> SystemPrompt:
    def of(case: Document) -> SystemPrompt:
        text = next((each["content"] for each in _messages(case) if each["role"] == "system"), "")
        ref = case.get("promptRef")
        return SystemPrompt(text, (ref["promptId"], ref.get("version", "latest")) if ref else None)

    return Counter(map(of, cases)).most_common(1)[0][0] if cases else SystemPrompt()


def new_case(entry: Entry, evaluations: list[Document]) -> Document:
    messages = conversation(entry) or [{"role": "user", "content": str(entry.input)}]
    case = {
        "id": str(entry.id),
        "name": _name(messages),
        "input": {"type": "chat", "messages": messages},
        "evaluations": evaluations,
        "passingLogic": "all",
    }
    return case | {"tags": entry.tags} if entry.tags else case


def updated_case(old: Document, entry: Entry, evaluations: list[Document], *, with_tags: bool) -> Document:
    """The row decides the last user message, the expected value and perhaps the tags. All else is the user's."""
    case = old | {"evaluations": evaluations}
    before = _messages(old)
    if turns := conversation(entry):
        own_system = any(turn["role"] == "system" for turn in turns)
        messages = turns if own_system else [each for each in before if each["role"] == "system"] + turns
    else:
        last = max((index for index, each in enumerate(before) if each["role"] == "user"), default=len(before))
        asked = (before[last] if last < len(before) else {"role": "user"}) | {"content": str(entry.input)}
        messages = [*before[:last], asked, *before[last + 1 :]]
    if messages != before:
        case["input"] = old["input"] | {"type": "chat", "messages": messages}
        if old.get("name") == _name(before):
            case["name"] = _name(messages)
    if with_tags and entry.tags:
        case["tags"] = entry.tags
    elif with_tags:
        case.pop("tags", None)
    return case


def with_system_prompt(case: Document, system: SystemPrompt) -> Document:
    messages = _messages(case)
    first = next((index for index, each in enumerate(messages) if each["role"] == "system"), None)
    others = messages if first is None else messages[:first] + messages[first + 1 :]
    opening = [{"role": "system", "content": system.text}] if system.text else []
    case = case | {"input": case["input"] | {"type": "chat", "messages": opening + others}}
    if system.link:
        case["promptRef"] = {"promptId": system.link[0], "version": system.link[1]}
    else:
        case.pop("promptRef", None)
    return case


def has_system_prompt(case: Document) -> bool:
    return any(each["role"] == "system" for each in _messages(case))


def _messages(case: Document) -> list[Document]:
    given = case["input"]
    if given.get("type", "chat") == "chat" and given.get("messages"):
        return list(given["messages"])
    return [{"role": "user", "content": given.get("prompt") or ""}]


def _name(messages: list[Document]) -> str:
    asked = next((each for each in reversed(messages) if each["role"] == "user"), messages[-1])
    return one_line(strip_options(str(asked.get("content"))), _NAME_WIDTH)

from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, StrictStr, field_validator

from cannonade.formats.base import FileModel, default_if_null, new_id, timestamp
from cannonade.formats.evaluation import Evaluation
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.limits import MAX_CASES

Setting = int | FiniteFloat
VersionRef = int | Literal["latest"]


class RunConfig(FileModel):
    """Sampling settings. One that is left out is not sent."""

    temperature: Setting | None = None
    top_p: Setting | None = None
    top_k: int | None = None
    min_p: Setting | None = None
    repeat_penalty: Setting | None = None
    presence_penalty: Setting | None = None
    frequency_penalty: Setting | None = None
    seed: int | None = None
    max_tokens: int | None = None
    extra_request_data: dict[str, Any] | None = None
    """Added to the request body."""

    def overridden_by(self, other: RunConfig | None) -> RunConfig:
        if other is None:
            return self
        return RunConfig.model_validate(self.as_json() | other.as_json(), by_name=False)


class Message(FileModel):
    role: Literal["system", "user", "assistant"]
    content: str


class CaseInput(FileModel):
    type: Annotated[str, default_if_null(str)] = "chat"
    """`chat` sends `messages`; `completion`, `json` and `code` send `prompt`."""
    messages: list[Message] | None = None
    prompt: str | None = None
    data: Any = None

    @property
    def kind(self) -> str:
        """The type, however it was typed."""
        return self.type.strip().lower()


class PromptRef(FileModel):
    prompt_id: str
    version: Annotated[VersionRef, default_if_null(VersionRef)] = "latest"


class Case(FileModel):
    id: str
    name: Annotated[str, default_if_null(str)] = ""
    description: str | None = None
    input: CaseInput
    prompt_ref: PromptRef | None = None
    """Takes the system prompt from the prompt library."""
    evaluations: Annotated[list[Evaluation], default_if_null(list[Evaluation])] = Field(default_factory=list)
    passing_logic: Literal["all", "any"] | None = None
    run_config: RunConfig | None = None
    timeout_ms: Setting | None = None
    """0 means no limit, whatever the run's default."""
    tags: list[str] | None = None
    required: bool | None = None
    """The run misses its gate unless this case passes."""

    @property
    def title(self) -> str:
        return self.name or self.id

    def conversation(self, system_prompt: str | None = None) -> list[Message]:
        """The messages to send, with `system_prompt` in place of the case's own if one is given."""
        if self.input.kind == "chat" and self.input.messages:
            messages = list(self.input.messages)
        else:
            messages = [Message(role="user", content=self.input.prompt or "")]
        if system_prompt is not None:
            system = Message(role="system", content=system_prompt)
            first = next((index for index, message in enumerate(messages) if message.role == "system"), None)
            if first is None:
                messages.insert(0, system)
            else:
                messages[first] = system
        return messages

    @property
    def system_prompt(self) -> str | None:
        return next((message.content for message in self.conversation() if message.role == "system"), None)

    @property
    def question(self) -> str:
        """The input as a judge or a reader sees it: everything but the system messages."""
        return "\n".join(message.content for message in self.conversation() if message.role != "system")

    @property
    def turns(self) -> list[tuple[str, str]]:
        """The conversation less its system prompt."""
        turns: list[tuple[str, str]] = [(message.role, message.content) for message in self.conversation("")]
        turns.remove(("system", ""))
        return turns

    def key(self) -> str:
        """Changes when the case is edited. A new name, system prompt or sampling setting is not an edit."""
        checks = [evaluation.as_json() for evaluation in self.evaluations]
        return fingerprint([self.turns, checks, self.passing_logic or "all"])


class Suite(FileModel):
    schema_url: str | None = Field(default=None, alias="$schema")
    id: StrictStr
    name: Annotated[str, default_if_null(str)] = ""
    description: str | None = None
    version: str | None = None
    created_at: StrictStr
    updated_at: str | None = None
    default_run_config: RunConfig | None = None
    test_cases: Annotated[list[Case], default_if_null(list[Case])] = Field(default_factory=list)

    @field_validator("test_cases", mode="before", json_schema_input_type=list[Case] | None)
    @classmethod
    def _within_the_limit(cls, cases: object) -> object:
        if isinstance(cases, list) and len(cases) > MAX_CASES:
            raise ValueError(f"holds {len(cases):,} cases, over the limit of {MAX_CASES:,}. Split the suite")
        return cases

    @property
    def title(self) -> str:
        return self.name or self.id

    @classmethod
    def new(cls, name: str, suite_id: str | None = None) -> Suite:
        now = timestamp()
        return cls(id=suite_id or new_id(), name=name, version="1.0.0", created_at=now, updated_at=now, test_cases=[])

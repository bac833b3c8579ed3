import difflib
from typing import Annotated, Literal

from pydantic import Field, StrictStr

from cannonade.errors import NotFoundError
from cannonade.formats.base import FileModel, default_if_null, new_id, timestamp


class PromptVersion(FileModel):
    version: int
    content: str
    created_at: str | None = None


class Prompt(FileModel):
    id: StrictStr
    name: Annotated[str, default_if_null(str)] = ""
    description: str | None = None
    created_at: StrictStr
    updated_at: str | None = None
    versions: Annotated[list[PromptVersion], default_if_null(list[PromptVersion])] = Field(default_factory=list)

    @property
    def title(self) -> str:
        return self.name or self.id

    @classmethod
    def new(cls, name: str) -> Prompt:
        now = timestamp()
        return cls(id=new_id(), name=name, created_at=now, updated_at=now, versions=[])

    def version(self, wanted: int | Literal["latest"]) -> PromptVersion:
        if wanted == "latest" and self.versions:
            return self.versions[-1]
        for entry in self.versions:
            if entry.version == wanted:
                return entry
        known = ", ".join(str(entry.version) for entry in self.versions) or "none"
        raise NotFoundError(f'The prompt "{self.title}" has no version {wanted}. Its versions: {known}.')

    def with_content(self, content: str) -> Prompt:
        """Versions are only ever appended, and unchanged content adds none."""
        if self.versions and self.versions[-1].content == content:
            return self
        now = timestamp()
        number = max((entry.version for entry in self.versions), default=0) + 1
        added = PromptVersion(version=number, content=content, created_at=now)
        return self.model_copy(update={"versions": [*self.versions, added], "updated_at": now})


class UsedPrompt(FileModel):
    """A prompt version as a run used it."""

    id: str
    name: str
    version: int
    content: str | None = None
    latest: bool | None = None
    """This is what `latest` meant when the run started."""

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"


def text_diff(before: str, after: str, before_name: str, after_name: str) -> str:
    return "\n".join(difflib.unified_diff(before.split("\n"), after.split("\n"), before_name, after_name, lineterm=""))

import uuid
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticSerializationError, PydanticUseDefault

from cannonade.formats.jsontext import json_bytes

# Not plain `float`: a 0 in a user's file is sent, and saved again, as 0.
Number = int | float


class FileModel(BaseModel):
    """camelCase in files and snake_case in code. Fields that we don't know are kept."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="allow",
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,
    )

    def as_written(self) -> dict[str, Any]:
        """The fields that were read or set, and no defaults: for files that users own."""
        return self.model_dump(exclude_unset=True)

    def as_json(self) -> dict[str, Any]:
        """Every field that has a value."""
        return self.model_dump(exclude_none=True)

    def as_bytes(self, *, indent: bool = False) -> bytes:
        """`as_json`, encoded without building it first: a large run would take twice the memory."""
        try:
            return self.__pydantic_serializer__.to_json(self, exclude_none=True, indent=2 if indent else None)
        except PydanticSerializationError:  # A lone surrogate.
            return json_bytes(self.as_json(), indent=indent)


def default_if_null(field_type: Any) -> BeforeValidator:
    """Annotates an optional field of `field_type` whose default is not None, so that null reads as an absent value."""
    return BeforeValidator(_replace_null, json_schema_input_type=field_type | None)


def _replace_null(value: object) -> object:
    if value is None:
        raise PydanticUseDefault
    return value


def new_id() -> str:
    return str(uuid.uuid4())


def timestamp(moment: datetime | None = None) -> str:
    """Now, or the given moment, as the desktop app writes it: 2026-09-12T09:15:00.000Z."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

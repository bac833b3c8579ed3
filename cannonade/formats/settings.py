from pydantic import Field

from cannonade.formats.base import FileModel, Number


class ConfiguredProvider(FileModel):
    instance_id: str
    type: str = "custom"
    display_name: str = ""
    url: str = ""
    is_default: bool = False
    is_remote: bool | None = None
    auth_method: str | None = None
    env_var_name: str | None = None


class JudgeSettings(FileModel):
    provider_instance_id: str = ""
    """A configured provider's id, or a provider type such as `hf`."""
    model_id: str = ""
    temperature: Number | None = None
    max_output_tokens: int = 1000
    timeout_ms: Number = 120_000


class Settings(FileModel):
    """settings.json, which the desktop app shares. Its display settings pass through as unknown fields."""

    configured_providers: list[ConfiguredProvider] = Field(default_factory=list)
    judge: JudgeSettings = Field(default_factory=JudgeSettings)
    default_test_case_timeout: Number = 0
    parallel_runs: bool | None = None
    """Hosted models run side by side unless this is false."""
    auto_delete_models: bool = False
    unload_models_before_run: bool = True
    unload_models_after_run: bool = False


class Preferences(FileModel):
    """preferences.json: our own settings, which the desktop app would drop from settings.json."""

    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    hosted: dict[str, bool] = Field(default_factory=dict)
    """By provider id, where the user has overruled the default."""

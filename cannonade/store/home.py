import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def default(cls) -> Home:
        return cls(Path(os.environ.get("CANNONADE_HOME") or "~/.cannonade").expanduser().absolute())

    @property
    def suites(self) -> Path:
        return self.root / "suites"

    @property
    def prompts(self) -> Path:
        return self.root / "prompts"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def journals(self) -> Path:
        return self.root / "journals"

    @property
    def schedules(self) -> Path:
        return self.root / "schedules"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def dashboard(self) -> Path:
        return self.root / "dashboard"

    @property
    def server(self) -> Path:
        return self.root / "prefect"

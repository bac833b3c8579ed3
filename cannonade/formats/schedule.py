import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, Field, field_validator

from cannonade.formats.base import FileModel, timestamp
from cannonade.formats.options import RunOptions

# Cron dialects read the rest differently (5/15, 5-5, LW), and Prefect's must agree with the times that we show.
_VALUE = r"(?:\d+|[a-z]{3})"
_CRON_ITEM = re.compile(rf"\*(/\d+)?|0*({_VALUE})(-(?!0*\2\b){_VALUE}(/\d+)?)?", re.IGNORECASE | re.ASCII)


def cron_problem(cron: str) -> str | None:
    from cronsim import CronSim, CronSimError

    if len(fields := cron.split()) != 5:
        return "It needs five fields"
    minute, hour, day, month, weekday = fields
    plain = [minute, hour, month]
    if day.upper() != "L":
        plain.append(day)
    if not (day == "*" and re.fullmatch(r"\w+#\d", weekday)):
        plain.append(weekday)
    try:
        for each in (weekday, "*"):  # Prefect gives up on 30 February even beside a weekday.
            if next(CronSim(" ".join([*fields[:4], each]), datetime.now()), None) is None:
                return "That day never comes"
    except CronSimError as error:
        return str(error)
    odd = next((item for item in ",".join(plain).split(",") if not _CRON_ITEM.fullmatch(item)), None)
    return odd and f"Write {odd} as numbers, a range such as 1-5, or steps such as */15 or 5-59/15"


class RunRequest(BaseModel, use_attribute_docstrings=True):
    """A run to start. These are the parameters of the deployed flow, and so the form in Prefect's UI."""

    suite: str
    """An id, a name or an absolute path."""
    models: list[str]
    """Each as PROVIDER:NAME."""
    options: RunOptions = Field(default_factory=RunOptions)
    schedule: str | None = None
    """The schedule whose history the run joins, and with whose accepted baseline it is compared."""


class Schedule(FileModel):
    """`schedules/<name>.json`. Prefect's deployment is made from it."""

    format_version: Literal[1] = 1
    name: str
    suite: str
    models: list[str]
    cron: str
    timezone: str
    options: RunOptions = Field(default_factory=RunOptions)
    notify: str | None = Field(default=None, repr=False)
    """A webhook's address, which is a secret."""
    paused: bool = False

    @field_validator("cron")
    @classmethod
    def _is_usable(cls, cron: str) -> str:
        if problem := cron_problem(cron):
            raise ValueError(problem)
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, timezone: str) -> str:
        try:
            return ZoneInfo(timezone).key
        except ZoneInfoNotFoundError, OSError, ValueError:
            raise ValueError("Use a name such as Europe/Berlin or UTC") from None

    @property
    def for_prefect(self) -> dict[str, object]:
        # As in classic cron, a day and a weekday are alternatives only when neither starts with a star.
        day_or = not any(field.startswith("*") for field in self.cron.split()[2::2])
        return {"cron": self.cron, "timezone": self.timezone, "day_or": day_or}

    @property
    def request(self) -> RunRequest:
        return RunRequest(suite=self.suite, models=self.models, options=self.options, schedule=self.name)

    def times(self) -> Iterator[datetime]:
        from cronsim import CronSim

        return CronSim(self.cron, datetime.now(ZoneInfo(self.timezone)))

    @property
    def next_run(self) -> str | None:
        moment = None if self.paused else next(self.times(), None)
        return timestamp(moment) if moment else None


class AcceptedRuns(FileModel):
    """`schedules/<name>.baseline`."""

    format_version: Literal[1] = 1
    run_ids: list[str]


class Firing(FileModel):
    """One time that a schedule ran, or tried to."""

    at: str = Field(default_factory=timestamp)
    run_id: str | None = None
    verdict: str
    """running, first run, better, undecided, worse, gate missed, incomplete, cancelled, crashed, or could not start."""
    message: str = ""

"""Checking a schedule when it is added, and planning each of its runs."""

import logging
import re
from contextlib import aclosing, suppress
from dataclasses import replace
from zoneinfo import available_timezones

from cannonade.errors import InputError, ProviderError, ProviderUnavailableError
from cannonade.formats.chat import ChatRequest
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Plan
from cannonade.formats.schedule import RunRequest, Schedule, cron_problem
from cannonade.formats.suite import Message, RunConfig
from cannonade.planning.connections import Connections
from cannonade.planning.options import check_options, with_absolute_paths, with_baseline
from cannonade.planning.plan import make_plan
from cannonade.providers.base import Downloads, Provider
from cannonade.store.home import Home
from cannonade.store.schedules import has_schedule

log = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w .-]{0,59}")


async def checked_schedule(
    home: Home,
    name: str,
    suite: str,
    models: list[str],
    options: RunOptions,
    *,
    cron: str,
    timezone: str | None = None,
    notify: str | None = None,
) -> Schedule:
    """Refuses now what would otherwise fail at three in the morning."""
    if not _NAME.fullmatch(name):
        raise InputError("A schedule's name has up to 60 letters, digits, spaces, dots and hyphens, such as nightly.")
    if has_schedule(home, name):
        raise InputError(f'There is already a schedule "{name}". Remove it first, or choose another name.')
    if notify is not None and not re.fullmatch(r"https?://[^\s/]+\S*", notify):
        raise InputError("--notify takes a webhook's address, starting with https://.")
    if problem := cron_problem(cron):
        raise InputError(
            f'"{cron}" is not a usable cron expression. {problem}. '
            'The fields are minute, hour, day, month and weekday: "0 3 * * *" is 03:00 every day.'
        )
    plan = _make_recurring_plan(home, suite, models, options)
    options = with_absolute_paths(options)
    if plan.options.baseline:
        options = replace(options, baseline=plan.options.baseline)  # A prefix may not stay unique.
    schedule = Schedule(
        name=name,
        suite=plan.suite_path or plan.suite_id,
        models=list(plan.jobs_by_model()),
        cron=" ".join(cron.split()),
        timezone=_zone(timezone),
        options=options,
        notify=notify,
    )
    if not options.pool:
        await _check_models(home, plan)
    return schedule


def plan_request(home: Home, request: RunRequest) -> Plan:
    """From the suite, prompts and settings as they are now."""
    from cannonade.planning.baselines import select_recurring_baseline

    options, use_latest = request.options, request.options.baseline == "latest"
    if not request.schedule and not use_latest:
        return make_plan(home, request.suite, request.models, options)
    plan = _make_recurring_plan(home, request.suite, request.models, options)
    plan.schedule = request.schedule
    if not plan.options.baseline and (baseline := select_recurring_baseline(home, plan, use_latest=use_latest)):
        limited = replace(plan.options, max_drop=options.max_drop, max_broken=options.max_broken)
        plan.options = with_baseline(limited, baseline)
    return plan


def _make_recurring_plan(home: Home, suite: str, models: list[str], options: RunOptions) -> Plan:
    """A recurring run has no baseline the first time, so only a fixed one is part of this plan."""
    if options.baseline in (None, "latest"):
        check_options(replace(options, baseline="latest"), [])
        options = replace(options, baseline=None, max_drop=None, max_broken=None)
    return make_plan(home, suite, models, options)


def _zone(name: str | None) -> str:
    from tzlocal import get_localzone_name

    zones = {zone.lower(): zone for zone in available_timezones()}
    if name is None:
        return zones.get((get_localzone_name() or "").lower(), "UTC")
    if name.lower() not in zones:
        raise InputError(f'"{name}" is not a time zone. Use a name such as Europe/Berlin or UTC.')
    return zones[name.lower()]


async def _check_models(home: Home, plan: Plan) -> None:
    models = plan.requested_models
    async with aclosing(Connections(home)) as connections:
        found = await connections.check(models)
        for model in models:
            provider = connections[model.provider]
            # Only a download proves such a name. With --delete-downloads, each run is meant to fetch its own.
            if not found[model.label] and not plan.options.delete_downloads and isinstance(provider, Downloads):
                log.info("Downloading %s.", model.label)
                await provider.download(model.name, lambda done, total: None)
            elif (info := found[model.label]) and not isinstance(provider, Downloads):
                await _ask_if_unlisted(provider, model.label, info.id)


async def _ask_if_unlisted(provider: Provider, label: str, model_id: str) -> None:
    """Gateways and custom servers also answer to names that they do not list, so only a request shows a typo."""
    try:
        listed = {info.id for info in await provider.models()}
    except ProviderError:
        return
    if listed and model_id not in listed:
        log.info("%s is not in its provider's list, so it is asked one short question.", label)
        hello = ChatRequest(model_id, [Message(role="user", content="Hi")], RunConfig(max_tokens=16), 60)
        with suppress(ProviderUnavailableError):
            await provider.chat(hello)

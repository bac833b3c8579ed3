"""Checking a run's options, and filling them in from settings."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from cannonade.errors import InputError
from cannonade.formats.options import DEFAULT_MAX_DROP, LARGEST_NUMBER, RunOptions
from cannonade.formats.provider import PROVIDER_TYPES, ModelSpec
from cannonade.formats.settings import Settings
from cannonade.store.home import Home

MAX_CONCURRENCY = 1024


def check_options(options: RunOptions, models: list[ModelSpec]) -> None:
    for name, value, least, most, example in (
        ("timeout", options.timeout, 0, LARGEST_NUMBER, "a number of seconds, or 0 for no limit"),
        ("repeats", options.repeats, 1, LARGEST_NUMBER, "1 or more"),
        ("sample", options.sample, 1, LARGEST_NUMBER, "1 or more"),
        ("seed", options.seed, -LARGEST_NUMBER, LARGEST_NUMBER, "a whole number of up to 15 digits"),
        ("max-cost", options.max_cost, math.ulp(0), LARGEST_NUMBER, "an amount in US dollars above 0"),
        ("min-pass-rate", options.min_pass_rate, 0, 1, "a share from 0 to 1, such as 0.9 for 90%"),
        ("max-drop", options.max_drop, 0, 1, "a share from 0 to 1, such as 0.05 for 5 points"),
        ("max-broken", options.max_broken, 0, LARGEST_NUMBER, "0 or more"),
        ("concurrency", options.concurrency, 1, MAX_CONCURRENCY, f'from 1 to {MAX_CONCURRENCY}, or "auto"'),
    ):
        if isinstance(value, int | float) and not least <= value <= most:
            found = "one so large" if abs(value) > LARGEST_NUMBER else f"{value:g}"
            raise InputError(f"--{name} must be {example}, not {found}.")
    if not options.baseline and (options.max_drop is not None or options.max_broken is not None):
        raise InputError("--max-drop and --max-broken limit the loss against a baseline. Add --baseline RUN.")
    local = next((model for model in models if not model.provider.hosted), None)
    if options.parallel and local:
        raise InputError(
            f"--parallel is for hosted providers only, and {local.label} is local: models that share hardware slow "
            "each other down and spoil the timings. Leave it out; hosted models run side by side anyway."
        )
    for report in (options.junit, options.markdown):
        # A report replaces what is there, which must not be a folder, a device or a pipe.
        if report and os.path.exists(path := os.path.expanduser(report)) and not os.path.isfile(path):
            raise InputError(f"{report} is not a regular file. Give the name of the report file.")


def check_costs_are_known(options: RunOptions, models: list[ModelSpec]) -> None:
    for model in models if options.max_cost is not None else []:
        kind = model.provider.type
        if kind != "custom" and not PROVIDER_TYPES[kind].gateway:  # A custom server's first reply will tell.
            raise InputError(
                f"--max-cost cannot be kept: {model.label} reports no cost, and unknown is not the same as free. "
                "Leave out the option, or run that model separately."
            )


def with_defaults(options: RunOptions, settings: Settings) -> RunOptions:
    defaults = {
        "timeout": min(max(settings.default_test_case_timeout, 0), LARGEST_NUMBER) / 1000,
        "parallel": False if settings.parallel_runs is False else None,
        "unload_others": settings.unload_models_before_run,
        "unload_after": settings.unload_models_after_run,
        "delete_downloads": settings.auto_delete_models,
    }
    missing: dict[str, Any] = {name: value for name, value in defaults.items() if getattr(options, name) is None}
    return with_absolute_paths(replace(options, **missing))


def with_baseline(options: RunOptions, baseline: str) -> RunOptions:
    """The default limit is stored with the run, so that its gate reads the same later."""
    max_drop = DEFAULT_MAX_DROP if options.max_drop is None else options.max_drop
    return replace(options, baseline=baseline, max_drop=max_drop)


def with_absolute_paths(options: RunOptions) -> RunOptions:
    """For whoever carries on from another folder: a resume, a schedule, a worker."""

    def absolute(path: str | None) -> str | None:
        return path and str(Path(path).expanduser().absolute())

    path = absolute(options.baseline)
    is_file = options.baseline not in (None, "latest", "previous") and os.path.isfile(path or "")
    baseline = path if is_file else options.baseline
    return replace(options, junit=absolute(options.junit), markdown=absolute(options.markdown), baseline=baseline)


def resolve_baseline(home: Home, wanted: str, suite_id: str) -> str:
    """A run id, or the path of a run file, which is checked now so that a typo costs no requests."""
    from cannonade.store.runs import Runs, read_run_file

    if Path(wanted).is_absolute() or wanted.lower().endswith(".json"):
        read_run_file(Path(wanted))
        return wanted
    if wanted != "latest":
        return Runs(home).find(wanted).id
    if earlier := Runs(home).baselines(suite_id):
        return earlier[0].id
    raise InputError("--baseline latest needs an earlier complete run of this suite. Run it once without a baseline.")

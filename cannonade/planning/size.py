"""Refuses a run that is too large, before it makes any request."""

from cannonade.errors import InputError
from cannonade.formats.base import FileModel
from cannonade.formats.jsontext import json_bytes
from cannonade.formats.limits import MAX_REQUESTS, MAX_RUN_BYTES, MEGABYTE
from cannonade.formats.plan import Plan
from cannonade.store.record import get_recorded_prompt

# In the run file, apart from the texts.
_BYTES_PER_RESULT = 750
_BYTES_PER_EVALUATION = 150
_INDENT_BYTES = 4


def check_run_size(plan: Plan) -> None:
    if plan.size > MAX_REQUESTS:
        raise InputError(f"This run would make {plan.size:,} requests; the limit is {MAX_REQUESTS:,}. Use --sample.")
    if (size_bytes := estimate_run_file_bytes(plan)) > MAX_RUN_BYTES:
        raise InputError(
            f"This run's file would take about {size_bytes // MEGABYTE:,} MB, since it holds each case with its prompt "
            f"and every result; the limit is {MAX_RUN_BYTES // MEGABYTE:,} MB. Use --sample or --tag, fewer models or "
            "repeats, or a shorter prompt."
        )


def estimate_run_file_bytes(plan: Plan) -> int:
    """Without the outputs, whose length is unknown."""
    prompts = [*plan.prompts, *(job.variant.prompt for job in plan.jobs if job.variant)]
    prompt_bytes = {(prompt.id, prompt.version): len(json_bytes(prompt.content)) for prompt in prompts}
    default_sampling_bytes = _measure_bytes(plan.default_run_config)
    results_per_case, total_bytes = plan.size // len(plan.cases), 0
    for case in plan.cases:
        total_bytes += _measure_bytes(case)
        if prompt := get_recorded_prompt(plan, case):  # It replaces the case's own.
            total_bytes += prompt_bytes[prompt.id, prompt.version] - len(json_bytes(case.system_prompt or ""))
        sampling_bytes = default_sampling_bytes + (_measure_bytes(case.run_config) if case.run_config else 0)
        result_bytes = _BYTES_PER_RESULT + _BYTES_PER_EVALUATION * len(case.evaluations) + sampling_bytes
        total_bytes += result_bytes * results_per_case
    return total_bytes


def _measure_bytes(model: FileModel) -> int:
    encoded = model.as_bytes(indent=True)
    return len(encoded) + _INDENT_BYTES * encoded.count(b"\n")

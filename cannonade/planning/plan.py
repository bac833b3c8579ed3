from collections import Counter
from collections.abc import Sequence

from cannonade.errors import InputError, NotFoundError
from cannonade.evaluators import needs_judge
from cannonade.formats.base import new_id, timestamp
from cannonade.formats.jsontext import fingerprint
from cannonade.formats.options import RunOptions
from cannonade.formats.plan import Job, JudgePlan, Plan, RunKind, Variant
from cannonade.formats.prompt import UsedPrompt
from cannonade.formats.provider import ModelSpec
from cannonade.formats.settings import Settings
from cannonade.formats.suite import Case, RunConfig, Suite
from cannonade.formats.text import counted
from cannonade.planning.options import (
    check_costs_are_known,
    check_options,
    resolve_baseline,
    with_baseline,
    with_defaults,
)
from cannonade.planning.packages import check_packages
from cannonade.planning.size import check_run_size
from cannonade.planning.validation import suite_problems
from cannonade.store.files import Stored
from cannonade.store.home import Home
from cannonade.store.prompts import find_version, linked_prompts, prompt_libraries
from cannonade.store.settings import find_model, read_preferences, read_settings
from cannonade.store.suites import find_suite

_PROBLEMS_SHOWN = 10


def make_plan(home: Home, suite: str, models: Sequence[str], options: RunOptions, kind: RunKind = "run") -> Plan:
    """Reads files only. `Connections.check` then asks the providers."""
    stored = find_suite(home, suite)
    specs = list({spec.label: spec for spec in (find_model(home, model) for model in models)}.values())
    if not specs:
        raise InputError("Name at least one model, such as -m hf:HuggingFaceTB/SmolLM2-135M-Instruct.")
    check_options(options, specs)
    cases = _chosen_cases(stored, options)
    if kind == "pick":
        _check_pick(options)
        cases = _drawn(cases, options.seed)
    variants = _variants(home, stored, cases, options.prompt)
    tried: Sequence[Variant | None] = variants or (None,)
    jobs = [
        Job(id=new_id(), label=_label(spec, variant, len(variants)), model=spec, variant=variant)
        for spec in specs
        for variant in tried
    ]
    plan = frozen_plan(home, stored, cases, jobs, _linked(home, stored, cases, variants), options, kind)
    if omitted_count := _count_required(stored.value.test_cases) - _count_required(cases):
        plan.notes.append(f"--tag or --sample leaves out {counted(omitted_count, 'required case')}.")
    check_costs_are_known(options, plan.requested_models)
    return plan


def frozen_plan(
    home: Home,
    stored: Stored[Suite],
    cases: list[Case],
    jobs: list[Job],
    prompts: list[UsedPrompt],
    options: RunOptions,
    kind: RunKind,
) -> Plan:
    suite, settings = stored.value, read_settings(home).value
    options = with_defaults(options, settings)
    if options.baseline:
        options = with_baseline(options, resolve_baseline(home, options.baseline, suite.id))
    in_library = stored.path.parent == home.suites
    plan = Plan(
        run_id=new_id(),
        kind=kind,
        created_at=timestamp(),
        suite_id=suite.id,
        suite_name=suite.title,
        suite_path=None if in_library else str(stored.path),
        default_run_config=suite.default_run_config or RunConfig(),
        cases=cases,
        prompts=prompts,
        jobs=jobs,
        judge=_judge(home, settings, options) if any(map(needs_judge, cases)) else None,
        embedding_model=read_preferences(home).value.embedding_model,
        options=options,
        notes=_describe_problems(home, stored),
    )
    if kind != "rescore":  # Its source is as large, and is paid for.
        check_run_size(plan)
    check_packages(plan)
    return plan


def _describe_problems(home: Home, stored: Stored[Suite]) -> list[str]:
    """What `suites validate` finds, mistakes first. The file's name does not affect a run."""
    problems = [each for each in suite_problems(home, stored) if each.case is not None or each.field != "id"]
    # A field of the user's own tends to be in every case, and is listed once.
    remarks = {problem.field: problem for problem in reversed(problems) if not problem.serious}
    listed = [*(problem for problem in problems if problem.serious), *remarks.values()][:_PROBLEMS_SHOWN]
    omitted_count = len(problems) - len(listed)
    return [*map(str, listed), *[f"`cannonade suites validate` lists {omitted_count:,} more."] * bool(omitted_count)]


def _chosen_cases(stored: Stored[Suite], options: RunOptions) -> list[Case]:
    cases = stored.value.test_cases
    if not cases:
        raise InputError(f"{stored.path} has no cases. Add some under testCases.")
    case_id, uses = Counter(case.id for case in cases).most_common(1)[0]
    if uses > 1:
        raise InputError(f'{stored.path}: {uses} cases have the id "{case_id}". Give each its own.')
    if options.tag:
        known = {tag.casefold(): tag for case in cases for tag in case.tags or []}
        for tag in options.tag:
            if tag.casefold() not in known:
                raise InputError(
                    f'No case has the tag "{tag}". Tags in this suite: {", ".join(known.values()) or "none"}.'
                )
        wanted = {tag.casefold() for tag in options.tag}
        cases = [case for case in cases if any(tag.casefold() in wanted for tag in case.tags or [])]
    if options.sample:
        drawn = {case.id for case in _drawn(cases, options.seed)[: options.sample]}
        cases = [case for case in cases if case.id in drawn]
    return cases


def _count_required(cases: list[Case]) -> int:
    return sum(bool(case.required) for case in cases)


def _drawn(cases: list[Case], seed: int) -> list[Case]:
    """In a random order that depends on ids alone, so that a sample stays comparable while the suite grows."""
    return sorted(cases, key=lambda case: fingerprint([seed, case.id]))


def _check_pick(options: RunOptions) -> None:
    if options.min_pass_rate is None:
        raise InputError("pick needs the pass rate that is good enough, such as --min-pass-rate 0.9.")
    if options.pool or options.baseline:
        raise InputError("pick tries one model at a time against --min-pass-rate. Leave out --pool and --baseline.")


def _variants(home: Home, stored: Stored[Suite], cases: list[Case], wanted: list[str]) -> list[Variant]:
    linked = {case.prompt_ref.prompt_id for case in cases if case.prompt_ref}
    variants = {}
    for each in wanted:
        prompt, version = find_version(prompt_libraries(home, stored.path), each)
        used = UsedPrompt(id=prompt.id, name=prompt.title, version=version.version, content=version.content)
        variants[used.id, used.version] = Variant(prompt=used, everywhere=prompt.id not in linked)
    if len({variant.prompt.label for variant in variants.values()}) < len(variants):
        raise InputError("Two of the prompts given with --prompt have the same name. Rename one to tell them apart.")
    return list(variants.values())


def _label(model: ModelSpec, variant: Variant | None, variants: int) -> str:
    return f"{model.label} [{variant.prompt.label}]" if variant and variants > 1 else model.label


def _linked(home: Home, stored: Stored[Suite], cases: list[Case], variants: list[Variant]) -> list[UsedPrompt]:
    prompts = linked_prompts(home, stored)
    used: dict[tuple[str, int], UsedPrompt] = {}
    for case in cases:
        ref = case.prompt_ref
        if ref is None or (variants and all(each.everywhere or each.prompt.id == ref.prompt_id for each in variants)):
            continue
        try:
            if ref.prompt_id not in prompts:
                unreadable = [
                    each for library in prompt_libraries(home, stored.path) for each in library.scan().skipped
                ]
                reasons = "".join(f" Skipped: {each.reason}" for each in unreadable)
                raise NotFoundError(f'The prompt "{ref.prompt_id}" is not in {home.prompts}.{reasons}')
            prompt = prompts[ref.prompt_id].value
            version = prompt.version(ref.version)
        except NotFoundError as error:
            raise InputError(
                f'{stored.path}: case "{case.title}" links a prompt that is missing. {error} '
                "Restore it, or remove the case's promptRef to use the copy in the case, which may be stale."
            ) from None
        if (key := (prompt.id, version.version)) not in used:
            used[key] = UsedPrompt(id=prompt.id, name=prompt.title, version=version.version, content=version.content)
        if ref.version == "latest":
            used[key].latest = True
    return list(used.values())


def _judge(home: Home, settings: Settings, options: RunOptions) -> JudgePlan:
    judge = settings.judge
    how = "Pass --judge PROVIDER:NAME, or set one for good with `cannonade providers judge PROVIDER:NAME`."
    if options.judge:
        return JudgePlan(model=find_model(home, options.judge), settings=judge)
    if not judge.provider_instance_id or not judge.model_id:
        raise InputError(f"No judge model configured. This suite needs one for llm_rubric or g_eval. {how}")
    try:
        return JudgePlan(model=find_model(home, f"{judge.provider_instance_id}:{judge.model_id}"), settings=judge)
    except NotFoundError:
        raise InputError(f'The provider of the judge "{judge.model_id}" is no longer configured. {how}') from None
